//! The one way into Python from a pipeline's threads.

use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pyml_media::{Result, error};
use pyo3::sync::MutexExt;
use pyo3::{Python, ffi};

use super::locale;
use crate::compat::python_daemon_threads;

/// Python kills a thread that wants the GIL while it shuts down, which would
/// abort the process. So threads are counted, and refused from then on.
static ENTERED: AtomicUsize = AtomicUsize::new(0);
static CLOSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether this thread shuts Python down, and so may still enter.
    static IS_CLOSER: Cell<bool> = const { Cell::new(false) };
    /// Whether Python started this thread for an event loop of hooks.
    static RUNS_HOOKS: Cell<bool> = const { Cell::new(false) };
    static THREAD_STATE: OnceCell<ThreadState> = const { OnceCell::new() };
}

struct EntryGuard;

impl EntryGuard {
    fn enter() -> Option<Self> {
        ENTERED.fetch_add(1, Ordering::SeqCst);
        let guard = Self;
        // SAFETY: `Py_IsInitialized` may be called at any time.
        let admitted = !CLOSED.load(Ordering::SeqCst)
            || (IS_CLOSER.get() && unsafe { ffi::Py_IsInitialized() } != 0);
        admitted.then_some(guard)
    }
}

impl Drop for EntryGuard {
    fn drop(&mut self) {
        ENTERED.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Holds a thread's Python state until the thread ends. Making one for each
/// call would cost twenty times more, and would wipe `threading.local`.
struct ThreadState;

impl ThreadState {
    fn new() -> Self {
        // SAFETY: Python runs, and this thread does not hold the GIL. The GIL
        // is given back at once, and only the count on the new state remains.
        unsafe {
            ffi::PyGILState_Ensure();
            ffi::PyEval_SaveThread();
        }
        let _ = Python::attach(python_daemon_threads::enter);
        Self
    }
}

impl Drop for ThreadState {
    fn drop(&mut self) {
        let Some(_guard) = EntryGuard::enter() else { return };
        let _ = Python::attach(python_daemon_threads::leave);
        // SAFETY: Python runs. The first release gives back the count from
        // `new`, and the second deletes the state and releases the GIL.
        unsafe {
            let outer = ffi::PyGILState_Ensure();
            ffi::PyGILState_Release(ffi::PyGILState_STATE::PyGILState_LOCKED);
            ffi::PyGILState_Release(outer);
        }
    }
}

/// Runs `work` with the GIL. A panic must not unwind into another library, so
/// it becomes an error.
pub(crate) fn attach<T>(work: impl FnOnce(Python) -> Result<T>) -> Result<T> {
    let _guard = EntryGuard::enter().ok_or_else(|| error!(Exiting, "Python is shutting down"))?;
    // SAFETY: this needs no GIL, and Python runs.
    if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
        // This fails only while the thread ends, when a temporary state will do.
        let _ = THREAD_STATE.try_with(|state| _ = state.get_or_init(ThreadState::new));
    }
    let _locale = locale::for_python();
    catch_unwind(AssertUnwindSafe(|| Python::attach(work))).unwrap_or_else(|_| {
        Err(error!(Hook, "pyml panicked; please report it with the lines above"))
    })
}

/// Whether this is a thread that calls hooks, and so must not wait for a pipeline to stop.
pub(crate) fn is_pipeline_thread() -> bool {
    RUNS_HOOKS.get() || THREAD_STATE.try_with(|state| state.get().is_some()).unwrap_or(true)
}

pub(crate) fn mark_pipeline_thread() {
    RUNS_HOOKS.set(true);
}

/// Runs `work`, and lets the rest of Python run meanwhile. For a destructor,
/// which is not told whether its thread has the GIL.
pub(crate) fn without(work: impl FnOnce() + Send) {
    type GilCheck = Option<unsafe extern "C" fn() -> libc::c_int>;
    // SAFETY: the function has this type. It is looked up because the stable ABI lacks it.
    static HAS_GIL: LazyLock<GilCheck> = LazyLock::new(|| unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"PyGILState_Check".as_ptr());
        std::mem::transmute::<*mut libc::c_void, GilCheck>(symbol)
    });
    let mut work = Some(work);
    let mut run = || work.take().map_or((), |work| work());
    // SAFETY: any thread may ask at any time.
    if HAS_GIL.is_some_and(|has_gil| unsafe { has_gil() } != 0) {
        // A yes can be wrong, as with subinterpreters, so `attach` makes sure. If it refuses, the work runs below.
        let _ = attach(|py| {
            py.detach(&mut run);
            Ok(())
        });
    }
    run();
}

/// Takes a lock, and lets the rest of Python run while it waits.
#[inline]
pub(crate) fn lock<'a, T>(py: Python, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
    mutex.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
}

/// Refuses entry to other threads. Returns whether none of them is still in Python.
pub(crate) fn close() -> bool {
    IS_CLOSER.set(true);
    CLOSED.store(true, Ordering::SeqCst);
    ENTERED.load(Ordering::SeqCst) == 0
}
