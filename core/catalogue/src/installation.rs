//! Where the installed `pyml` package and its files are.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Starts the name of a runtime library, which is also the package's extension module.
const RUNTIME_STEM: &str = "_native.";

/// The folder of the installed `pyml` package. The runtime library is in it. The
/// plugin and the commands each live one folder below, and may be linked to from elsewhere.
pub fn package() -> &'static Path {
    static PACKAGE: OnceLock<PathBuf> = OnceLock::new();
    PACKAGE.get_or_init(|| {
        let file = file_of(package as *const ())
            .and_then(|file| file.canonicalize().ok())
            .unwrap_or_default();
        let depth = if runtime_abi(&file).is_some() { 1 } else { 2 };
        file.ancestors().nth(depth).unwrap_or(&file).into()
    })
}

/// The folder that lets any Python import `pyml` and `g2g`, and nothing else, from a package.
pub fn stand_ins(package: &Path) -> PathBuf {
    package.join("_stand_ins")
}

/// Why the package was built without the g2g backend, if it was.
pub fn why_without_g2g() -> Option<String> {
    Some(std::fs::read_to_string(package().join("left-out.txt")).ok()?.trim().into())
}

/// The shared library or program that a function is part of.
pub fn file_of(function: *const ()) -> Option<PathBuf> {
    let describe = |address: usize| {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` takes any address, and fills `info` when it succeeds.
        unsafe { (libc::dladdr(address as _, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
    };
    let home = describe(function as usize)?;
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    let program = describe(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)?;
    if home.dli_fbase == program.dli_fbase {
        return std::env::current_exe().ok();
    }
    // SAFETY: the name is a C string that lives as long as that library.
    Some(OsStr::from_bytes(unsafe { CStr::from_ptr(home.dli_fname) }.to_bytes()).into())
}

/// The runtime libraries in a `pyml` package, each for another kind of Python.
pub fn runtime_files(package: &Path) -> Vec<PathBuf> {
    crate::stamp::list(package).into_iter().filter(|file| runtime_abi(file).is_some()).collect()
}

/// What a runtime library was built for, such as `abi3` or `cpython-314t-x86_64-linux-gnu`.
pub fn runtime_abi(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix(RUNTIME_STEM)?.strip_suffix(".so")
}
