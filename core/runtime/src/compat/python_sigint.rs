//! Program: CPython. Versions: seen in 3.11; applied to all.
//!
//! Fault: `Py_InitializeEx(0)` asks for no signal handlers, but the first import of `_signal`
//! installs one for SIGINT anyway. Ctrl-C then no longer reaches the application.
//!
//! Test: `test_one_interrupt_ends_the_stream_cleanly` in tests/pipelines/test_interpreter.py.

use std::mem::MaybeUninit;
use std::ptr;

use pyo3::ffi;

/// Imports `_signal` before any class can, and restores the application's handler.
///
/// # Safety
///
/// This thread must hold the GIL.
pub(crate) unsafe fn import_signal_module() {
    let mut handler = MaybeUninit::uninit();
    // SAFETY: the caller holds the GIL, and the first `sigaction` fills `handler`.
    unsafe {
        libc::sigaction(libc::SIGINT, ptr::null(), handler.as_mut_ptr());
        ffi::Py_XDECREF(ffi::PyImport_ImportModule(c"_signal".as_ptr()));
        ffi::PyErr_Clear();
        libc::sigaction(libc::SIGINT, handler.as_ptr(), ptr::null_mut());
    }
}
