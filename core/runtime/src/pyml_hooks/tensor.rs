//! `frame.tensor`, and the way back from its coordinates.

use numpy::{
    PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use parking_lot::Mutex;
use pyml_media::{PixelFormat, Sample, Video, View};
use pyml_vision::tensor::{self, TensorLayout, TensorMapping, TensorSpec};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use super::detection::floats;
use crate::hooks::validate::{check_pixels, to_xywh};
use crate::interpreter::exception::raise;
use crate::memory::arrays;
use crate::memory::layout::{self, ArrayLayout};
use crate::memory::lease::Memory;

/// The grey that YOLO models are trained with.
pub(crate) const FILL: i64 = 114;

type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The arguments of `tensor`.
pub(crate) struct TensorArguments<'a, 'py> {
    pub(crate) size: Argument<'a, 'py>,
    pub(crate) layout: &'a str,
    pub(crate) dtype: Argument<'a, 'py>,
    pub(crate) mean: Argument<'a, 'py>,
    pub(crate) std: Argument<'a, 'py>,
    pub(crate) letterbox: bool,
    pub(crate) fill: i64,
}

impl TensorArguments<'_, '_> {
    fn spec(&self, video: &Video) -> PyResult<TensorSpec> {
        let own = [video.geometry.size.width, video.geometry.size.height].map(i64::from);
        let layout = match self.layout {
            name if name.eq_ignore_ascii_case("CHW") => TensorLayout::Chw,
            name if name.eq_ignore_ascii_case("HWC") => TensorLayout::Hwc,
            name => return refuse(format!("layout is \"CHW\" or \"HWC\", not {name:?}")),
        };
        let sample = self.dtype.map_or(Ok(Sample::F32), sample)?;
        let mut spec =
            TensorSpec::new(self.size.map_or(Ok(own), size)?, layout, sample).or_else(refuse)?;
        if self.mean.or(self.std).is_some() {
            let (mean, std) = (colours("mean", self.mean, 0.0)?, colours("std", self.std, 1.0)?);
            spec = spec.normalised(mean, std).or_else(refuse)?;
        }
        let fill = u8::try_from(self.fill)
            .or_else(|_| refuse(format!("fill is a level of 0 to 255, not {}", self.fill)))?;
        spec.margin = self.letterbox.then_some(fill);
        Ok(spec)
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
    layout::numpy(py)?;
    if let Ok(wanted) = PyArrayDescr::new(py, given) {
        for sample in [Sample::F32, Sample::F16, Sample::U8] {
            if wanted.is_equiv_to(layout::dtype(py, sample)?) {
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
pub(crate) struct Tensors(Mutex<Vec<TensorMapping>>);

impl Tensors {
    pub(crate) fn make<'py>(
        &self,
        py: Python<'py>,
        memory: &Memory,
        request: &TensorArguments,
    ) -> PyResult<Bound<'py, PyAny>> {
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
        let image = tensor::SourceImage::new(memory.view, pixel, video.geometry.size, video.yuv)
            .or_else(|cause| refuse(cause.to_string()))?;
        let spec = request.spec(video)?;
        let tensor = match memory.view.device() {
            Some(device) => on_device(py, &image, &spec, memory, device.ordinal)?,
            None => in_system_memory(py, &image, &spec)?,
        };
        let mapping = spec.mapping(video.geometry.size);
        let mut made = self.0.lock();
        if !made.contains(&mapping) {
            made.push(mapping);
        }
        Ok(tensor)
    }

    /// The placement of the only tensor that was made, or of the one of this size.
    fn mapping(&self, given: Argument) -> PyResult<TensorMapping> {
        let wanted = given.map(size).transpose()?;
        let made = self.0.lock();
        let mut fitting = made.iter().filter(|TensorMapping { tensor, .. }| {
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

    pub(crate) fn boxes<'py>(
        &self,
        boxes: &Bound<'py, PyAny>,
        format: &str,
        size: Argument,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mapping, (shape, mut numbers)) = (self.mapping(size)?, floats(boxes)?);
        if !matches!(shape[..], [.., 4] | [0]) {
            return refuse(format!("boxes must be N × 4, not of shape {shape:?}"));
        }
        let ([across, down], rows) = (mapping.scale(), numbers.as_chunks_mut().0);
        to_xywh(format, rows)?;
        check_pixels(rows, boxes)?;
        for found in rows {
            let [x, y, w, h] = *found;
            let [x, y] = mapping.point_in_frame([x, y]);
            *found = [x, y, w * across, h * down];
        }
        Ok(PyArray1::from_vec(boxes.py(), numbers).reshape(shape)?.into_any())
    }

    pub(crate) fn points<'py>(
        &self,
        points: &Bound<'py, PyAny>,
        size: Argument,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mapping, (shape, mut numbers)) = (self.mapping(size)?, floats(points)?);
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
            *point = mapping.point_in_frame(*point);
        }
        Ok(PyArray1::from_vec(points.py(), numbers).reshape(shape)?.into_any())
    }
}

fn in_system_memory<'py>(
    py: Python<'py>,
    image: &tensor::SourceImage,
    spec: &TensorSpec,
) -> PyResult<Bound<'py, PyAny>> {
    let arguments = (spec.shape(), layout::dtype(py, spec.sample())?);
    let array = layout::numpy(py)?.call_method1(intern!(py, "empty"), arguments)?;
    // SAFETY: the pointer is to a live array.
    let address = unsafe { (*array.cast::<PyUntypedArray>()?.as_array_ptr()).fields.data } as usize;
    let target = View::flat(address, spec.bytes());
    // SAFETY: the caller holds the image's lease, and nobody else has the new array.
    py.detach(|| unsafe { image.write_tensor(spec, &target) }).map_err(raise)?;
    Ok(array)
}

fn on_device<'py>(
    py: Python<'py>,
    image: &tensor::SourceImage,
    spec: &TensorSpec,
    frame: &Memory,
    ordinal: i32,
) -> PyResult<Bound<'py, PyAny>> {
    let make = || {
        frame.lease.await_work()?;
        let (view, owner) = frame.lease.tensor_pool().take(ordinal, spec.bytes())?;
        // SAFETY: the lease holds the image, and the pool's memory is ours alone.
        unsafe { image.write_tensor(spec, &view) }?;
        Ok(Memory::held(view, owner))
    };
    let memory = py.detach(make).map_err(raise)?;
    let shape = spec.shape().map(|len| len as isize);
    let array_layout = ArrayLayout::packed(memory.view.address(), spec.sample(), shape);
    arrays::array(py, &memory, array_layout)
}
