//! Shows lent memory to Python as buffers and numpy arrays, with no copy.

use std::ffi::c_int;
use std::ptr;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyml_media::{Format, Media, PixelFormat, Plane, Sample, Video, View};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::cuda::CudaPlane;
use crate::loan::Memory;

/// One plane as an array of up to three dimensions.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) address: usize,
    pub(crate) sample: Sample,
    pub(crate) rank: usize,
    pub(crate) shape: [isize; 3],
    /// In bytes.
    pub(crate) strides: [isize; 3],
}

impl Grid {
    pub(crate) fn bytes(address: usize, len: usize) -> Self {
        Self {
            address,
            sample: Sample::U8,
            rank: 1,
            shape: [len as isize, 0, 0],
            strides: [1, 0, 0],
        }
    }

    /// Rows × columns × channels. A planar picture's single channels have no third dimension.
    pub(crate) fn picture(pixel: &PixelFormat, index: usize, view: &View) -> Self {
        let Plane { address, stride, shape } = view.planes()[index];
        let (channels, size) =
            (pixel.planes[index].channels as isize, pixel.sample.bytes() as isize);
        Self {
            address,
            sample: pixel.sample,
            rank: if channels == 1 && pixel.planes.len() > 1 { 2 } else { 3 },
            shape: [shape.rows as isize, shape.row_bytes as isize / (channels * size), channels],
            strides: [stride, channels * size, size],
        }
    }

    /// A plane of a picture, samples × channels for a sound, or else bytes.
    pub(crate) fn of(format: &Format, index: usize, view: &View) -> Self {
        match &format.media {
            Media::Video(Video { pixel: Some(pixel), .. }) => Self::picture(pixel, index, view),
            Media::Audio(audio) => Self {
                address: view.address(),
                sample: audio.sample,
                rank: 2,
                shape: [(view.bytes() / audio.frame_bytes()) as isize, audio.channels as isize, 0],
                strides: [audio.frame_bytes() as isize, audio.sample.bytes() as isize, 0],
            },
            _ => Self::bytes(view.address(), view.bytes()),
        }
    }
}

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

/// The `numpy` module. The `numpy` crate would panic if it were missing.
pub(crate) fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static NUMPY: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(NUMPY.get_or_try_init(py, || py.import("numpy").map(Bound::unbind))?.bind(py))
}

pub(crate) fn dtype(py: Python<'_>, sample: Sample) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; 9] = [const { PyOnceLock::new() }; 9];
    let make = || {
        numpy(py)?;
        PyArrayDescr::new(py, sample.typestr()).map(Bound::unbind)
    };
    Ok(DTYPES[sample as usize].get_or_try_init(py, make)?.bind(py))
}

/// An array over `grid`, which must lie within `memory`. On a device it is a [`CudaPlane`].
pub(crate) fn array<'py>(
    py: Python<'py>,
    memory: &Memory,
    mut grid: Grid,
) -> PyResult<Bound<'py, PyAny>> {
    if let Some(device) = memory.view.device() {
        return Bound::new(py, CudaPlane { memory: memory.clone(), grid, device })
            .map(Bound::into_any);
    }
    let dtype = dtype(py, grid.sample)?.clone();
    let base = Bound::new(py, FrameBuffer(Some(memory.clone())))?;
    // SAFETY: the grid lies within memory that `base` keeps alive. numpy takes
    // over the references to `dtype` and `base`, and copies shape and strides.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            grid.rank as c_int,
            grid.shape.as_mut_ptr(),
            grid.strides.as_mut_ptr(),
            grid.address as _,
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
