//! Opens libpython and the runtime library, the first time a class is needed.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::runtime::{BUILD, Entry, Runtime};
use crate::{Interpreter, Result, error};

/// The runtime library, which is also the package's extension module.
const RUNTIME_FILE: &str = "_native.abi3.so";

static RUNTIME: OnceLock<&'static dyn Runtime> = OnceLock::new();
static LINKED: OnceLock<Entry> = OnceLock::new();

/// Uses a runtime that is linked into this program, as libpython then is too.
pub fn use_linked_runtime(entry: Entry) {
    LINKED.get_or_init(|| entry);
}

/// The folder of the installed `pyml` package. The plugin and the commands
/// each live one folder below it, and may be linked to from elsewhere.
pub fn package() -> &'static Path {
    static PACKAGE: OnceLock<PathBuf> = OnceLock::new();
    PACKAGE.get_or_init(|| {
        let file = file_of(package as *const ())
            .and_then(|file| file.canonicalize().ok())
            .unwrap_or_default();
        file.ancestors().nth(2).unwrap_or(&file).into()
    })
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

/// The interpreter that classes run in: the running one, or else the chosen one.
pub fn interpreter() -> Result<Interpreter> {
    match running_executable() {
        Some(executable) => Ok(Interpreter { executable, origin: "the running process" }),
        None => Interpreter::choose(package()),
    }
}

/// `sys.executable`, if Python runs in this process.
fn running_executable() -> Option<PathBuf> {
    let process = Library::this();
    // SAFETY: both functions have these signatures in the stable ABI and need no
    // GIL. The path is a wide string that lives as long as the interpreter.
    let path = unsafe {
        let is_running =
            process.get::<unsafe extern "C" fn() -> c_int>(b"Py_IsInitialized\0").ok()?;
        let path = process
            .get::<unsafe extern "C" fn() -> *const libc::wchar_t>(b"Py_GetProgramFullPath\0")
            .ok()?;
        let path = (is_running() != 0).then(|| path()).filter(|path| !path.is_null())?;
        std::slice::from_raw_parts(path, libc::wcslen(path))
    };
    Some(path.iter().filter_map(|code| char::from_u32(*code as u32)).collect::<String>().into())
}

/// The process's runtime. A failure is not remembered, so a later call can succeed.
pub(crate) fn runtime() -> Result<&'static dyn Runtime> {
    if let Some(runtime) = RUNTIME.get() {
        return Ok(*runtime);
    }
    let embedding = match running_executable() {
        Some(_) => None,
        None => Some(Interpreter::choose(package())?.embedding()?),
    };
    let entry = match LINKED.get() {
        Some(entry) => *entry,
        None => {
            if let Some(embedding) = &embedding {
                // Global, since extension modules expect Python's symbols in the process.
                open(&embedding.libpython, RTLD_NOW | RTLD_GLOBAL)?;
            }
            open_runtime()?
        }
    };
    let runtime = entry(embedding.as_ref())?;
    Ok(*RUNTIME.get_or_init(|| runtime))
}

/// Opens a library for the rest of the process's life.
fn open(path: &Path, flags: c_int) -> Result<&'static Library> {
    // SAFETY: these are libpython and our own library, whose initialisers are harmless.
    match unsafe { Library::open(Some(path), flags) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(failure) => {
            let cause = std::error::Error::source(&failure).unwrap_or(&failure);
            Err(error!(Interpreter, "cannot open {}: {cause}", path.display()))
        }
    }
}

fn open_runtime() -> Result<Entry> {
    let path = package().join(RUNTIME_FILE);
    let library = open(&path, RTLD_NOW)?;
    // SAFETY: `pyml_build` is a C function in every version. When it answers
    // with our own fingerprint, `pyml_entry` was compiled as an `Entry` too.
    let entry = unsafe {
        library
            .get::<unsafe extern "C" fn() -> *const c_char>(b"pyml_build\0")
            .ok()
            .filter(|build| CStr::from_ptr(build()).to_bytes_with_nul() == BUILD.as_bytes())
            .and_then(|_| library.get::<Entry>(b"pyml_entry\0").ok())
    };
    entry.map(|entry| *entry).ok_or_else(|| {
        error!(Interpreter, "{} is from another build of pyml; install pyml again", path.display())
    })
}
