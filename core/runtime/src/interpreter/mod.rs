//! The Python interpreter: its lifetime, the GIL, imports, exceptions and interrupts.

pub(crate) mod exception;
pub(crate) mod gil;
pub(crate) mod import;
pub(crate) mod interrupt;
pub(crate) mod lifetime;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// `sys.modules`.
pub(crate) fn modules(py: Python) -> PyResult<Bound<PyDict>> {
    Ok(py.import("sys")?.getattr("modules")?.cast_into()?)
}
