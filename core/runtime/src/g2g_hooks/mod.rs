//! The `g2g_*` calling convention, in which ModelPipe's classes are written.

mod dispatch;
mod image;
mod meta_sink;
mod staging;
mod tracks;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use pyml_catalogue::{G2gHook, Role};
use pyml_host::Target;
use pyml_host::runtime::{Disposition, Emission, Lifecycle, Setup};
use pyml_media::{Access, Analytics, Format, Frame, Geometry, Pad};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use self::dispatch::{BoundHook, HookQuery};
use self::meta_sink::{Contents, MetaSink};
use self::staging::FrameMeta;
use self::tracks::Tracks;
use crate::hooks::{HookError, HookResult, HookStep, Hooks, output, unrun};
use crate::memory::arrays::FrameBuffer;
use crate::memory::lease::FrameLease;
use crate::memory::output_array::is_only_reference;
use crate::modelpipe::{self, Batching, STOP_HOOK};
use crate::pyml_hooks::DropMarker;

pub(crate) const EOS_HOOK: &str = "g2g_eos";

pub(crate) fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<MetaSink>()?;
    module.add_class::<image::Image>()?;
    module.add("PTS_NONE", meta_sink::PTS_NONE)
}

pub(crate) struct G2gHooks {
    object: Py<PyAny>,
    setup: Setup,
    bound_hook: Option<BoundHook>,
    batching: Batching,
    delegates_interval: bool,
    tracks: Tracks,
    /// The `MetaSink` of the latest call, through which `g2g_eos` may still emit.
    meta: Option<Py<MetaSink>>,
    /// What has yet to be output, for each frame of the call.
    outputs: VecDeque<FrameOutputs>,
}

/// The outputs of a call for one frame.
#[derive(Default)]
struct FrameOutputs {
    emitted: VecDeque<Emission>,
    forwards: bool,
}

fn is_on_device(frame: &Frame) -> bool {
    frame.format.in_cuda_memory() && frame.buffer.device().is_some()
}

impl G2gHooks {
    pub(crate) fn new(object: &Bound<PyAny>, setup: &Setup) -> Self {
        Self {
            object: object.clone().unbind(),
            setup: setup.clone(),
            bound_hook: None,
            batching: Batching::of(&object.get_type()),
            delegates_interval: modelpipe::delegates_interval(&object.get_type()),
            tracks: Tracks::default(),
            meta: None,
            outputs: VecDeque::new(),
        }
    }

    fn query(&self, is_batch: bool, on_device: bool) -> HookQuery {
        let Setup { role, access, .. } = self.setup;
        HookQuery {
            role,
            is_batch: is_batch || role == Role::Aggregator,
            on_device,
            has_pixels: access != Access::None,
        }
    }

    /// An image that keeps its format is edited in place, whatever caps were declared.
    fn is_in_place(&self, frame: &Frame, target: &Target) -> bool {
        !self.setup.converts
            || target.format.as_ref().is_some_and(|output| output.has_same_layout(frame.format))
    }

    /// Takes what a call staged and emitted, and what it `returned`. Returns the first frame's analytics.
    fn collect(
        &mut self,
        meta: &Bound<MetaSink>,
        returned: Option<Emission>,
        in_place: bool,
    ) -> PyResult<Option<Arc<Analytics>>> {
        let Contents { frames, staging, emitted } = &mut *MetaSink::contents(meta);
        mem::take(staging).apply(meta.py(), frames, &mut self.tracks)?;
        let analytics = frames[0].analytics.take();
        let mut outputs = FrameOutputs { emitted: mem::take(emitted), forwards: in_place };
        outputs.emitted.extend(returned);
        for emission in outputs.emitted.iter_mut().filter(|it| it.pad == Pad::Src) {
            emission.analytics.clone_from(&analytics);
            // This convention has no way to say where the boxes are in an image of another shape.
            if let (Some(analytics), Some(size)) = (&mut emission.analytics, emission.size)
                && let Some(from) = analytics.geometry
                && !from.has_shape_of(Geometry { size, ..from })
            {
                let class = self.object.bind(meta.py()).get_type().name()?;
                analytics.lose(class.to_str()?, Some(Geometry { size, ..from }));
            }
            outputs.forwards = false;
        }
        self.outputs.clear();
        self.outputs.push_back(outputs);
        self.meta = Some(meta.clone().unbind());
        Ok(analytics)
    }

    /// Calls the hook with the frames at `positions`. The first takes results, or else `each` does.
    fn call<'py>(
        &mut self,
        py: Python<'py>,
        lease: &mut FrameLease,
        positions: impl ExactSizeIterator<Item = usize> + Clone,
        each: bool,
        target: Target,
    ) -> HookResult<Bound<'py, MetaSink>> {
        if self.delegates_interval {
            let outcome = modelpipe::detect_next_frame(self.object.bind(py));
            outcome.map_err(|cause| HookError(G2gHook::Process.name(), cause))?;
        }
        let position = positions.clone().next().unwrap_or(0);
        let first = &lease.frames[position];
        let in_place = self.is_in_place(first, &target);
        let is_sink = self.setup.role == Role::Sink;
        let query = self.query(each || positions.len() > 1, is_on_device(first));
        let last = self.meta.take_if(|meta| is_only_reference(meta.bind(py)));
        let bound_hook = self.bound_hook(py, first.format, query)?;
        let hook = bound_hook.hook;
        let cuda_target = (hook == G2gHook::ProcessCuda).then(|| target.clone());
        let call = || {
            let metas = positions.clone().take(if each { usize::MAX } else { 1 });
            let metas = metas.map(|position| FrameMeta::of(&lease.frames[position]));
            let meta = MetaSink::for_call(py, last, metas, target)?;
            let planes = match (bound_hook.process(lease, positions, &meta)?, &cuda_target) {
                (nothing, _) if nothing.is_none() => None,
                _ if is_sink => {
                    return Err(PyTypeError::new_err(
                        "a sink has no output, so it must return None",
                    ));
                }
                (planes, Some(target)) => returned_planes(planes, bound_hook, lease, target)?,
                (ignored, None) => check_ignored(&ignored).map(|()| None)?,
            };
            Ok((meta, planes))
        };
        let to_error = |cause| HookError(hook.name(), cause);
        let (meta, planes) = call().map_err(to_error)?;
        lease.frames[position].analytics =
            self.collect(&meta, planes, in_place).map_err(to_error)?;
        Ok(meta)
    }

    fn bound_hook(
        &mut self,
        py: Python,
        format: &Arc<Format>,
        query: HookQuery,
    ) -> HookResult<&BoundHook> {
        self.bound_hook.take_if(|bound_hook| !bound_hook.serves(format, query));
        Ok(match &mut self.bound_hook {
            Some(bound_hook) => bound_hook,
            unset => unset.insert(BoundHook::new(self.object.bind(py), format, query)?),
        })
    }
}

/// Refuses a result that was meant as an output.
#[cold]
fn check_ignored(result: &Bound<PyAny>) -> PyResult<()> {
    unrun::check(result)?;
    let (what, cure) = match () {
        () if result.is_instance_of::<DropMarker>() => {
            ("pyml.DROP".into(), "to drop frames, derive from pyml.Transform and define process")
        }
        () if is_harmless(result, NESTING) => return Ok(()),
        () => (
            result.get_type().name()?.to_string(),
            "write into its buffer, or call meta.emit or meta.add_object",
        ),
    };
    Err(PyTypeError::new_err(format!(
        "it returned {what}, but what this hook returns goes nowhere; {cure}"
    )))
}

/// How deep the hook's own buffers may lie in the lists that it returns.
const NESTING: usize = 2;

/// Whether nothing is lost with a result: it is a status, or the hook's own buffers or views of them.
fn is_harmless(result: &Bound<PyAny>, depth: usize) -> bool {
    let is_array = result.getattr("ndim").is_ok_and(|rank| rank.gt(0).unwrap_or(false));
    let is_number = !is_array && result.hasattr("__float__").unwrap_or(false);
    let is_enum = result.hasattr("_value_").unwrap_or(false);
    if result.is_none() || is_number || is_enum {
        return depth == NESTING || result.is_none();
    }
    if result.is_instance_of::<PyList>() || result.is_instance_of::<PyTuple>() {
        let mut items = result.try_iter().into_iter().flatten().flatten();
        return depth > 0 && items.all(|item| is_harmless(&item, depth - 1));
    }
    let py = result.py();
    let owner =
        |view: &Py<PyAny>| view.getattr(py, "base").or_else(|_| view.getattr(py, "obj")).ok();
    let owners = std::iter::successors(Some(result.clone().unbind()), owner);
    // An object of the user's may be its own `base`.
    owners.take(32).any(|it| it.bind(py).is_instance_of::<FrameBuffer>())
}

/// What `g2g_process_cuda` returned. If it was shown NV12 in place of RGB, the
/// planes take the place of what it was shown, and reach the frame as edits.
fn returned_planes(
    planes: Bound<PyAny>,
    bound_hook: &BoundHook,
    lease: &FrameLease,
    target: &Target,
) -> PyResult<Option<Emission>> {
    let Some(exposed) = lease
        .memory(0)
        .filter(|_| bound_hook.is_converted() && target.pixel() != Some(bound_hook.planar()))
    else {
        return output::emission(target, planes, Pad::Src).map(Some);
    };
    let py = planes.py();
    let (data, size) = output::image(planes, bound_hook.planar(), bound_hook.size, |_| {})?;
    if size != bound_hook.size || !exposed.writable {
        return Err(PyValueError::new_err(
            "planes for an RGB stream must keep its size, and the class must not set WRITES_PIXELS = False",
        ));
    }
    if data.view().address() != exposed.view.address() {
        // SAFETY: both are live, of one shape, and apart. The hook is over.
        py.detach(|| unsafe { data.view().copy_to(&exposed.view) })
            .map_err(crate::interpreter::exception::raise)?;
    }
    Ok(None)
}

impl Hooks for G2gHooks {
    fn notify(&mut self, py: Python, event: Lifecycle) -> HookResult<()> {
        let object = self.object.bind(py);
        if event == Lifecycle::Stop && object.hasattr(STOP_HOOK).unwrap_or(false) {
            object
                .call_method0(STOP_HOOK)
                .and_then(|result| unrun::check(&result))
                .map_err(|cause| HookError(STOP_HOOK, cause))?;
        }
        Ok(())
    }

    fn process(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        target: Target,
    ) -> HookResult<HookStep> {
        self.call(py, lease, 0..lease.frames.len(), false, target)?;
        self.resume(py, &mut [])
    }

    fn takes_batch(&self, py: Python, frames: &[Frame]) -> bool {
        let object = self.object.bind(py);
        let has_hook = |frame: &Frame| {
            self.query(true, is_on_device(frame)).has_batch_hook(object, frame.format)
        };
        self.batching.suits(object, frames) && frames.iter().all(has_hook)
    }

    /// The hook is told one size and format, so it is called once for each that the batch has.
    fn process_batch(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        targets: Vec<Target>,
    ) -> HookResult<()> {
        let mut batch: VecDeque<_> = targets.iter().map(|_| FrameOutputs::default()).collect();
        let mut waiting: Vec<_> = (0..targets.len()).collect();
        while let Some(&first) = waiting.first() {
            let is_alike = |position: &mut usize| {
                let (one, other) = (&lease.frames[first], &lease.frames[*position]);
                one.format.has_same_layout(other.format) && is_on_device(one) == is_on_device(other)
            };
            let positions: Vec<_> = waiting.extract_if(.., is_alike).collect();
            let meta =
                self.call(py, lease, positions.iter().copied(), true, targets[first].clone())?;
            batch[first] = self.outputs.pop_front().unwrap_or_default();
            let mut meta = MetaSink::contents(&meta);
            for (index, &position) in positions.iter().enumerate().skip(1) {
                let frame = &mut lease.frames[position];
                frame.analytics = meta.frames[index].analytics.take();
                batch[position].forwards = self.is_in_place(frame, &targets[position]);
            }
        }
        self.outputs = batch;
        Ok(())
    }

    fn drain(&mut self, py: Python, _: Target) -> HookResult<HookStep> {
        let mut end = || {
            if let Some(hook) = self.object.bind(py).getattr_opt(EOS_HOOK)? {
                check_ignored(&hook.call0()?)?;
            }
            self.meta.take().map(|meta| self.collect(meta.bind(py), None, false)).transpose()
        };
        end().map_err(|cause| HookError(EOS_HOOK, cause))?;
        self.resume(py, &mut [])
    }

    fn produce(&mut self, py: Python, target: Target) -> HookResult<HookStep> {
        let Some(format) = target.format.clone() else { return Ok(HookStep::Exhausted) };
        let bound_hook =
            self.bound_hook(py, &format, self.query(false, format.in_cuda_memory()))?;
        let hook = bound_hook.hook.name();
        let to_error = |cause| HookError(hook, cause);
        let frame_meta = FrameMeta { analytics: None, geometry: format.geometry() };
        let meta =
            Bound::new(py, MetaSink::new(vec![frame_meta], target.clone())).map_err(to_error)?;
        let Some(frame) = bound_hook.produce(&meta, &target).map_err(to_error)? else {
            return Ok(HookStep::Exhausted);
        };
        self.collect(&meta, Some(frame), false).map_err(to_error)?;
        self.resume(py, &mut [])
    }

    fn resume(&mut self, _: Python, _: &mut [Frame]) -> HookResult<HookStep> {
        if let Some(emission) = self.outputs.front_mut().and_then(|it| it.emitted.pop_front()) {
            return Ok(HookStep::Emit(emission));
        }
        let forwards = self.outputs.pop_front().is_some_and(|outputs| outputs.forwards);
        Ok(HookStep::Done(if forwards { Disposition::Forward } else { Disposition::Consumed }))
    }

    fn abandon(&mut self, _: Python) {
        self.outputs.clear();
    }
}
