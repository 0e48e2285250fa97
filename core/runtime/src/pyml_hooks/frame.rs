//! `pyml.Frame`.

use std::sync::{Arc, Mutex, MutexGuard};

use pyml_host::Target;
use pyml_host::runtime::{Emission, Origin};
use pyml_media::{Analytics, Data, Format, MediaTimes, Pad, Placement, Timing};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyString, PyTuple};

use super::analytics::FrameAnalytics;
use super::tensor::{Choice, FILL, TensorArguments, Tensors};
use super::{detection, detection_arrays};
use crate::hooks::output;
use crate::hooks::validate::{self, Coordinate, coordinate};
use crate::interpreter::gil;
use crate::memory::arrays::{self, FrameBuffer};
use crate::memory::layout;
use crate::memory::layout::ArrayLayout;
use crate::memory::lease::{FrameLease, Memory};
use crate::memory::output_array::OutputArray;

/// One buffer of a stream, with its times and what has been found in it.
#[pyclass(frozen, module = "pyml")]
pub(crate) struct Frame {
    pub(super) memory: Option<Memory>,
    format: Arc<Format>,
    timing: Timing,
    pub(crate) times: MediaTimes,
    /// The CUDA device that has the pixels.
    ordinal: Option<i32>,
    /// The index of the input that the frame came from.
    #[pyo3(get)]
    pub(crate) stream: usize,
    /// A hook may share the frame among threads of its own.
    records: Mutex<FrameAnalytics>,
    tensors: Tensors,
}

impl Frame {
    pub(super) fn new(lease: &FrameLease, index: usize) -> Self {
        let frame = &lease.frames[index];
        let device = frame.format.in_cuda_memory().then(|| frame.buffer.device()).flatten();
        Self {
            memory: lease.memory(index),
            format: frame.format.clone(),
            timing: frame.timing,
            times: frame.media_times(),
            ordinal: device.map(|device| device.ordinal),
            stream: frame.stream,
            records: FrameAnalytics::new(frame.analytics.clone(), frame.format.geometry()).into(),
            tensors: Tensors::default(),
        }
    }

    /// A frame that belongs to no pipeline.
    pub(crate) fn detached(
        memory: Memory,
        format: Arc<Format>,
        timing: Timing,
        times: MediaTimes,
        analytics: Option<Arc<Analytics>>,
    ) -> Self {
        let (records, tensors) =
            (FrameAnalytics::new(analytics, format.geometry()).into(), Tensors::default());
        Self {
            memory: Some(memory),
            format,
            timing,
            times,
            ordinal: None,
            stream: 0,
            records,
            tensors,
        }
    }

    pub(crate) fn contents(&self) -> PyResult<(&Memory, &Arc<Format>, Timing)> {
        Ok((self.memory()?, &self.format, self.timing))
    }

    #[inline]
    fn records(&self, py: Python) -> MutexGuard<'_, FrameAnalytics> {
        gil::lock(py, &self.records)
    }

    /// The frame's analytics as they stand.
    pub(crate) fn analytics(frame: &Bound<Self>) -> PyResult<Option<Arc<Analytics>>> {
        frame.get().records(frame.py()).snapshot(frame.py())
    }

    /// Where `array` takes the frame's pixels, if it is a view of them.
    pub(super) fn placement_in(&self, array: &OutputArray) -> Option<Placement> {
        let (view, size) = (&self.memory.as_ref()?.view, self.format.geometry()?.size);
        let axes = [0, 1].map(|axis| (array.shape[axis], array.strides[axis]));
        let is_alongside = view.device().is_some() == array.device.is_some();
        Placement::of_view(&view.planes()[0], size, array.address, axes).filter(|_| is_alongside)
    }

    pub(super) fn has_edited_boxes(&self, py: Python) -> bool {
        self.records(py).has_edited_boxes(py)
    }

    /// The frame as an output, with its own times and analytics.
    pub(super) fn emission(frame: &Bound<Self>, target: &Target) -> PyResult<Emission> {
        let analytics = Self::analytics(frame)?;
        let frame = frame.get();
        let (memory, wanted) = (frame.memory()?, output::output_format(target)?);
        if wanted.name != frame.format.name
            || wanted.video().is_some() != frame.format.video().is_some()
        {
            return Err(PyValueError::new_err(format!(
                "expected {}, but got a frame of {}",
                wanted.caps, frame.format.caps
            )));
        }
        memory.lease.end_work().map_err(crate::interpreter::exception::raise)?;
        // SAFETY: the lease keeps the memory alive.
        let data = unsafe { Data::new(memory.view, Box::new(memory.lease.clone()), false) };
        let size = frame.format.geometry().map(|geometry| geometry.size);
        let (pts, duration) = (Some(frame.timing.pts), frame.timing.duration);
        let metas = memory.lease.metas.get().cloned().flatten();
        let origin = Some(Origin { stream: frame.stream, metas });
        Ok(Emission { pts, duration, analytics, origin, ..output::untimed(Pad::Src, data, size) })
    }

    fn memory(&self) -> PyResult<&Memory> {
        self.memory.as_ref().ok_or_else(no_pixels_error)
    }

    fn plane<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyAny>> {
        let memory = self.memory()?;
        arrays::array(py, memory, ArrayLayout::of(&self.format, index, &memory.view))
    }
}

pub(crate) fn no_pixels_error() -> PyErr {
    PyRuntimeError::new_err("the class sets READS_PIXELS = False, so its frames have no pixels")
}

#[pymethods]
impl Frame {
    /// Height × width × channels for packed video, samples × channels for audio, else bytes.
    #[getter]
    fn array<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let memory = self.memory()?;
        match memory.view.planes() {
            [_] => self.plane(py, 0),
            _ if memory.view.is_tight() => arrays::array(
                py,
                memory,
                ArrayLayout::bytes(memory.view.address(), memory.view.bytes()),
            ),
            _ => Err(PyValueError::new_err(
                "this planar frame has padded rows, so it is no single array; use frame.planes",
            )),
        }
    }

    #[setter]
    fn set_array(slf: &Bound<Self>, value: &Bound<PyAny>) -> PyResult<()> {
        let array = slf.get().array(slf.py())?;
        let options = PyDict::new(slf.py());
        options.set_item("casting", "same_kind")?;
        layout::numpy(slf.py())?.call_method("copyto", (array, value), Some(&options)).map(drop)
    }

    /// One array for each plane.
    #[getter]
    fn planes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let count = self.memory()?.view.planes().len();
        PyTuple::new(
            py,
            (0..count).map(|index| self.plane(py, index)).collect::<PyResult<Vec<_>>>()?,
        )
    }

    /// A model's input: the image in RGB at `size`, on the frame's own device.
    ///
    /// Floats run from 0 to 1 before `mean` and `std`. A `letterbox` keeps the
    /// image's shape, between margins of the level `fill`.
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
        self.tensors.make(py, self.memory()?, &request)
    }

    /// A tensor of each box, in one array. `boxes` are detections, or N × 4 in `format`.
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
        self.tensors.crops(self.memory()?, boxes, format, &request)
    }

    /// Takes boxes in pixels of this frame's tensor to x, y, w and h in the frame's.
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

    /// Takes points in pixels of this frame's tensor to the frame's. A score after x and y stays.
    #[pyo3(signature = (points, *, size = None, crop = None))]
    fn points_from_tensor<'py>(
        &self,
        points: &Bound<'py, PyAny>,
        size: Option<&Bound<PyAny>>,
        crop: Option<i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.tensors.points(points, Choice { size, crop })
    }

    /// The payload as text.
    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        if matches!(self.format.media, pyml_media::Media::Video(_) | pyml_media::Media::Audio(_)) {
            return Err(PyValueError::new_err(format!(
                "a frame of {} has no text",
                self.format.caps
            )));
        }
        let bytes = Bound::new(py, FrameBuffer(self.memory.clone()))?;
        PyString::from_encoded_object(&bytes, Some(c"utf-8-sig"), None)
    }

    /// In pixels. 0 for anything but raw video.
    #[getter]
    fn width(&self) -> u32 {
        self.format.geometry().map_or(0, |geometry| geometry.size.width)
    }

    /// In pixels. 0 for anything but raw video.
    #[getter]
    fn height(&self) -> u32 {
        self.format.geometry().map_or(0, |geometry| geometry.size.height)
    }

    /// The `format` of the caps, such as `RGB` or `S16LE`.
    #[getter]
    fn format(&self) -> Option<&str> {
        self.format.name.as_deref()
    }

    #[getter]
    fn caps(&self) -> &str {
        &self.format.caps
    }

    /// In nanoseconds.
    #[getter]
    fn pts(&self) -> Option<u64> {
        self.timing.pts
    }

    /// In nanoseconds.
    #[getter]
    fn duration(&self) -> Option<u64> {
        self.timing.duration
    }

    /// Nanoseconds from the start of the media, as a player counts, and on across joined files.
    #[getter]
    fn stream_time(&self) -> Option<u64> {
        self.times.stream_time
    }

    /// Nanoseconds since 1970 in UTC, if the source says when it captured the frame.
    #[getter]
    fn capture_time(&self) -> Option<u64> {
        self.times.capture_time
    }

    /// `"cpu"` or `"cuda:N"`.
    #[getter]
    fn device(&self) -> String {
        self.ordinal.map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}"))
    }

    #[getter]
    pub(super) fn detections<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.records(py).detections(py)
    }

    #[setter]
    fn set_detections(slf: &Bound<Self>, items: &Bound<PyAny>) -> PyResult<()> {
        let list = slf.get().records(slf.py()).detections_to_replace(slf.py())?;
        list.set_slice(0, list.len(), items)
    }

    #[getter]
    fn classifications<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.records(py).classifications(py)
    }

    #[setter]
    fn set_classifications(slf: &Bound<Self>, items: &Bound<PyAny>) -> PyResult<()> {
        let list = slf.get().records(slf.py()).classifications(slf.py())?;
        list.set_slice(0, list.len(), items)
    }

    /// Named bytes that travel beside the frame.
    #[getter]
    fn blobs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.records(py).blobs(py)
    }

    /// Named arrays that travel beside the frame, such as a model's raw output.
    #[getter]
    fn tensors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.records(py).tensors(py)
    }

    #[setter]
    fn set_tensors(slf: &Bound<Self>, items: &Bound<PyMapping>) -> PyResult<()> {
        let (new, dict) =
            (PyDict::from_sequence(items.items()?.as_any())?, slf.get().tensors(slf.py())?);
        dict.clear();
        dict.update(new.as_mapping())
    }

    /// Adds a box, in pixels. The part of it outside the frame is cut off.
    #[pyo3(signature = (label, x, y, w, h, score = 1.0, track_id = None, *, keypoints = None, mask = None, attributes = None, parent = None))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn add_detection(
        slf: &Bound<Self>,
        label: &Bound<PyAny>,
        #[pyo3(from_py_with = coordinate)] x: Coordinate,
        #[pyo3(from_py_with = coordinate)] y: Coordinate,
        #[pyo3(from_py_with = coordinate)] w: Coordinate,
        #[pyo3(from_py_with = coordinate)] h: Coordinate,
        score: f32,
        #[pyo3(from_py_with = validate::track_id)] track_id: Option<u64>,
        keypoints: Option<&Bound<PyAny>>,
        mask: Option<&Bound<PyAny>>,
        attributes: Option<&Bound<PyAny>>,
        parent: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let found =
            detection::checked(label, [x, y, w, h], score, track_id, keypoints, mask, attributes)?;
        let mut records = slf.get().records(slf.py());
        match parent {
            Some(parent) => records.add_children(vec![found], parent),
            None => records.add_detection(slf.py(), found),
        }
    }

    /// Adds many boxes: N labels or one for all, N × 4 in pixels, N scores and N track ids.
    #[pyo3(signature = (labels, boxes, scores = None, track_ids = None, format = "xywh", *, parent = None))]
    fn add_detections(
        slf: &Bound<Self>,
        labels: &Bound<PyAny>,
        boxes: &Bound<PyAny>,
        scores: Option<&Bound<PyAny>>,
        track_ids: Option<&Bound<PyAny>>,
        format: &str,
        parent: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let found = detection_arrays::from_arrays(labels, boxes, scores, track_ids, format)?;
        let mut records = slf.get().records(slf.py());
        match parent {
            Some(parent) => records.add_children(found, parent),
            None => records.add_detections(slf.py(), found),
        }
    }

    /// A copy of the boxes as arrays: `xyxy`, `scores`, `labels` and `track_ids`.
    fn detection_arrays<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let analytics = Self::analytics(slf)?;
        let found = analytics.as_deref().map_or(Ok(&[][..]), Analytics::boxes);
        detection_arrays::to_arrays(slf.py(), found.map_err(crate::interpreter::exception::raise)?)
    }

    /// A copy of the boxes as they would leave, and so of the rows of `detection_arrays`.
    fn _copy_detections<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyList>> {
        FrameAnalytics::new(Self::analytics(slf)?, slf.get().format.geometry()).detections(slf.py())
    }

    /// Adds a result for the whole frame.
    #[pyo3(signature = (label, score = 1.0))]
    fn add_classification(slf: &Bound<Self>, label: &Bound<PyAny>, score: f32) -> PyResult<()> {
        let found = detection::Classification::new(label, score)?;
        slf.get().records(slf.py()).add_classification(slf.py(), found.0)
    }

    /// For a notebook: the image with its boxes drawn, or `None` if the frame is no image.
    fn _repr_png_<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("pyml._native")?.call_method1("png_of", (slf,))
    }

    /// Adds a point, a line or a polygon for the overlay to draw, in pixels.
    #[pyo3(signature = (points, *, closed = false, text = None, color = None))]
    fn add_shape(
        slf: &Bound<Self>,
        points: &Bound<PyAny>,
        closed: bool,
        text: Option<&str>,
        color: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let shape = super::shape::checked(points, closed, text, color)?;
        slf.get().records(slf.py()).add_shape(shape)
    }

    /// Whether the element that makes the boxes did not see this frame.
    #[getter]
    fn skipped(&self, py: Python) -> bool {
        self.records(py).is_skipped()
    }

    fn __repr__(&self) -> String {
        let pts = self.timing.pts.map_or("None".into(), |pts| pts.to_string());
        format!("<pyml.Frame {} pts={pts}>", self.format.caps)
    }
}
