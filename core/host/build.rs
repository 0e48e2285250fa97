//! Fingerprints this crate, so that a backend refuses a runtime library that
//! was compiled against other definitions of the types they exchange.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
    Command::new(rustc).arg("-V").output()?.stdout.hash(&mut hasher);

    let folders = ["src", "src/remote", "../media/src", "../catalogue/src"];
    let entries = folders.into_iter().flat_map(fs::read_dir).flatten();
    let mut sources = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    sources.retain(|path| path.is_file());
    sources.sort();
    for path in sources {
        fs::read(&path)?.hash(&mut hasher);
        println!("cargo::rerun-if-changed={}", path.display());
    }
    println!("cargo::rustc-env=PYML_BUILD={:016x}", hasher.finish());
    Ok(())
}
