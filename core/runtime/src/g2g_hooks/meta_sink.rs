//! `g2g.MetaSink`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use pyml_host::Target;
use pyml_host::runtime::Emission;
use pyml_media::{Analytics, Pad, Size};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::staging::{FrameMeta, StagedItem, Staging};
use crate::hooks::output::{self, pad_named};
use crate::hooks::validate::{
    Coordinate, blob_bytes, checked_label, checked_score, coordinate, frame_size, label_id,
    pixel_rect, track_id, within,
};
use crate::interpreter::exception::raise;
use crate::interpreter::gil;

/// The `pts_ns` of an output that has no time.
pub(super) const PTS_NONE: u64 = u64::MAX;

/// Reads what a frame carries, and takes what a hook adds or emits. It holds no pixels.
#[pyclass(frozen, module = "g2g")]
pub(super) struct MetaSink {
    target: Target,
    /// A hook may share the sink among threads of its own.
    contents: Mutex<Contents>,
}

pub(super) struct Contents {
    /// The frames that take results. The hook can read only the first one's.
    pub(super) frames: Vec<FrameMeta>,
    pub(super) staging: Staging,
    pub(super) emitted: VecDeque<Emission>,
}

impl MetaSink {
    pub(super) fn new(frames: Vec<FrameMeta>, target: Target) -> Self {
        let contents = Contents { frames, staging: Staging::default(), emitted: VecDeque::new() };
        Self { target, contents: contents.into() }
    }

    /// A sink for the next call. Making one costs a tenth of an empty
    /// call, so the `last`, which the class has not kept, serves again.
    pub(super) fn for_call<'py>(
        py: Python<'py>,
        last: Option<Py<Self>>,
        frames: impl Iterator<Item = FrameMeta>,
        target: Target,
    ) -> PyResult<Bound<'py, Self>> {
        let key = |target: &Target| (target.format.as_ref().map(Arc::as_ptr), target.has_text_src);
        let fits = |sink: &Bound<Self>| key(&sink.get().target) == key(&target);
        let Some(sink) = last.map(|last| last.into_bound(py)).filter(fits) else {
            return Bound::new(py, Self::new(frames.collect(), target));
        };
        let mut contents = Self::contents(&sink);
        contents.frames.clear();
        contents.frames.extend(frames);
        (contents.staging, contents.emitted) = Default::default();
        drop(contents);
        Ok(sink)
    }

    #[inline]
    pub(super) fn contents<'a>(sink: &'a Bound<Self>) -> MutexGuard<'a, Contents> {
        gil::lock(sink.py(), &sink.get().contents)
    }
}

impl Contents {
    fn upstream(&self) -> Option<&Analytics> {
        self.frames[0].analytics.as_deref()
    }

    fn size(&self) -> PyResult<Size> {
        frame_size(self.frames[0].geometry)
    }

    fn detections(&self) -> PyResult<&[pyml_media::Detection]> {
        self.upstream().map_or(Ok(&[]), |upstream| upstream.boxes().map_err(raise))
    }
}

#[pymethods]
impl MetaSink {
    /// The detections that the frame arrived with: dicts of label, x, y, w, h and score.
    fn objects<'py>(slf: &Bound<'py, Self>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let (py, this) = (slf.py(), Self::contents(slf));
        let object = |found: &pyml_media::Detection| {
            let [x, y, w, h] = found.rect.pixels(this.size()?);
            let object = PyDict::new(py);
            object.set_item(intern!(py, "label"), found.label.as_str())?;
            object.set_item(intern!(py, "x"), x)?;
            object.set_item(intern!(py, "y"), y)?;
            object.set_item(intern!(py, "w"), w)?;
            object.set_item(intern!(py, "h"), h)?;
            object.set_item(intern!(py, "score"), found.score)?;
            Ok(object)
        };
        this.detections()?.iter().map(object).collect()
    }

    /// The track of each of `objects()`, or None.
    fn tracking_ids(slf: &Bound<Self>) -> PyResult<Vec<Option<u64>>> {
        Ok(Self::contents(slf).detections()?.iter().map(|found| found.track_id).collect())
    }

    /// The labels that the frame arrived with. Ids count into these, unless
    /// `set_class_names` gives others.
    fn class_names(slf: &Bound<Self>) -> Vec<Py<PyString>> {
        let (py, mut this) = (slf.py(), Self::contents(slf));
        let Some(upstream) = this.upstream() else { return Vec::new() };
        let mut seen = std::collections::HashSet::new();
        let labels = upstream
            .detections
            .iter()
            .map(|found| &found.label)
            .chain(upstream.classifications.iter().map(|found| &found.label));
        let names: Vec<_> = labels
            .filter(|label| seen.insert(*label))
            .map(|label| PyString::new(py, label).unbind())
            .collect();
        this.staging
            .labels
            .get_or_insert_with(|| names.iter().map(|name| name.clone_ref(py)).collect());
        names
    }

    /// The blobs that the frame arrived with.
    fn blobs<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        let (py, this) = (slf.py(), Self::contents(slf));
        let blobs = PyDict::new(py);
        for (name, bytes) in this.upstream().iter().flat_map(|upstream| &upstream.blobs) {
            blobs.set_item(name.as_str(), PyBytes::new(py, bytes))?;
        }
        Ok(blobs)
    }

    /// Whether the `text_src` pad is linked.
    #[getter]
    fn text_output(&self) -> bool {
        self.target.has_text_src
    }

    /// Names the label ids of this call.
    fn set_class_names(slf: &Bound<Self>, names: Vec<Py<PyString>>) {
        Self::contents(slf).staging.labels = Some(names);
    }

    /// Adds a box, in pixels. Returns a handle for `relate`.
    fn add_object(
        slf: &Bound<Self>,
        #[pyo3(from_py_with = label_id)] label: u32,
        #[pyo3(from_py_with = coordinate)] x: Coordinate,
        #[pyo3(from_py_with = coordinate)] y: Coordinate,
        #[pyo3(from_py_with = coordinate)] w: Coordinate,
        #[pyo3(from_py_with = coordinate)] h: Coordinate,
        score: f32,
    ) -> PyResult<usize> {
        let mut this = Self::contents(slf);
        this.size()?;
        let rect = pixel_rect([x, y, w, h].map(Coordinate::of_any_type))?;
        let score = checked_score(score)?;
        this.staging.add(StagedItem::Object { label, rect, score, track: None })
    }

    /// Adds a result for the whole frame. Returns a handle.
    fn add_classification(
        slf: &Bound<Self>,
        #[pyo3(from_py_with = label_id)] label: u32,
        score: f32,
    ) -> PyResult<usize> {
        let record = StagedItem::Classification { label, score: checked_score(score)? };
        Self::contents(slf).staging.add(record)
    }

    /// Adds a track. Returns a handle, to `relate` a box to.
    fn add_tracking(
        slf: &Bound<Self>,
        #[pyo3(from_py_with = track_id)] object_id: Option<u64>,
    ) -> PyResult<usize> {
        Self::contents(slf).staging.add(StagedItem::Track(object_id))
    }

    /// Gives a box a track, by their handles.
    fn relate(slf: &Bound<Self>, from: i64, to: i64) -> PyResult<()> {
        Self::contents(slf).staging.relate(from, to)
    }

    /// Gives one of `objects()` a track.
    fn track_upstream(
        slf: &Bound<Self>,
        object: usize,
        #[pyo3(from_py_with = track_id)] object_id: Option<u64>,
    ) -> PyResult<()> {
        let mut this = Self::contents(slf);
        let count = this.detections()?.len();
        if object >= count {
            return Err(PyIndexError::new_err(format!(
                "there is no object {object}: the frame arrived with {count}"
            )));
        }
        within(this.staging.added.track())?;
        this.staging.upstream_tracks.push((object, object_id));
        Ok(())
    }

    /// Adds named bytes that travel beside the frame.
    fn add_blob(slf: &Bound<Self>, header: &str, payload: &Bound<PyAny>) -> PyResult<()> {
        let blob = (checked_label(header)?, blob_bytes(header, payload)?);
        let mut this = Self::contents(slf);
        within(this.staging.added.blob(blob.1.len()))?;
        this.staging.blobs.push(blob);
        Ok(())
    }

    /// Sends bytes in the frame's place, or beside it on `text_src`.
    #[pyo3(signature = (payload, duration_ns = None, pts_ns = None, output = None))]
    fn emit(
        slf: &Bound<Self>,
        payload: Bound<PyAny>,
        duration_ns: Option<u64>,
        pts_ns: Option<u64>,
        output: Option<&str>,
    ) -> PyResult<()> {
        let (pad, target) = (pad_named(output)?, &slf.get().target);
        if pad == Pad::TextSrc && !target.has_text_src {
            return Err(PyValueError::new_err(
                "nothing is linked to text_src; check meta.text_output first",
            ));
        }
        // The hook may reuse its buffer before the output leaves.
        let payload = if payload.is_instance_of::<PyBytes>() || payload.is_instance_of::<PyString>()
        {
            payload
        } else {
            slf.py().get_type::<PyBytes>().call1((payload,))?
        };
        let emission = Emission {
            pts: pts_ns.map(|pts| (pts != PTS_NONE).then_some(pts)),
            duration: duration_ns,
            ..output::emission(target, payload, pad)?
        };
        Self::contents(slf).emitted.push_back(emission);
        Ok(())
    }
}
