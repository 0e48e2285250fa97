//! Shows where a hook of this process is stuck or has crashed, and interrupts it.

use std::ptr;
use std::sync::Arc;

use pyml_host::runtime::{Interrupter, stack_signal};
use pyml_media::{ErrorKind, Result};
use pyo3::ffi;
use pyo3::prelude::*;

use super::exception::to_error;
use super::gil;

struct SignalInterrupter;

pub(crate) fn install() -> Result<Arc<dyn Interrupter>> {
    gil::attach(|py| {
        // The handler needs no GIL, which a stuck hook may never release.
        let register = || {
            py.import("faulthandler")?
                .call_method1("register", (stack_signal(), libc::STDERR_FILENO, false))
        };
        let action = "preparing to print stacks";
        register()
            .map(drop)
            .map_err(|cause| to_error(py, ErrorKind::Interpreter, action, None, &cause))
    })?;
    Ok(Arc::new(SignalInterrupter))
}

/// For an interpreter that no application owns.
pub(crate) fn print_stack_on_crash(py: Python) -> PyResult<()> {
    py.import("faulthandler")?.call_method1("enable", (libc::STDERR_FILENO, false)).map(drop)
}

/// A null `exception` withdraws the last one.
fn raise_in(_: Python, thread: libc::pthread_t, exception: *mut ffi::PyObject) {
    // SAFETY: this thread is attached. A thread that Python does not know is ignored.
    unsafe { ffi::PyThreadState_SetAsyncExc(thread as _, exception) };
}

impl Interrupter for SignalInterrupter {
    fn print_stack(&self, thread: libc::pthread_t) {
        // SAFETY: the thread is in a hook, and `install` has given the signal a handler.
        unsafe { libc::pthread_kill(thread, stack_signal()) };
    }

    fn interrupt(&self, thread: libc::pthread_t, is_stuck: &dyn Fn() -> bool) {
        // It fails only once Python is shutting down.
        let _ = gil::attach(|py| {
            // SAFETY: Python runs. `except Exception` does not catch this one.
            Ok(is_stuck().then(|| raise_in(py, thread, unsafe { ffi::PyExc_KeyboardInterrupt })))
        });
    }

    fn calm(&self, thread: libc::pthread_t) {
        let _ = gil::attach(|py| {
            raise_in(py, thread, ptr::null_mut());
            Ok(())
        });
    }
}
