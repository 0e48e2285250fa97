//! `g2g.Picture`, which gives a `g2g_*` class the tensors of `pyml.Frame`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::memory::arrays::FrameBuffer;
use crate::memory::cuda::CudaPlane;
use crate::memory::lease::Memory;
use crate::pyml_hooks::no_pixels_error;
use crate::pyml_hooks::tensor::{Choice, FILL, TensorArguments, Tensors};

/// The buffer or the luma plane that a `g2g_*` hook was given, with the tensor methods of `pyml.Frame`.
#[pyclass(frozen, module = "g2g", name = "Picture")]
pub(super) struct Image {
    memory: Memory,
    tensors: Tensors,
}

#[pymethods]
impl Image {
    #[new]
    fn new(buffer: &Bound<PyAny>) -> PyResult<Self> {
        let memory = match (buffer.cast::<FrameBuffer>(), buffer.cast::<CudaPlane>()) {
            (Ok(buffer), _) => buffer.get().0.clone(),
            (_, Ok(plane)) => Some(plane.get().memory.clone()),
            _ if buffer.is_none() => None,
            _ => {
                return Err(PyTypeError::new_err(format!(
                    "expected the buffer or the luma plane that the hook was given, but got {}",
                    buffer.get_type().name()?
                )));
            }
        };
        Ok(Self { memory: memory.ok_or_else(no_pixels_error)?, tensors: Tensors::default() })
    }

    /// As `pyml.Frame.tensor`.
    #[pyo3(signature = (size = None, layout = "CHW", dtype = None, mean = None, std = None, letterbox = false, *, fill = FILL, antialias = false))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn tensor<'py>(
        &self,
        py: Python<'py>,
        size: Option<&Bound<'py, PyAny>>,
        layout: &str,
        dtype: Option<&Bound<'py, PyAny>>,
        mean: Option<&Bound<'py, PyAny>>,
        std: Option<&Bound<'py, PyAny>>,
        letterbox: bool,
        fill: i64,
        antialias: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request =
            TensorArguments { size, layout, dtype, mean, std, letterbox, fill, antialias };
        self.tensors.make(py, &self.memory, &request)
    }

    /// As `pyml.Frame.crops`.
    #[pyo3(signature = (boxes, size, layout = "CHW", dtype = None, mean = None, std = None, letterbox = false, *, fill = FILL, antialias = false, format = "xywh"))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn crops<'py>(
        &self,
        boxes: &Bound<'py, PyAny>,
        size: &Bound<'py, PyAny>,
        layout: &str,
        dtype: Option<&Bound<'py, PyAny>>,
        mean: Option<&Bound<'py, PyAny>>,
        std: Option<&Bound<'py, PyAny>>,
        letterbox: bool,
        fill: i64,
        antialias: bool,
        format: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let size = Some(size);
        let request =
            TensorArguments { size, layout, dtype, mean, std, letterbox, fill, antialias };
        self.tensors.crops(&self.memory, boxes, format, &request)
    }

    /// As `pyml.Frame.boxes_from_tensor`.
    #[pyo3(signature = (boxes, format = "xywh", *, size = None, crop = None))]
    fn boxes_from_tensor<'py>(
        &self,
        boxes: &Bound<'py, PyAny>,
        format: &str,
        size: Option<&Bound<PyAny>>,
        crop: Option<i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.tensors.boxes(boxes, format, Choice { size, crop })
    }

    /// As `pyml.Frame.points_from_tensor`.
    #[pyo3(signature = (points, *, size = None, crop = None))]
    fn points_from_tensor<'py>(
        &self,
        points: &Bound<'py, PyAny>,
        size: Option<&Bound<PyAny>>,
        crop: Option<i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.tensors.points(points, Choice { size, crop })
    }
}
