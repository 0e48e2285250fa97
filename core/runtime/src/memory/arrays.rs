//! Shows frame memory to Python as buffers and numpy arrays, with no copy.

use std::ffi::c_int;
use std::ptr;

use numpy::PyArrayDescrMethods;
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::cuda::CudaPlane;
use super::layout::{ArrayLayout, dtype};
use super::lease::Memory;

/// A frame's bytes, through the buffer protocol. It is also the base of every
/// array over them, and so keeps them alive.
#[pyclass(frozen, module = "g2g")]
pub(crate) struct FrameBuffer(pub(crate) Option<Memory>);

#[pymethods]
impl FrameBuffer {
    unsafe fn __getbuffer__(
        slf: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (address, len, writable) = match &slf.get().0 {
            Some(memory) if !memory.view.is_tight() || memory.view.device().is_some() => {
                return Err(PyBufferError::new_err("this frame is not one run of system memory"));
            }
            Some(memory) => (memory.view.address(), memory.view.bytes(), memory.writable),
            None => (slf.as_ptr() as usize, 0, false),
        };
        // SAFETY: Python supplies `view`. It gets a reference to `slf`, whose lease keeps the memory.
        match unsafe {
            ffi::PyBuffer_FillInfo(
                view,
                slf.as_ptr(),
                address as _,
                len as isize,
                (!writable).into(),
                flags,
            )
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(slf.py())),
        }
    }

    fn __len__(&self) -> usize {
        self.0.as_ref().map_or(0, |memory| memory.view.bytes())
    }
}

/// An array over `array_layout`, which must lie within `memory`. On a device it is a [`CudaPlane`].
pub(crate) fn array<'py>(
    py: Python<'py>,
    memory: &Memory,
    mut array_layout: ArrayLayout,
) -> PyResult<Bound<'py, PyAny>> {
    if let Some(device) = memory.view.device() {
        return Bound::new(py, CudaPlane { memory: memory.clone(), array_layout, device })
            .map(Bound::into_any);
    }
    let dtype = dtype(py, array_layout.sample)?.clone();
    let base = Bound::new(py, FrameBuffer(Some(memory.clone())))?;
    // SAFETY: the grid lies within memory that `base` keeps alive. numpy takes
    // over the references to `dtype` and `base`, and copies shape and strides.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            array_layout.rank as c_int,
            array_layout.shape.as_mut_ptr(),
            array_layout.strides.as_mut_ptr(),
            array_layout.address as _,
            if memory.writable { NPY_ARRAY_WRITEABLE } else { 0 },
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
