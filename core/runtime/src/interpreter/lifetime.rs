//! Starts Python inside a process that has none, and ends it as `python` would.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{ptr, thread};

use pyml_catalogue::Embedding;
use pyml_media::{ErrorKind, Result, error};
use pyo3::ffi;
use pyo3::prelude::*;

use super::exception::to_error;
use super::{gil, interrupt, locale, signals};
use crate::compat::{python_main_thread, python_sigint};

/// Whether we started Python, and have yet to end it.
static OWNED: AtomicBool = AtomicBool::new(false);

/// Stops the program's pipelines while hooks can still run. It says whether a hook is stuck.
pub(crate) static BEFORE_EXIT: OnceLock<fn(Python) -> PyResult<bool>> = OnceLock::new();

/// Starts Python unless it is running. `install` makes the `pyml` package importable.
pub(crate) fn start(
    embedding: Option<&Embedding>,
    install: fn(Python) -> PyResult<()>,
) -> Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    {
        let _guard = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `Py_IsInitialized` may be called at any time.
        if unsafe { ffi::Py_IsInitialized() } == 0 {
            initialize(embedding.ok_or_else(|| error!(Interpreter, "Python has shut down"))?);
        }
    }
    gil::attach(|py| {
        // Python may switch threads while `pyml` is half made.
        static JOINING: Mutex<()> = Mutex::new(());
        let _guard = gil::lock(py, &JOINING);
        let join = || {
            install(py)?;
            if OWNED.load(Ordering::SeqCst) {
                interrupt::print_stack_on_crash(py)?;
                signals::reset_after_fork(py)?;
            }
            py.import("atexit")?.call_method1("register", (wrap_pyfunction!(wait_for_hooks, py)?,))
        };
        join()
            .map(drop)
            .map_err(|cause| to_error(py, ErrorKind::Interpreter, "starting pyml", None, &cause))
    })
}

fn initialize(embedding: &Embedding) {
    let path = embedding.executable.to_string_lossy();
    let wide: Vec<_> = path.chars().chain(['\0']).map(|c| c as libc::wchar_t).collect();
    // SAFETY: Python has not started, and only one thread gets here. The
    // symbols have these types in the stable ABI, and the name is leaked
    // because Python keeps the pointer.
    unsafe {
        let symbol = |name: &std::ffi::CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if let Some(utf8_mode) = symbol(c"Py_UTF8Mode").cast::<libc::c_int>().as_mut() {
            *utf8_mode = embedding.utf8_mode.into();
        }
        Py_SetProgramName(wide.leak().as_ptr());
        ffi::Py_InitializeEx(0);

        python_sigint::import_signal_module();
        // `threading` takes the thread that imports it for the main one.
        ffi::Py_XDECREF(ffi::PyImport_ImportModule(c"threading".as_ptr()));
        ffi::PyErr_Clear();

        // Python code expects an exception from a closed socket, not a signal.
        let mut broken_pipe = MaybeUninit::<libc::sigaction>::uninit();
        libc::sigaction(libc::SIGPIPE, ptr::null(), broken_pipe.as_mut_ptr());
        if broken_pipe.assume_init().sa_sigaction == libc::SIG_DFL {
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        }
        ffi::PyEval_SaveThread();
        libc::atexit(finalize);
    }
    locale::choose();
    OWNED.store(true, Ordering::SeqCst);
}

unsafe extern "C" {
    fn Py_SetProgramName(name: *const libc::wchar_t);
}

/// Makes Python finalize before the destructors of libraries imported since the
/// last call, which Python code may still use. Exit handlers run newest first.
pub(crate) fn refresh_exit_handler(py: Python) {
    static MODULES: AtomicUsize = AtomicUsize::new(0);
    if !OWNED.load(Ordering::SeqCst) {
        return;
    }
    let count = super::modules(py).map_or(0, |modules| modules.len());
    if MODULES.swap(count, Ordering::Relaxed) != count {
        // SAFETY: `finalize` may run any number of times, and this library stays loaded.
        unsafe { libc::atexit(finalize) };
    }
}

/// Runs among Python's exit handlers, while hooks can still finish.
#[pyfunction]
fn wait_for_hooks(py: Python) -> PyResult<()> {
    let stop_pipelines = BEFORE_EXIT.get();
    let is_stuck = stop_pipelines.map_or(Ok(false), |stop| stop(py))?;
    while !gil::close() && !is_stuck {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
        py.check_signals()?;
    }
    Ok(())
}

/// Joins threads, runs `atexit` handlers, and flushes and closes files.
extern "C" fn finalize() {
    /// How long to wait for a hook that still runs, which may be the caller of `exit`.
    const TIMEOUT: Duration = Duration::from_secs(2);
    const STEP: Duration = Duration::from_millis(1);

    if !OWNED.swap(false, Ordering::SeqCst) {
        return;
    }
    let mut waits = 0..TIMEOUT.as_millis() / STEP.as_millis();
    while !gil::close() {
        if waits.next().is_none() {
            return;
        }
        thread::sleep(STEP);
    }
    let _ = gil::attach(|py| Ok(python_main_thread::adopt(py).is_ok()));
    // SAFETY: we started Python, and no other thread of ours can enter it now.
    unsafe {
        if ffi::Py_IsInitialized() != 0 {
            ffi::PyGILState_Ensure();
            ffi::Py_FinalizeEx();
        }
    }
}
