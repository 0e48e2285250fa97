//! Program: CPython. Versions: seen in 3.11; applied to all.
//!
//! Fault: `threading` takes a thread that it did not start for a daemon, and a new thread
//! inherits that. So a thread that a hook starts would be killed at exit, and not joined.
//!
//! Test: `test_a_thread_that_a_hook_starts_is_joined` in tests/pipelines/test_as_a_script.py.

use pyo3::prelude::*;

/// Makes the current thread count as no daemon.
pub(crate) fn enter(py: Python) -> PyResult<()> {
    py.import("threading")?.call_method0("current_thread")?.setattr("_daemonic", false)
}

/// Takes the current thread, which is ending, off the list that an application may join.
pub(crate) fn leave(py: Python) -> PyResult<()> {
    let threading = py.import("threading")?;
    let current = threading.call_method0("current_thread")?;
    if !current.is(threading.call_method0("main_thread")?) {
        threading.getattr("_active")?.del_item(threading.call_method0("get_ident")?)?;
    }
    Ok(())
}
