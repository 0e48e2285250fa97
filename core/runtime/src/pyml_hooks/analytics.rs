//! A frame's analytics while a hook has them.
//!
//! They become Python lists and a dict only when the hook asks, so adding to
//! them, or leaving them alone, makes no Python object.

use std::sync::Arc;

use pyml_media::limits::{BOXES, CLASSIFICATIONS, Tally};
use pyml_media::{Analytics, Drawing, Geometry};
use pyo3::PyClass;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::detection::{Classification, Detection};
use super::frame_tensors::TensorDict;
use crate::hooks::validate::{blob_bytes, checked_label, frame_size, within};
use crate::interpreter::exception::raise;

#[derive(Default)]
pub(super) struct FrameAnalytics {
    /// What arrived, until the first change.
    shared: Option<Arc<Analytics>>,
    changed: Option<Box<Analytics>>,
    geometry: Option<Geometry>,
    /// Stops a hook that adds without end.
    added: Tally,
    // Each of these, once it exists, overrides its part of the analytics.
    detections: Option<Py<PyList>>,
    classifications: Option<Py<PyList>>,
    blobs: Option<Py<PyDict>>,
    tensors: Option<Box<TensorDict>>,
}

impl FrameAnalytics {
    pub(super) fn new(shared: Option<Arc<Analytics>>, geometry: Option<Geometry>) -> Self {
        Self { shared, geometry, ..Self::default() }
    }

    fn current(&self) -> Option<&Analytics> {
        self.changed.as_deref().or(self.shared.as_deref())
    }

    #[inline]
    fn edit(&mut self) -> &mut Analytics {
        self.changed.get_or_insert_with(|| {
            let analytics = self.shared.take().map(Arc::unwrap_or_clone).unwrap_or_default();
            Box::new(Analytics { geometry: self.geometry, ..analytics })
        })
    }

    /// Whether a box can be stored as it is.
    #[inline]
    fn takes(&self, found: &pyml_media::Detection) -> bool {
        let is_inside = |geometry: Geometry| found.rect.clipped(geometry.size) == Some(found.rect);
        self.detections.is_none() && self.geometry.is_some_and(is_inside)
    }

    #[inline(always)]
    pub(super) fn add_detection(
        &mut self,
        py: Python,
        found: pyml_media::Detection,
    ) -> PyResult<()> {
        within(self.added.detections(std::slice::from_ref(&found)))?;
        if !self.takes(&found) {
            return self.add_clipped(py, found);
        }
        self.edit().detections.push(found);
        Ok(())
    }

    pub(super) fn add_detections(
        &mut self,
        py: Python,
        mut found: Vec<pyml_media::Detection>,
    ) -> PyResult<()> {
        if !found.iter().all(|found| self.takes(found)) {
            return found.into_iter().try_for_each(|found| self.add_detection(py, found));
        }
        within(self.added.detections(&found))?;
        match &mut self.edit().detections {
            none if none.is_empty() => *none = found,
            earlier => earlier.append(&mut found),
        }
        Ok(())
    }

    /// Adds boxes that were found in `parent`.
    pub(super) fn add_children(
        &mut self,
        found: Vec<pyml_media::Detection>,
        parent: &Bound<PyAny>,
    ) -> PyResult<()> {
        within(self.added.detections(&found))?;
        let (frame, list) = (frame_size(self.geometry)?, self.detections(parent.py())?);
        found.into_iter().filter_map(|found| found.clipped(frame)).try_for_each(|found| {
            let child = Bound::new(parent.py(), Detection::in_frame(found, frame))?;
            Detection::set_parent(&child, Some(parent))?;
            list.append(child)
        })
    }

    fn add_clipped(&mut self, py: Python, found: pyml_media::Detection) -> PyResult<()> {
        let frame = frame_size(self.geometry)?;
        match (found.clipped(frame), &self.detections) {
            (Some(found), Some(list)) => list.bind(py).append(Detection::in_frame(found, frame))?,
            (Some(found), None) => self.edit().detections.push(found),
            (None, _) => {}
        }
        Ok(())
    }

    pub(super) fn add_classification(
        &mut self,
        py: Python,
        found: pyml_media::Classification,
    ) -> PyResult<()> {
        within(self.added.classification(&found.label))?;
        match &self.classifications {
            Some(list) => list.bind(py).append(Classification(found))?,
            None => self.edit().classifications.push(found),
        }
        Ok(())
    }

    pub(super) fn add_shape(&mut self, shape: Drawing) -> PyResult<()> {
        if self.geometry.is_none() {
            return Err(PyTypeError::new_err("only a video frame can have a shape"));
        }
        within(self.added.shape(&shape))?;
        self.edit().shapes.push(shape);
        Ok(())
    }

    pub(super) fn is_skipped(&self) -> bool {
        self.current().is_some_and(|analytics| analytics.skip().is_some())
    }

    pub(super) fn detections<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        if let Some(list) = &self.detections {
            return Ok(list.bind(py).clone());
        }
        let frame = self.geometry.map(|geometry| geometry.size).unwrap_or_default();
        let found = self.current().map_or(Ok(&[][..]), Analytics::boxes).map_err(raise)?;
        let list = PyList::new(py, Detection::wrap_all(py, found, frame)?)?;
        self.detections = Some(list.clone().unbind());
        Ok(list)
    }

    /// The list, for a hook that replaces all that is in it and so misses no lost box.
    pub(super) fn detections_to_replace<'py>(
        &mut self,
        py: Python<'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        if self.current().is_some_and(|analytics| analytics.lost_at.is_some()) {
            self.edit().lost_at = None;
        }
        self.detections(py)
    }

    /// Whether the hook has set the place or the size of one of the frame's boxes.
    pub(super) fn has_edited_boxes(&self, py: Python) -> bool {
        let is_edited = |item: Bound<PyAny>| {
            let found = item.cast::<Detection>().ok().and_then(|found| found.try_borrow().ok());
            found.is_some_and(|found| found.frame.is_none())
        };
        self.detections.as_ref().is_some_and(|list| list.bind(py).iter().any(is_edited))
    }

    pub(super) fn classifications<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        if let Some(list) = &self.classifications {
            return Ok(list.bind(py).clone());
        }
        let found = self.current().map_or(&[][..], |analytics| &analytics.classifications);
        let list = PyList::new(py, found.iter().cloned().map(Classification))?;
        self.classifications = Some(list.clone().unbind());
        Ok(list)
    }

    pub(super) fn blobs<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if let Some(dict) = &self.blobs {
            return Ok(dict.bind(py).clone());
        }
        let dict = PyDict::new(py);
        for (name, bytes) in self.current().iter().flat_map(|analytics| &analytics.blobs) {
            dict.set_item(name.as_str(), PyBytes::new(py, bytes))?;
        }
        self.blobs = Some(dict.clone().unbind());
        Ok(dict)
    }

    pub(super) fn tensors<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let tensors = match self.tensors.take() {
            Some(known) => known,
            None => TensorDict::new(py, self.current().iter().flat_map(|it| &it.tensors))?.into(),
        };
        Ok(self.tensors.insert(tensors).dict.bind(py).clone())
    }

    /// Whether the hook has only read the boxes, as most do.
    fn is_as_it_came(&self, list: &Bound<PyList>) -> bool {
        let is_still = |(item, found): (Bound<PyAny>, _)| {
            let item = item.cast::<Detection>().ok().and_then(|item| item.try_borrow().ok());
            item.is_some_and(|item| item.is_still(found))
        };
        let found = self.current().map_or(&[][..], |analytics| &analytics.detections);
        list.len() == found.len() && list.iter().zip(found).all(is_still)
    }

    /// The analytics as they stand. They are the very ones that arrived, if nothing changed.
    pub(super) fn snapshot(&mut self, py: Python) -> PyResult<Option<Arc<Analytics>>> {
        if let Some(list) = self.detections.as_ref().filter(|it| !self.is_as_it_came(it.bind(py))) {
            within(BOXES.check(list.bind(py).len()))?;
            let objects = list.bind(py).iter().map(|item| list_item("detections", item));
            let mut found = Detection::read_all(&objects.collect::<PyResult<Vec<_>>>()?)?;
            if !found.is_empty() {
                let frame = frame_size(self.geometry)?;
                found = found.into_iter().filter_map(|found| found.clipped(frame)).collect();
            }
            if found != self.current().map_or(&[][..], |analytics| &analytics.detections) {
                self.edit().detections = found;
            }
        }
        if let Some(list) = &self.classifications {
            within(CLASSIFICATIONS.check(list.bind(py).len()))?;
            let read = |item| {
                Ok(list_item::<Classification>("classifications", item)?.try_borrow()?.0.clone())
            };
            self.edit().classifications =
                list.bind(py).iter().map(read).collect::<PyResult<_>>()?;
        }
        if let Some(dict) = &self.blobs {
            let mut tally = Tally::default();
            let read = |(name, value): (Bound<PyAny>, Bound<PyAny>)| {
                let name = name.extract::<&str>().map_err(|_| {
                    PyTypeError::new_err(format!("a blob's name must be a str, not {name:?}"))
                })?;
                let blob = blob_bytes(name, &value)?;
                within(tally.blob(blob.len()))?;
                Ok((checked_label(name)?, blob))
            };
            self.edit().blobs = dict.bind(py).copy()?.iter().map(read).collect::<PyResult<_>>()?;
        }
        if let Some(tensors) = &self.tensors {
            self.edit().tensors = tensors.read(py)?;
        }
        if let Some(changed) = self.changed.take() {
            within(Tally::check(&changed))?;
            self.shared = (!changed.is_empty()).then(|| changed.into());
        }
        Ok(self.shared.clone())
    }
}

fn list_item<'py, T: PyClass>(list: &str, item: Bound<'py, PyAny>) -> PyResult<Bound<'py, T>> {
    item.cast_into().map_err(|stray| {
        let (item, adder) = (stray.into_inner(), list.trim_end_matches('s'));
        PyTypeError::new_err(format!("frame.{list} cannot hold {item:?}; use frame.add_{adder}"))
    })
}
