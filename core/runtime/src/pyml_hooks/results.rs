//! Interprets what a `pyml` hook returns.

use std::collections::VecDeque;

use pyml_host::Target;
use pyml_host::runtime::{Disposition, Emission};
use pyml_media::{Analytics, Pad};
use pyo3::prelude::*;
use pyo3::types::iterator::PySendResult;
use pyo3::types::{PyIterator, PyList, PyTuple};

use super::Frame;
use super::output_boxes::OutputBoxes;
use crate::hooks::HookStep;
use crate::hooks::output::{self, pad_named};

/// The type of `pyml.DROP`.
#[pyclass(frozen, module = "pyml", name = "_Drop")]
pub(crate) struct DropMarker;

#[pymethods]
impl DropMarker {
    fn __repr__(&self) -> &'static str {
        "pyml.DROP"
    }
}

/// A result with its own boxes or times, in nanoseconds, or one for the `text_src` pad.
#[pyclass(frozen, module = "pyml")]
pub(super) struct Output {
    #[pyo3(get)]
    data: Py<PyAny>,
    #[pyo3(get)]
    pts: Option<u64>,
    #[pyo3(get)]
    duration: Option<u64>,
    pad: Pad,
    boxes: OutputBoxes,
}

#[pymethods]
impl Output {
    #[new]
    #[pyo3(signature = (data, pts = None, duration = None, pad = None, *, detections = None, scale_boxes = false))]
    fn new(
        data: Py<PyAny>,
        pts: Option<i64>,
        duration: Option<i64>,
        pad: Option<&str>,
        detections: Option<&Bound<PyAny>>,
        scale_boxes: bool,
    ) -> PyResult<Self> {
        let time = |time: Option<i64>| {
            let negative = |_| {
                pyo3::exceptions::PyValueError::new_err(
                    "pts and duration are nanoseconds, and cannot be negative",
                )
            };
            time.map(u64::try_from).transpose().map_err(negative)
        };
        let boxes = OutputBoxes::new(detections, scale_boxes)?;
        Ok(Self { data, pts: time(pts)?, duration: time(duration)?, pad: pad_named(pad)?, boxes })
    }

    #[getter]
    fn pad(&self) -> &'static str {
        self.pad.name()
    }
}

fn pad_of(item: &Bound<PyAny>) -> Pad {
    item.cast::<Output>().map_or(Pad::Src, |output| output.get().pad)
}

enum Items {
    Known(VecDeque<Py<PyAny>>),
    Generated(Py<PyIterator>),
}

/// The results of one call, taken one at a time.
pub(super) struct ReturnedItems {
    items: Items,
    input: Option<Py<Frame>>,
    target: Target,
    converts: bool,
    /// What the results so far say about the input.
    disposition: Option<Disposition>,
    has_text: bool,
}

impl ReturnedItems {
    pub(super) fn new(
        result: Bound<PyAny>,
        input: Option<Bound<Frame>>,
        target: Target,
        converts: bool,
    ) -> PyResult<Self> {
        let is_planes = |tuple: &Bound<PyTuple>| {
            target.pixel().is_some_and(|pixel| pixel.planes.len() == tuple.len())
                && tuple
                    .iter()
                    .all(|item| item.getattr("ndim").is_ok_and(|rank| rank.gt(1).unwrap_or(false)))
        };
        let is_several = result.is_instance_of::<PyList>()
            || result.cast::<PyTuple>().is_ok_and(|tuple| !is_planes(tuple));
        let items = if is_several {
            let mut items = result.try_iter()?.collect::<PyResult<Vec<_>>>()?;
            // An overlay needs the text before the image that it belongs to.
            items.sort_by_key(|item| pad_of(item) == Pad::Src);
            Items::Known(items.into_iter().map(Bound::unbind).collect())
        } else {
            match result.cast_into::<PyIterator>() {
                Ok(generator) => Items::Generated(generator.unbind()),
                Err(single) => Items::Known([single.into_inner().unbind()].into()),
            }
        };
        Ok(Self {
            items,
            input: input.map(Bound::unbind),
            target,
            converts,
            disposition: None,
            has_text: false,
        })
    }

    pub(super) fn step(
        &mut self,
        py: Python,
        frames: &mut [pyml_media::Frame],
    ) -> PyResult<HookStep> {
        while let Some(item) = self.next(py)? {
            let arrived = frames.first().and_then(|frame| frame.analytics.as_deref());
            if let Some(emission) = self.interpret(item, arrived)? {
                return Ok(HookStep::Emit(emission));
            }
        }
        // Text for `text_src` goes beside the frame, not in its place.
        let implied = if self.has_text && !self.converts {
            Disposition::Forward
        } else {
            Disposition::Consumed
        };
        let disposition = self.disposition.unwrap_or(implied);
        // A track's answer counts even if its frame goes no further.
        if let Some(input) = &self.input
            && (disposition == Disposition::Forward || frames[0].due.is_some())
        {
            frames[0].analytics = Frame::analytics(input.bind(py))?;
        }
        Ok(HookStep::Done(disposition))
    }

    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match &mut self.items {
            Items::Known(items) => Ok(items.pop_front().map(|item| item.into_bound(py))),
            Items::Generated(generator) => match generator.bind(py).send(py.None().bind(py))? {
                PySendResult::Next(item) => Ok(Some(item)),
                // What a generator returns is its last result.
                PySendResult::Return(last) => {
                    self.items = Items::Known(VecDeque::new());
                    Ok(Some(last).filter(|last| !last.is_none()))
                }
            },
        }
    }

    /// `arrived` are the input's analytics from before the hook.
    fn interpret(
        &mut self,
        item: Bound<PyAny>,
        arrived: Option<&Analytics>,
    ) -> PyResult<Option<Emission>> {
        let py = item.py();
        let input = self.input.as_ref().map(|input| input.bind(py));
        if item.is_instance_of::<DropMarker>() {
            self.disposition.get_or_insert(Disposition::Dropped);
            return Ok(None);
        }
        if item.is_none() || (!self.converts && input.is_some_and(|input| input.is(&item))) {
            let Some(input) = input.filter(|_| !self.converts) else { return Ok(None) };
            // The frame itself can be forwarded only when nothing is to follow it.
            let is_last = match &self.items {
                Items::Known(rest) => rest.is_empty(),
                Items::Generated(_) => self.target.format.is_none(),
            };
            if is_last || input.get().memory.is_none() {
                self.disposition = Some(Disposition::Forward);
                return Ok(None);
            }
            self.disposition = Some(Disposition::Consumed);
            return Frame::emission(input, &self.target).map(Some);
        }

        let (data, pts, duration, pad, boxes) = match item.cast_into::<Output>() {
            Ok(output) => {
                let Output { data, pts, duration, pad, boxes } = output.get();
                (data.bind(py).clone(), *pts, *duration, *pad, boxes.clone())
            }
            Err(plain) => (plain.into_inner(), None, None, Pad::Src, OutputBoxes::default()),
        };
        let mut placement = None;
        let mut emission = match data.cast_into::<Frame>() {
            Ok(frame) if pad == Pad::Src => Frame::emission(&frame, &self.target)?,
            Ok(frame) => output::emission(&self.target, frame.into_any(), pad)?,
            Err(data) => Emission {
                analytics: input.filter(|_| pad == Pad::Src).map_or(Ok(None), Frame::analytics)?,
                ..output::inspected_emission(&self.target, data.into_inner(), pad, |array| {
                    placement = input.and_then(|input| input.get().placement_in(array));
                })?
            },
        };
        boxes.apply(&mut emission.analytics, emission.size, placement, |now| {
            input.is_some_and(|input| input.get().has_edited_boxes(py))
                || arrived.is_some_and(|arrived| {
                    !std::ptr::eq(arrived, now) && now.has_moved_boxes_of(arrived)
                })
        })?;
        emission.pts = pts.map(Some).or(emission.pts);
        emission.duration = duration.or(emission.duration);
        match pad {
            Pad::TextSrc => self.has_text = true,
            Pad::Src if self.disposition != Some(Disposition::Forward) => {
                self.disposition = Some(Disposition::Consumed)
            }
            Pad::Src => {}
        }
        Ok((pad == Pad::Src || self.target.has_text_src).then_some(emission))
    }
}
