//! Keeps the program's signal handlers out of a process that Python forks.
//!
//! They would swallow the SIGTERM with which `multiprocessing` ends its children.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

const SIGNALS: [libc::c_int; 2] = [libc::SIGINT, libc::SIGTERM];

thread_local! {
    static MASK_BEFORE_FORK: Cell<Option<libc::sigset_t>> = const { Cell::new(None) };
}

/// For an interpreter that no application owns.
pub(super) fn reset_after_fork(py: Python) -> PyResult<()> {
    let handlers = [
        ("before", wrap_pyfunction!(block, py)?),
        ("after_in_parent", wrap_pyfunction!(unblock, py)?),
        ("after_in_child", wrap_pyfunction!(reset, py)?),
    ];
    py.import("os")?
        .call_method("register_at_fork", (), Some(&handlers.into_py_dict(py)?))
        .map(drop)
}

/// A signal that is sent straight after the fork then waits for `reset`.
#[pyfunction]
fn block() {
    let (mut set, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
    // SAFETY: `sigemptyset` fills `set`, and zeros are a valid `before`.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in SIGNALS {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), before.as_mut_ptr());
        MASK_BEFORE_FORK.set(Some(before.assume_init()));
    }
}

#[pyfunction]
fn unblock() {
    if let Some(mask) = MASK_BEFORE_FORK.take() {
        // SAFETY: it is the mask that this thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut()) };
    }
}

/// A handler that Python code has set stays, and so does a signal that is ignored.
#[pyfunction]
fn reset(py: Python) {
    for signal in SIGNALS {
        let handler = py.import("_signal").and_then(|it| it.call_method1("getsignal", (signal,)));
        let is_pythons = |handler: Bound<PyAny>| {
            let name = handler.getattr("__name__");
            handler.is_callable() && !name.is_ok_and(|it| it.to_string() == "default_int_handler")
        };
        // SAFETY: both actions are always valid.
        unsafe {
            if !handler.is_ok_and(is_pythons)
                && libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN
            {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    unblock();
}
