//! Opens libpython and the runtime library, the first time a class is needed.

use std::alloc::{self, GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_char, c_int};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use pyml_catalogue::Interpreter;
use pyml_catalogue::installation::{package, runtime_abi, runtime_files};
use pyml_media::{Result, error};

use crate::runtime::{Entry, Runtime, fingerprint};

/// The ABI of the runtime library for every Python that has the GIL.
const STABLE_ABI: &str = "abi3";

static RUNTIME: OnceLock<&'static dyn Runtime> = OnceLock::new();
static LINKED: OnceLock<Entry> = OnceLock::new();

/// Uses a runtime that is linked into this program, as libpython then is too.
pub fn use_linked_runtime(entry: Entry) {
    LINKED.get_or_init(|| entry);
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
pub fn runtime() -> Result<&'static dyn Runtime> {
    if let Some(runtime) = RUNTIME.get() {
        return Ok(*runtime);
    }
    if LINKED.get().is_none() && !allocates_with_malloc() {
        return Err(error!(
            Interpreter,
            "this program has a global allocator of its own, which pyml's runtime library cannot \
             share; link the runtime into it, with the linked-python feature of pyml-g2g-bridge"
        ));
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

/// Whether Rust's allocator here is `malloc`, as in the runtime library. Each frees the other's memory.
///
/// `malloc` hands out again what was just freed, so Rust's gets that address only if it is `malloc`.
/// Under a memory checker no address comes back, and nothing can be told.
fn allocates_with_malloc() -> bool {
    /// A block can be passed over while `malloc` refills its cache.
    const TRIES: usize = 16;
    let reuses =
        |size, allocate: unsafe fn(Layout) -> *mut u8, free: unsafe fn(*mut u8, Layout)| {
            let layout = Layout::array::<u64>(size).expect("it is small");
            // SAFETY: each block is freed once by its own allocator, and is never read.
            unsafe {
                let first = black_box(System.alloc(layout));
                System.dealloc(first, layout);
                let second = black_box(allocate(layout));
                free(second, layout);
                black_box(first.addr()) == second.addr()
            }
        };
    // SAFETY: `reuses` passes a valid layout, and frees what it has allocated.
    let (malloc, free) = unsafe { (|l| System.alloc(l), |block, l| System.dealloc(block, l)) };
    [1, 64].into_iter().all(|size| {
        (0..TRIES).any(|_| reuses(size, alloc::alloc, alloc::dealloc))
            || !(0..TRIES).all(|_| reuses(size, malloc, free))
    })
}

/// Opens a library for the rest of the process's life.
pub fn open(path: &Path, flags: c_int) -> Result<&'static Library> {
    // SAFETY: these are libpython, the unwinder and our own libraries, whose initialisers are harmless.
    match unsafe { Library::open(Some(path), flags) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(failure) => {
            let cause = std::error::Error::source(&failure).unwrap_or(&failure);
            Err(error!(Interpreter, "cannot open {}: {cause}", path.display()))
        }
    }
}

/// The runtime library that suits the Python whose `sys.version` this is.
/// A free-threaded one has no stable ABI, and needs a library of its own.
pub fn runtime_file(version: &str) -> Result<PathBuf> {
    let number: Vec<_> = version.split('.').take(2).collect();
    let (abi, kind) = match version.contains("free-threading") {
        true => (format!("cpython-{}t-", number.concat()), "free-threaded Python"),
        false => (STABLE_ABI.into(), "Python"),
    };
    let suits = |file: &PathBuf| runtime_abi(file).is_some_and(|own| own.starts_with(&abi));
    runtime_files(package()).into_iter().find(suits).ok_or_else(|| {
        error!(
            Interpreter,
            "the pyml in {} was not built for {kind} {}; install pyml with this Python, \
             or set PYML_PYTHON to the one that installed it",
            package().display(),
            number.join(".")
        )
    })
}

/// `sys.version` of the libpython in this process.
fn loaded_version() -> Result<String> {
    // SAFETY: the function has this signature in the stable ABI, may be called
    // before Python starts, and returns a static C string.
    unsafe {
        let version = Library::this()
            .get::<unsafe extern "C" fn() -> *const c_char>(b"Py_GetVersion\0")
            .map_err(|_| error!(Interpreter, "the library that was opened is not Python's"))?;
        Ok(CStr::from_ptr(version()).to_string_lossy().into())
    }
}

fn open_runtime() -> Result<Entry> {
    // SAFETY: that is the symbol's type in this build.
    unsafe { open_part(&runtime_file(&loaded_version()?)?, RTLD_NOW, b"pyml_entry\0") }
}

/// A function of one of pyml's libraries, if that is of the same build as this one.
///
/// # Safety
///
/// `T` must be the function's type in this build.
pub(crate) unsafe fn open_part<T: Copy>(path: &Path, flags: c_int, symbol: &[u8]) -> Result<T> {
    let library = open(path, flags)?;
    // SAFETY: `pyml_fingerprint` is this C function in every version that has it. When it
    // answers with our own fingerprint, the symbol has the type that the caller vouches for.
    let entry = unsafe {
        library
            .get::<unsafe extern "C" fn() -> u64>(b"pyml_fingerprint\0")
            .ok()
            .filter(|theirs| theirs() == fingerprint())
            .and_then(|_| library.get::<T>(symbol).ok())
    };
    entry.map(|entry| *entry).ok_or_else(|| {
        error!(Interpreter, "{} is from another build of pyml; install pyml again", path.display())
    })
}
