//! Program: CPython. Versions: seen in 3.11; applied to all.
//!
//! Fault: `Py_FinalizeEx` hangs on any thread but the one that started Python, because
//! `threading` waits for that thread to end.
//!
//! Test: `test_the_process_ends_as_a_script_does` in tests/pipelines/test_interpreter.py.

use pyo3::prelude::*;

/// Makes `threading` take the current thread for the main one.
pub(crate) fn adopt(py: Python) -> PyResult<()> {
    let threading = py.import("threading")?;
    threading.call_method0("main_thread")?.setattr("_ident", threading.call_method0("get_ident")?)
}
