//! Reuses the memory of large tensors. Clearing new pages would take as long as filling them.

use std::sync::Mutex;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::Sample;
use pyo3::intern;
use pyo3::prelude::*;

use super::layout::{dtype, numpy};
use crate::interpreter::gil;

/// The allocator itself reuses anything smaller.
const SMALLEST: usize = 16 << 20;
/// A class may still hold one tensor while it makes the next.
const MOST_SPARES: usize = 2;

/// Arrays of bytes. One that nothing else refers to is free.
#[derive(Default)]
pub(crate) struct SpareArrays(Mutex<Vec<Py<PyUntypedArray>>>);

impl SpareArrays {
    /// As `numpy.empty`.
    pub(crate) fn empty<'py>(
        &self,
        py: Python<'py>,
        shape: &[usize],
        sample: Sample,
    ) -> PyResult<Bound<'py, PyUntypedArray>> {
        let (numpy, len) = (numpy(py)?, shape.iter().product::<usize>() * sample.bytes());
        if len < SMALLEST {
            let array = numpy.call_method1(intern!(py, "empty"), (shape, dtype(py, sample)?))?;
            return Ok(array.cast_into()?);
        }
        let mut spares = gil::lock(py, &self.0);
        let suits = |spare: &Py<PyUntypedArray>| {
            // SAFETY: the object is live.
            let is_free = unsafe { pyo3::ffi::Py_REFCNT(spare.as_ptr()) } == 1;
            is_free && (len..4 * len).contains(&spare.bind(py).len())
        };
        let bytes = match spares.iter().position(suits) {
            Some(place) => spares.remove(place),
            // With room for a few more boxes.
            None => numpy.call_method1("empty", (len + len / 4, "u1"))?.cast_into()?.unbind(),
        };
        let array = numpy.call_method1("ndarray", (shape, dtype(py, sample)?, &bytes))?;
        spares.insert(0, bytes);
        spares.truncate(MOST_SPARES);
        Ok(array.cast_into()?)
    }
}
