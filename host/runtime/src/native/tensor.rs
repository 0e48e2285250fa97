//! `frame.tensor`, the way back from its coordinates, and both for a `g2g_*` class.

use numpy::{
    PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use parking_lot::Mutex;
use pyml_host::tensor::{self, Layout, Placement, Recipe};
use pyml_host::{PixelFormat, Sample, Video, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use super::detection::floats;
use crate::arrays::{self, FrameBuffer, Grid};
use crate::cuda::{CudaPlane, raise};
use crate::loan::Memory;

/// The grey that YOLO models are trained with.
pub(super) const FILL: i64 = 114;

type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The arguments of `tensor`.
pub(super) struct Request<'a, 'py> {
    pub(super) size: Argument<'a, 'py>,
    pub(super) layout: &'a str,
    pub(super) dtype: Argument<'a, 'py>,
    pub(super) mean: Argument<'a, 'py>,
    pub(super) std: Argument<'a, 'py>,
    pub(super) letterbox: bool,
    pub(super) fill: i64,
}

impl Request<'_, '_> {
    fn make<'py>(
        &self,
        py: Python<'py>,
        memory: &Memory,
    ) -> PyResult<(Bound<'py, PyAny>, Placement)> {
        let format = memory.format.as_deref();
        let Some(video @ Video { pixel: Some(pixel), .. }) =
            format.and_then(|format| format.video())
        else {
            let caps = format.map_or("this buffer", |format| &format.caps);
            return refuse(format!("a tensor is made from a frame of raw video, not from {caps}"));
        };
        // The CUDA hooks are shown NV12 in place of RGB.
        let is_converted = memory.view.planes().len() != pixel.planes.len();
        let pixel = if is_converted { PixelFormat::nv12() } else { pixel };
        let picture = tensor::Picture::new(memory.view, pixel, video.geometry.size, video.yuv)
            .or_else(|cause| refuse(cause.to_string()))?;
        let recipe = self.recipe(video)?;
        let tensor = match memory.view.device() {
            Some(device) => on_device(py, &picture, &recipe, memory, device.ordinal)?,
            None => in_system_memory(py, &picture, &recipe)?,
        };
        Ok((tensor, recipe.placement(video.geometry.size)))
    }

    fn recipe(&self, video: &Video) -> PyResult<Recipe> {
        let own = [video.geometry.size.width, video.geometry.size.height].map(i64::from);
        let layout = match self.layout {
            name if name.eq_ignore_ascii_case("CHW") => Layout::Chw,
            name if name.eq_ignore_ascii_case("HWC") => Layout::Hwc,
            name => return refuse(format!("layout is \"CHW\" or \"HWC\", not {name:?}")),
        };
        let sample = self.dtype.map_or(Ok(Sample::F32), sample)?;
        let mut recipe =
            Recipe::new(self.size.map_or(Ok(own), size)?, layout, sample).or_else(refuse)?;
        if self.mean.or(self.std).is_some() {
            let (mean, std) = (colours("mean", self.mean, 0.0)?, colours("std", self.std, 1.0)?);
            recipe = recipe.normalised(mean, std).or_else(refuse)?;
        }
        let fill = u8::try_from(self.fill)
            .or_else(|_| refuse(format!("fill is a level of 0 to 255, not {}", self.fill)))?;
        Ok(if self.letterbox { recipe.letterboxed(fill) } else { recipe })
    }
}

fn refuse<T>(message: String) -> PyResult<T> {
    Err(PyValueError::new_err(message))
}

fn size(given: &Bound<PyAny>) -> PyResult<[i64; 2]> {
    given.extract().map_err(|_| {
        PyTypeError::new_err(format!("size is two whole numbers, (width, height), not {given:?}"))
    })
}

fn sample(given: &Bound<PyAny>) -> PyResult<Sample> {
    let py = given.py();
    arrays::numpy(py)?;
    if let Ok(wanted) = PyArrayDescr::new(py, given) {
        for sample in [Sample::F32, Sample::F16, Sample::U8] {
            if wanted.is_equiv_to(arrays::dtype(py, sample)?) {
                return Ok(sample);
            }
        }
    }
    refuse(format!("dtype is \"float32\", \"float16\" or \"uint8\", not {given:?}"))
}

fn colours(name: &str, given: Argument, default: f32) -> PyResult<[f32; 3]> {
    let Some(given) = given else { return Ok([default; 3]) };
    match floats(given).as_ref().map(|(_, numbers)| &numbers[..]) {
        Ok(&[all]) => Ok([all; 3]),
        Ok(&[red, green, blue]) => Ok([red, green, blue]),
        _ => refuse(format!("{name} is one number, or three for R, G and B, not {given:?}")),
    }
}

/// The tensors that were made of one frame.
#[derive(Default)]
pub(super) struct Tensors(Mutex<Vec<Placement>>);

impl Tensors {
    pub(super) fn make<'py>(
        &self,
        py: Python<'py>,
        memory: &Memory,
        request: &Request,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (tensor, placement) = request.make(py, memory)?;
        let mut made = self.0.lock();
        if !made.contains(&placement) {
            made.push(placement);
        }
        Ok(tensor)
    }

    /// That of the one tensor that was made, or of the one of this size.
    fn placement(&self, given: Argument) -> PyResult<Placement> {
        let wanted = given.map(size).transpose()?;
        let made = self.0.lock();
        let mut fitting = made.iter().filter(|Placement { tensor, .. }| {
            wanted.is_none_or(|wanted| wanted == [tensor.width, tensor.height].map(i64::from))
        });
        refuse(match (fitting.next(), fitting.next(), wanted) {
            (Some(only), None, _) => return Ok(*only),
            (None, _, None) => "no tensor has been made of this frame; call tensor first".into(),
            (None, _, Some([width, height])) => {
                format!("no tensor of {width}×{height} has been made of this frame")
            }
            (Some(_), _, None) => "this frame has several tensors; say which with size=".into(),
            (Some(_), ..) => "this frame has tensors of that size both with and without a \
                letterbox, so it is not clear which is meant"
                .into(),
        })
    }

    pub(super) fn boxes<'py>(
        &self,
        boxes: &Bound<'py, PyAny>,
        format: &str,
        size: Argument,
    ) -> PyResult<Bound<'py, PyAny>> {
        let as_xywh: fn([f32; 4]) -> [f32; 4] = match format {
            "xywh" => |same| same,
            "xyxy" => |[left, top, right, bottom]| [left, top, right - left, bottom - top],
            "cxcywh" => |[x, y, w, h]| [x - w / 2.0, y - h / 2.0, w, h],
            _ => {
                return refuse(format!(
                    "format is \"xywh\", \"xyxy\" or \"cxcywh\", not {format:?}"
                ));
            }
        };
        let (placement, (shape, mut numbers)) = (self.placement(size)?, floats(boxes)?);
        if !matches!(shape[..], [.., 4] | [0]) {
            return refuse(format!("boxes must be N × 4, not of shape {shape:?}"));
        }
        let [across, down] = placement.scale();
        for found in numbers.as_chunks_mut().0 {
            let [x, y, w, h] = as_xywh(*found);
            let [x, y] = placement.point_in_frame([x, y]);
            *found = [x, y, w * across, h * down];
        }
        Ok(PyArray1::from_vec(boxes.py(), numbers).reshape(shape)?.into_any())
    }

    pub(super) fn points<'py>(
        &self,
        points: &Bound<'py, PyAny>,
        size: Argument,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (placement, (shape, mut numbers)) = (self.placement(size)?, floats(points)?);
        let columns = match shape[..] {
            [.., columns @ (2 | 3)] => columns,
            [0] => 2,
            _ => {
                return refuse(format!(
                    "each point is x, y and perhaps a score, but these have the shape {shape:?}"
                ));
            }
        };
        for point in numbers.chunks_mut(columns).filter_map(<[f32]>::first_chunk_mut) {
            *point = placement.point_in_frame(*point);
        }
        Ok(PyArray1::from_vec(points.py(), numbers).reshape(shape)?.into_any())
    }
}

fn in_system_memory<'py>(
    py: Python<'py>,
    picture: &tensor::Picture,
    recipe: &Recipe,
) -> PyResult<Bound<'py, PyAny>> {
    let arguments = (recipe.shape(), arrays::dtype(py, recipe.sample())?);
    let array = arrays::numpy(py)?.call_method1(intern!(py, "empty"), arguments)?;
    // SAFETY: the pointer is to a live array.
    let address = unsafe { (*array.cast::<PyUntypedArray>()?.as_array_ptr()).fields.data } as usize;
    let target = View::flat(address, recipe.bytes());
    // SAFETY: the caller holds the picture's lease, and nobody else has the new array.
    py.detach(|| unsafe { picture.write_tensor(recipe, &target) }).map_err(raise)?;
    Ok(array)
}

fn on_device<'py>(
    py: Python<'py>,
    picture: &tensor::Picture,
    recipe: &Recipe,
    frame: &Memory,
    ordinal: i32,
) -> PyResult<Bound<'py, PyAny>> {
    let make = || {
        frame.lease.await_work()?;
        let (view, owner) = frame.lease.tensor_pool().take(ordinal, recipe.bytes())?;
        // SAFETY: the lease holds the picture, and the pool's memory is ours alone.
        unsafe { picture.write_tensor(recipe, &view) }?;
        Ok(Memory::held(view, owner))
    };
    let memory = py.detach(make).map_err(raise)?;
    let (shape, item) = (recipe.shape().map(|len| len as isize), recipe.sample().bytes() as isize);
    let strides = [shape[1] * shape[2] * item, shape[2] * item, item];
    let grid =
        Grid { address: memory.view.address(), sample: recipe.sample(), rank: 3, shape, strides };
    arrays::array(py, &memory, grid)
}

/// The buffer or the luma plane that a `g2g_*` hook was given, with the tensor methods of `pyml.Frame`.
#[pyclass(frozen, module = "g2g")]
pub(super) struct Picture {
    memory: Memory,
    tensors: Tensors,
}

#[pymethods]
impl Picture {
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
        Ok(Self { memory: memory.ok_or_else(super::frame::unread)?, tensors: Tensors::default() })
    }

    /// As `pyml.Frame.tensor`.
    #[pyo3(signature = (size = None, layout = "CHW", dtype = None, mean = None, std = None, letterbox = false, *, fill = FILL))]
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
    ) -> PyResult<Bound<'py, PyAny>> {
        let request = Request { size, layout, dtype, mean, std, letterbox, fill };
        self.tensors.make(py, &self.memory, &request)
    }

    /// As `pyml.Frame.boxes_from_tensor`.
    #[pyo3(signature = (boxes, format = "xywh", *, size = None))]
    fn boxes_from_tensor<'py>(
        &self,
        boxes: &Bound<'py, PyAny>,
        format: &str,
        size: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.tensors.boxes(boxes, format, size)
    }

    /// As `pyml.Frame.points_from_tensor`.
    #[pyo3(signature = (points, *, size = None))]
    fn points_from_tensor<'py>(
        &self,
        points: &Bound<'py, PyAny>,
        size: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.tensors.points(points, size)
    }
}
