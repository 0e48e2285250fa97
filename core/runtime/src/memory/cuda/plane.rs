//! `CudaPlane`, which `frame.array` is for a frame in CUDA memory.

use numpy::PyArrayDescr;
use pyml_media::cuda::{Device, Stream};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::dlpack;
use crate::interpreter::exception::raise;
use crate::memory::layout::{self, ArrayLayout};
use crate::memory::lease::Memory;

/// A plane or a tensor in CUDA memory. `torch.from_dlpack` and `cupy.from_dlpack` take it with no copy.
#[pyclass(frozen, module = "pyml")]
pub(crate) struct CudaPlane {
    pub(crate) memory: Memory,
    pub(crate) array_layout: ArrayLayout,
    pub(crate) device: Device,
}

impl CudaPlane {
    fn begin_access(&self, py: Python, stream: Option<Stream>) -> PyResult<()> {
        // CuPy destroys a stream with its last reference, which could be before the hook returns.
        let is_user_stream = stream.is_some_and(|stream| stream.0 > Stream::PER_THREAD.0);
        let cupy =
            if is_user_stream { crate::interpreter::modules(py)?.get_item("cupy")? } else { None };
        let stream_owner = cupy
            .map(|cupy| cupy.getattr("cuda")?.call_method0("get_current_stream"))
            .transpose()?
            .map(Bound::unbind);
        py.detach(|| self.memory.lease.begin_work(&self.device, stream, stream_owner))
            .map_err(raise)
    }
}

#[pymethods]
impl CudaPlane {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.array_layout.shape[..self.array_layout.rank])
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.array_layout.rank
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        layout::dtype(py, self.array_layout.sample).cloned()
    }

    /// The `CUcontext` that owns the memory.
    #[getter]
    fn cuda_context(&self) -> usize {
        self.device.context
    }

    /// The data is ready on every stream. It is never marked read-only, which torch would refuse.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.begin_access(py, None)?;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("data", (self.array_layout.address, false))?;
        interface.set_item("typestr", self.array_layout.sample.typestr())?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item(
            "strides",
            PyTuple::new(py, &self.array_layout.strides[..self.array_layout.rank])?,
        )?;
        interface.set_item("stream", py.None())?;
        Ok(interface)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (dlpack::CUDA, self.device.ordinal)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Every consumer takes the first version's capsule.
        let _ = max_version;
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != self.__dlpack_device__())
        {
            return Err(PyBufferError::new_err(
                "a plane is exported in place; copy the array that you make of it",
            ));
        }
        // A negative stream is a consumer that does not tell.
        self.begin_access(
            py,
            match stream {
                None | Some(0) => Some(Stream::LEGACY),
                Some(stream) => usize::try_from(stream).ok().map(Stream),
            },
        )?;
        dlpack::capsule(py, &self.array_layout, self.device.ordinal, self.memory.lease.clone())
    }

    #[pyo3(signature = (*_arguments, **_options))]
    fn __array__(
        &self,
        _arguments: &Bound<PyTuple>,
        _options: Option<&Bound<PyDict>>,
    ) -> PyResult<()> {
        Err(PyTypeError::new_err(
            "this frame is in CUDA memory, which numpy cannot read; use torch.from_dlpack or cupy.from_dlpack",
        ))
    }

    fn __repr__(&self) -> String {
        format!(
            "<CudaPlane {:?} on cuda:{}>",
            &self.array_layout.shape[..self.array_layout.rank],
            self.device.ordinal
        )
    }
}
