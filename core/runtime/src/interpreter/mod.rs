//! The Python interpreter: its lifetime, the GIL, imports, exceptions and interrupts.

pub(crate) mod exception;
pub(crate) mod gil;
pub(crate) mod import;
pub(crate) mod interrupt;
pub(crate) mod lifetime;
mod locale;
mod signals;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// `sys.modules`.
pub(crate) fn modules(py: Python) -> PyResult<Bound<PyDict>> {
    Ok(py.import("sys")?.getattr("modules")?.cast_into()?)
}

/// Frees what only cycles hold. Python counts objects and not bytes, so by itself it is in no
/// hurry to free a model.
pub(crate) fn collect_garbage(py: Python) {
    // `typing` caches `Optional[C]`, and with it the class `C` and all of its module.
    let cleanups = py.import("typing").and_then(|typing| typing.getattr("_cleanups")?.try_iter());
    for cleanup in cleanups.into_iter().flatten().flatten() {
        let _ = cleanup.call0();
    }
    // Python reports an exception in a finalizer itself.
    let _ = py.import("gc").and_then(|gc| gc.call_method0("collect"));
}
