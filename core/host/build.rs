//! Hashes the core's source, so that a backend refuses a runtime library that
//! was compiled against other definitions of the types they exchange.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.extension().is_some_and(|extension| extension == "rs") {
        fs::read(path)?.hash(hasher);
        // A folder is new in each copy of the source, which would then be compiled again.
        println!("cargo::rerun-if-changed={}", path.display());
    } else if path.is_dir() {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        entries.iter().try_for_each(|entry| hash(&entry.path(), hasher))?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
    Command::new(rustc).arg("-V").output()?.stdout.hash(&mut hasher);
    for folder in ["src", "../media/src", "../catalogue/src"] {
        hash(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=PYML_BUILD=pyml-build-{:016x}", hasher.finish());
    Ok(())
}
