//! The `pyml` calling convention: `process(frame)` and its relatives.

mod analytics;
mod arrays;
mod attributes;
mod detection;
mod detection_arrays;
mod frame;
mod frame_tensors;
pub(crate) mod message;
mod output_boxes;
mod results;
mod shape;
pub(crate) mod tensor;

use std::collections::VecDeque;
use std::iter;

use pyml_catalogue::{BATCH_HOOK, ClassSpec, OBJECTS_HOOK, PROCESS_HOOK, Role, SOURCE_HOOK};
use pyml_host::Target;
use pyml_host::runtime::{Disposition, Lifecycle, Setup};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyTuple};

pub(crate) use self::frame::{Frame, no_pixels_error};
use self::message::Post;
pub(crate) use self::results::DropMarker;
use self::results::ReturnedItems;
use crate::hooks::{HookError, HookResult, HookStep, Hooks, unrun};
use crate::memory::lease::FrameLease;

const DRAIN_HOOK: &str = "drain";

pub(crate) fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Frame>()?;
    module.add_class::<detection::Detection>()?;
    module.add_class::<detection::Classification>()?;
    module.add_class::<results::Output>()?;
    module.add("DROP", DropMarker)
}

/// A frame, and what a hook returned for it.
type FrameResult<'py> = (Bound<'py, Frame>, Bound<'py, PyAny>);

fn undefined() -> PyErr {
    PyTypeError::new_err("the class does not define it")
}

pub(crate) struct NativeHooks {
    object: Py<PyAny>,
    process: Option<Py<PyAny>>,
    process_batch: Option<Py<PyAny>>,
    process_objects: Option<Py<PyAny>>,
    /// Whether a lone frame goes to `process_batch` although there is a `process`.
    always_batches: bool,
    /// Whether `process_batch` returns one result for each frame.
    result_per_frame: bool,
    converts: bool,
    /// A source's generator.
    frames: Option<Py<PyIterator>>,
    /// The call under way.
    call: Option<(&'static str, ReturnedItems)>,
    /// The frames of a batch that have yet to be output, with their results.
    batch: VecDeque<(Py<Frame>, Py<PyAny>, Target)>,
}

impl NativeHooks {
    pub(crate) fn new(object: &Bound<PyAny>, spec: &ClassSpec, setup: &Setup) -> PyResult<Self> {
        object.setattr("_post", Post(setup.post.clone()))?;
        Ok(Self {
            object: object.clone().unbind(),
            process: object.getattr_opt(PROCESS_HOOK)?.map(Bound::unbind),
            process_batch: object.getattr_opt(BATCH_HOOK)?.map(Bound::unbind),
            process_objects: object.getattr_opt(OBJECTS_HOOK)?.map(Bound::unbind),
            always_batches: setup.role == Role::Aggregator,
            result_per_frame: spec.role != Role::Aggregator,
            converts: setup.converts,
            frames: None,
            call: None,
            batch: VecDeque::new(),
        })
    }

    /// Calls `process_batch`, and returns each frame with the result that concerns it.
    fn call_batch<'py>(
        &self,
        py: Python<'py>,
        lease: &FrameLease,
    ) -> PyResult<Vec<FrameResult<'py>>> {
        let hook = self.process_batch.as_ref().ok_or_else(undefined)?.bind(py);
        let count = lease.frames.len();
        let frames = (0..count)
            .map(|index| Bound::new(py, Frame::new(lease, index)))
            .collect::<PyResult<Vec<_>>>()?;
        let result = hook.call1((PyList::new(py, &frames)?,))?;
        if result.is_none() || !self.result_per_frame {
            let results = iter::once(result).chain(iter::repeat(py.None().into_bound(py)));
            return Ok(frames.into_iter().zip(results).collect());
        }
        let is_sequence = result.is_instance_of::<PyList>() || result.is_instance_of::<PyTuple>();
        if !(is_sequence || result.is_instance_of::<PyIterator>() || result.hasattr("__array__")?) {
            return Err(PyTypeError::new_err(format!(
                "expected None or a list with one result for each frame, but got {}",
                result.get_type().name()?
            )));
        }
        let results = result.try_iter()?.collect::<PyResult<Vec<_>>>()?;
        if results.len() != count {
            return Err(PyValueError::new_err(format!(
                "expected one result for each of {count} frames, but got {}",
                results.len()
            )));
        }
        Ok(frames.into_iter().zip(results).collect())
    }

    fn call_objects<'py>(&self, py: Python<'py>, lease: &FrameLease) -> PyResult<FrameResult<'py>> {
        let hook = self.process_objects.as_ref().ok_or_else(undefined)?.bind(py);
        let frame = Bound::new(py, Frame::new(lease, 0))?;
        let boxes = frame.get().detections(py)?;
        let due = lease.frames[0].due.iter().flat_map(|due| due.iter());
        let objects = due.map(|index| boxes.get_item(*index)).collect::<PyResult<Vec<_>>>()?;
        hook.call1((&frame, objects)).map(|result| (frame, result))
    }

    /// Starts to output what a hook returned for the first of `frames`.
    fn handle_result(
        &mut self,
        hook: &'static str,
        (frame, result): FrameResult,
        target: Target,
        frames: &mut [pyml_media::Frame],
    ) -> HookResult<HookStep> {
        if result.is_none() && !self.converts {
            frames[0].analytics =
                Frame::analytics(&frame).map_err(|cause| HookError(hook, cause))?;
            return Ok(HookStep::Done(Disposition::Forward));
        }
        let py = frame.py();
        let items = ReturnedItems::new(result, Some(frame), target, self.converts);
        self.call = Some((hook, items.map_err(|cause| HookError(hook, cause))?));
        self.resume(py, frames)
    }

    /// Starts to output a result that has no input frame.
    fn handle_output(
        &mut self,
        py: Python,
        hook: &'static str,
        result: PyResult<Bound<PyAny>>,
        target: Target,
    ) -> HookResult<HookStep> {
        let items = result.and_then(|result| ReturnedItems::new(result, None, target, true));
        self.call = Some((hook, items.map_err(|cause| HookError(hook, cause))?));
        self.resume(py, &mut [])
    }

    fn next_of_source<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let frames = match &self.frames {
            Some(frames) => frames,
            None => self
                .frames
                .insert(self.object.bind(py).call_method0(SOURCE_HOOK)?.try_iter()?.unbind()),
        };
        frames.bind(py).clone().next().transpose()
    }
}

impl Hooks for NativeHooks {
    fn notify(&mut self, py: Python, event: Lifecycle) -> HookResult<()> {
        let hook = match event {
            Lifecycle::Start => "start",
            Lifecycle::Flush => "flush",
            Lifecycle::Stop => {
                // Its `finally` blocks run while the class still has its resources.
                self.frames = None;
                "stop"
            }
        };
        let result = self.object.bind(py).call_method0(hook);
        result.and_then(|result| unrun::check(&result)).map_err(|cause| HookError(hook, cause))
    }

    fn process(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        target: Target,
    ) -> HookResult<HookStep> {
        let is_batch = lease.frames.len() > 1 || self.always_batches;
        let (hook, answer) = match &self.process {
            _ if !is_batch && lease.frames[0].due.is_some() => {
                (OBJECTS_HOOK, self.call_objects(py, lease))
            }
            Some(process) if !is_batch => {
                let call = || {
                    let frame = Bound::new(py, Frame::new(lease, 0))?;
                    process.bind(py).call1((&frame,)).map(|result| (frame, result))
                };
                (PROCESS_HOOK, call())
            }
            None if !is_batch && self.process_batch.is_none() => (PROCESS_HOOK, Err(undefined())),
            _ => (BATCH_HOOK, self.call_batch(py, lease).map(|mut all| all.swap_remove(0))),
        };
        let answer = answer.map_err(|cause| HookError(hook, cause))?;
        self.handle_result(hook, answer, target, lease.frames)
    }

    fn takes_batch(&self, _: Python, _: &[pyml_media::Frame]) -> bool {
        self.process_batch.is_some()
    }

    fn process_batch(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        targets: Vec<Target>,
    ) -> HookResult<()> {
        self.call = None;
        let answers = self.call_batch(py, lease).map_err(|cause| HookError(BATCH_HOOK, cause))?;
        self.batch = iter::zip(answers, targets)
            .map(|((frame, result), target)| (frame.unbind(), result.unbind(), target))
            .collect();
        Ok(())
    }

    fn drain(&mut self, py: Python, target: Target) -> HookResult<HookStep> {
        let result = self.object.bind(py).call_method0(DRAIN_HOOK);
        self.handle_output(py, DRAIN_HOOK, result, target)
    }

    fn produce(&mut self, py: Python, target: Target) -> HookResult<HookStep> {
        match self.next_of_source(py).transpose() {
            Some(item) => self.handle_output(py, SOURCE_HOOK, item, target),
            None => Ok(HookStep::Exhausted),
        }
    }

    fn resume(&mut self, py: Python, frames: &mut [pyml_media::Frame]) -> HookResult<HookStep> {
        let Some((hook, results)) = &mut self.call else {
            let Some((frame, result, target)) = self.batch.pop_front() else {
                return Ok(HookStep::Done(Disposition::Consumed));
            };
            let answer = (frame.into_bound(py), result.into_bound(py));
            return self.handle_result(BATCH_HOOK, answer, target, frames);
        };
        let step = results.step(py, frames).map_err(|cause| HookError(hook, cause))?;
        if matches!(step, HookStep::Done(_)) {
            self.call = None;
        }
        Ok(step)
    }

    fn abandon(&mut self, _: Python) {
        self.call = None;
        self.batch.clear();
    }
}
