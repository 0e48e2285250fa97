//! `frame.tensor` and `frame.crops`, and the way back from their coordinates.

use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArrayMethods};
use parking_lot::Mutex;
use pyml_media::limits::{BOXES, CROPS_BYTES};
use pyml_media::{PixelFormat, Rect, Sample, Size, Video, View};
use pyml_vision::tensor::{self, TensorLayout, TensorMapping, TensorSpec, Window};
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::arrays::{floats, rows};
use super::detection::Detection;
use crate::hooks::validate::{check_pixels, checked_rect, to_xywh, within};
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
    pub(crate) antialias: bool,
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
        spec.antialias = self.antialias;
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

/// The pixels of each of `boxes`, which are detections or N × 4.
fn windows(boxes: &Bound<PyAny>, format: &str, frame: Size) -> PyResult<Vec<Window>> {
    let window = |rect @ Rect { x, y, w, h }| {
        Window::of_box(rect, frame).ok_or_else(|| {
            PyValueError::new_err(format!(
                "the box x={x}, y={y}, w={w}, h={h} is outside the frame of {}×{}",
                frame.width, frame.height
            ))
        })
    };
    let mut boxes = boxes.clone();
    if !boxes.hasattr(intern!(boxes.py(), "__array__"))? {
        let not_boxes = |_| {
            PyTypeError::new_err(format!("boxes are a list of detections, or N × 4, not {boxes:?}"))
        };
        // They may never end.
        let items = boxes.try_iter().map_err(not_boxes)?.take(BOXES.most + 1);
        let items = items.collect::<PyResult<Vec<_>>>()?;
        within(BOXES.check(items.len()))?;
        if items.iter().all(Bound::is_instance_of::<Detection>) {
            let rect = |item: &Bound<PyAny>| Ok(item.cast::<Detection>()?.try_borrow()?.rect());
            return items.iter().map(|item| rect(item).and_then(window)).collect();
        }
        boxes = PyList::new(boxes.py(), items)?.into_any();
    }
    let (shape, mut numbers) = rows(&boxes, 4, BOXES)?;
    if !matches!(shape[..], [_, 4] | [0]) {
        return refuse(format!("boxes must be N × 4, not of shape {shape:?}"));
    }
    let rows = numbers.as_chunks_mut().0;
    to_xywh(format, rows)?;
    check_pixels(rows, &boxes)?;
    rows.iter().map(|[x, y, w, h]| window(checked_rect(*x, *y, *w, *h)?)).collect()
}

/// The tensors that were made of one frame.
#[derive(Default)]
pub(crate) struct Tensors(Mutex<Made>);

#[derive(Default)]
struct Made {
    whole: Vec<TensorMapping>,
    /// For each size, the crops of the latest call.
    crops: Vec<(Size, Vec<TensorMapping>)>,
}

/// Which tensor a model's results are in.
pub(crate) struct Choice<'a, 'py> {
    pub(crate) size: Argument<'a, 'py>,
    pub(crate) crop: Option<i64>,
}

fn source(memory: &Memory) -> PyResult<(tensor::SourceImage, &Video)> {
    let format = memory.format.as_deref();
    let Some(video @ Video { pixel: Some(pixel), .. }) = format.and_then(|format| format.video())
    else {
        let caps = format.map_or("this buffer", |format| &format.caps);
        return refuse(format!("a tensor is made from a frame of raw video, not from {caps}"));
    };
    // The CUDA hooks are shown NV12 in place of RGB.
    let is_converted = memory.view.planes().len() != pixel.planes.len();
    let pixel = if is_converted { PixelFormat::nv12() } else { pixel };
    let image = tensor::SourceImage::new(memory.view, pixel, video.geometry.size, video.yuv)
        .or_else(|cause| refuse(cause.to_string()))?;
    Ok((image, video))
}

fn is_size(size: Size, wanted: Option<[i64; 2]>) -> bool {
    wanted.is_none_or(|wanted| wanted == [size.width, size.height].map(i64::from))
}

impl Tensors {
    pub(crate) fn make<'py>(
        &self,
        py: Python<'py>,
        memory: &Memory,
        request: &TensorArguments,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (image, video) = source(memory)?;
        let (spec, window) = (request.spec(video)?, Window::whole(video.geometry.size));
        let tensor = write(py, memory, &image, &spec, &[window], &spec.shape())?;
        let mapping = spec.mapping(window);
        let made = &mut self.0.lock().whole;
        if !made.contains(&mapping) {
            made.push(mapping);
        }
        Ok(tensor)
    }

    pub(crate) fn crops<'py>(
        &self,
        memory: &Memory,
        boxes: &Bound<'py, PyAny>,
        format: &str,
        request: &TensorArguments,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (image, video) = source(memory)?;
        let (spec, windows) = (request.spec(video)?, windows(boxes, format, video.geometry.size)?);
        within(CROPS_BYTES.check(windows.len() * spec.bytes()))?;
        let [a, b, c] = spec.shape();
        let crops = write(boxes.py(), memory, &image, &spec, &windows, &[windows.len(), a, b, c])?;
        let made = &mut self.0.lock().crops;
        made.retain(|(size, _)| *size != spec.size());
        made.push((spec.size(), windows.into_iter().map(|window| spec.mapping(window)).collect()));
        Ok(crops)
    }

    fn crop_mapping(&self, index: i64, wanted: Option<[i64; 2]>) -> PyResult<TensorMapping> {
        let made = self.0.lock();
        let mut fitting = made.crops.iter().filter(|(size, _)| is_size(*size, wanted));
        refuse(match (fitting.next(), fitting.next(), wanted) {
            (Some((_, crops)), None, _) => {
                let crop = usize::try_from(index).ok().and_then(|index| crops.get(index));
                return crop.copied().ok_or_else(|| {
                    let count = crops.len();
                    PyIndexError::new_err(format!("there is no crop {index} among the {count}"))
                });
            }
            (None, _, None) => "no crops have been made of this frame; call crops first".into(),
            (None, _, Some([width, height])) => {
                format!("no crops of {width}×{height} have been made of this frame")
            }
            (Some(_), ..) => "this frame has crops of several sizes; say which with size=".into(),
        })
    }

    /// The placement of the only tensor that was made, or of the one of this size.
    fn mapping(&self, choice: Choice) -> PyResult<TensorMapping> {
        let wanted = choice.size.map(size).transpose()?;
        if let Some(index) = choice.crop {
            return self.crop_mapping(index, wanted);
        }
        let made = self.0.lock();
        let mut fitting = made.whole.iter().filter(|mapping| is_size(mapping.tensor, wanted));
        refuse(match (fitting.next(), fitting.next(), wanted) {
            (Some(only), None, _) => return Ok(*only),
            (None, ..) if made.crops.iter().any(|(size, _)| is_size(*size, wanted)) => {
                "this frame has only crops; say which with crop=".into()
            }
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
        choice: Choice,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mapping, (shape, mut numbers)) = (self.mapping(choice)?, floats(boxes)?);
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
        choice: Choice,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mapping, (shape, mut numbers)) = (self.mapping(choice)?, floats(points)?);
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

/// An array of `shape` with a tensor of each window, in the kind of memory that `frame` is in.
fn write<'py>(
    py: Python<'py>,
    frame: &Memory,
    image: &tensor::SourceImage,
    spec: &TensorSpec,
    windows: &[Window],
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let Some(device) = frame.view.device() else {
        let array = frame.lease.spare_arrays.empty(py, shape, spec.sample())?;
        // SAFETY: the pointer is to a live array.
        let address = unsafe { (*array.as_array_ptr()).fields.data };
        let target = View::flat(address as usize, windows.len() * spec.bytes());
        // SAFETY: the caller holds the image's lease, and nobody else has the new array.
        py.detach(|| unsafe { image.write_tensors(spec, windows, &target) }).map_err(raise)?;
        return Ok(array.into_any());
    };
    let make = || {
        frame.lease.await_work()?;
        // The number of boxes changes from frame to frame, and the pool's memory must still fit.
        let len = windows.len().next_power_of_two() * spec.bytes();
        let (view, owner) = frame.lease.tensor_pool().take(device.ordinal, len)?;
        // SAFETY: the lease holds the image, and the pool's memory is ours alone.
        unsafe { image.write_tensors(spec, windows, &view) }?;
        Ok(Memory::held(view, owner))
    };
    let memory = py.detach(make).map_err(raise)?;
    arrays::array(py, &memory, ArrayLayout::packed(memory.view.address(), spec.sample(), shape))
}
