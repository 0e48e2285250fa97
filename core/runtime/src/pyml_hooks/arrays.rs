//! Numbers from numpy's arrays, and into them.

use numpy::ndarray::IntoDimension;
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::limits::Limit;
use pyo3::prelude::*;

use crate::hooks::validate::within;
use crate::memory::layout;

/// A copy that refuses edits, since they would not reach the detection.
pub(super) fn read_only<'py, T: numpy::Element>(
    py: Python<'py>,
    values: &[T],
    shape: impl IntoDimension,
) -> PyResult<Bound<'py, PyAny>> {
    layout::numpy(py)?;
    let array = PyArray1::from_slice(py, values).reshape(shape)?.into_any();
    array.getattr("flags")?.setattr("writeable", false)?;
    Ok(array)
}

/// The shape and the numbers of anything that numpy can read.
pub(super) fn floats(object: &Bound<PyAny>) -> PyResult<(Vec<usize>, Vec<f32>)> {
    let py = object.py();
    let float32 = layout::dtype(py, pyml_media::Sample::F32)?;
    let array = layout::numpy(py)?
        .call_method1(pyo3::intern!(py, "ascontiguousarray"), (object, float32))?;
    let array = array.cast_into::<PyArrayDyn<f32>>()?;
    Ok((array.shape().to_vec(), array.to_vec()?))
}

/// [`floats`] for rows of up to `columns` numbers. An array with too many is not even copied.
pub(super) fn rows(
    object: &Bound<PyAny>,
    columns: usize,
    limit: Limit,
) -> PyResult<(Vec<usize>, Vec<f32>)> {
    layout::numpy(object.py())?;
    if let Ok(array) = object.cast::<PyUntypedArray>() {
        within(limit.check(array.len() / columns))?;
    }
    floats(object)
}
