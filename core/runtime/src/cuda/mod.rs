//! Device memory as Python's array libraries exchange it.

mod dlpack;
mod plane;

use pyml_media::Error;
use pyo3::PyErr;
use pyo3::exceptions::PyRuntimeError;

pub(crate) use self::plane::CudaPlane;

pub(crate) const ARRAY_INTERFACE: &str = "__cuda_array_interface__";

pub(crate) fn raise(cause: Error) -> PyErr {
    PyRuntimeError::new_err(cause.to_string())
}
