//! The `g2g_*` calling convention, in which ModelPipe's classes are written.

mod meta_sink;
mod route;
mod staging;

use std::collections::VecDeque;
use std::sync::Arc;

use pyml_host::runtime::{Emission, Fate, Lifecycle, Setup};
use pyml_host::{Access, Analytics, Block, Data, Format, Frame, Pad, Role};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use self::meta_sink::MetaSink;
use self::route::{Hook, Route, Situation};
use crate::data::{self, Target};
use crate::instance::{Hooks, Outcome, Raised, Step};
use crate::loan::{Loan, Memory};

const EOS_HOOK: &str = "g2g_eos";
/// ModelPipe's classes end their threads here.
const STOP_HOOK: &str = "do_stop";
pub(crate) const BATCH_HOOKS: &[&str] = &[Hook::Batch.name(), Hook::BatchCuda.name()];
pub(crate) const CUDA_HOOKS: &[&str] =
    &[Hook::ProcessCuda.name(), Hook::BatchCuda.name(), Hook::ProduceCuda.name()];
pub(crate) const HOOKS: &[&str] = &[
    Hook::Process.name(),
    Hook::Batch.name(),
    Hook::Payload.name(),
    Hook::Produce.name(),
    Hook::ProcessCuda.name(),
    Hook::BatchCuda.name(),
    Hook::ProduceCuda.name(),
];

pub(crate) fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<MetaSink>()?;
    module.add("PTS_NONE", meta_sink::PTS_NONE)
}

/// The role that suits a class, which does not state one.
pub(crate) fn role(class: &Bound<PyType>) -> Role {
    let has = |hook: &&&str| class.hasattr(**hook).unwrap_or(false);
    let is_sink = |ancestor: Bound<PyAny>| {
        ancestor.getattr("__name__").is_ok_and(|name| name.eq("BaseSink").unwrap_or(false))
    };
    if class.mro().iter().any(is_sink) {
        Role::Sink
    } else if HOOKS.iter().filter(has).all(|hook| hook.starts_with(Hook::Produce.name())) {
        Role::Source
    } else {
        Role::Transform
    }
}

pub(crate) struct G2gHooks {
    object: Py<PyAny>,
    setup: Setup,
    route: Option<Route>,
    results: Results,
}

/// What the latest call left.
#[derive(Default)]
struct Results {
    /// Through this `g2g_eos` may still emit.
    meta: Option<Py<MetaSink>>,
    emitted: VecDeque<Emission>,
    goes_on: bool,
}

impl Results {
    /// Takes what a call staged and emitted, and what it `returned`. Returns the frame's analytics.
    fn collect(
        &mut self,
        meta: Bound<MetaSink>,
        returned: Option<Emission>,
        in_place: bool,
    ) -> PyResult<Option<Arc<Analytics>>> {
        let analytics;
        (analytics, self.emitted) = meta.try_borrow_mut()?.take(meta.py())?;
        self.meta = Some(meta.unbind());
        self.emitted.extend(returned);
        self.goes_on = in_place;
        for emission in self.emitted.iter_mut().filter(|emission| emission.pad == Pad::Src) {
            emission.analytics.clone_from(&analytics);
            self.goes_on = false;
        }
        Ok(analytics)
    }

    fn step(&mut self) -> Step {
        let fate = if self.goes_on { Fate::Forward } else { Fate::Consumed };
        self.emitted.pop_front().map_or(Step::Done(fate), Step::Emit)
    }
}

impl G2gHooks {
    pub(crate) fn new(object: &Bound<PyAny>, setup: &Setup) -> Self {
        Self {
            object: object.clone().unbind(),
            setup: setup.clone(),
            route: None,
            results: Results::default(),
        }
    }

    fn route(
        &mut self,
        py: Python,
        format: &Arc<Format>,
        inputs: usize,
        on_device: bool,
    ) -> Outcome<(&Route, &mut Results)> {
        let Setup { role, access, .. } = self.setup;
        let situation = Situation {
            role,
            is_batch: inputs > 1 || role == Role::Aggregator,
            on_device,
            has_pixels: access != Access::None,
        };
        self.route.take_if(|route| !route.serves(format, situation));
        let route = match &mut self.route {
            Some(route) => route,
            unset => unset.insert(Route::new(self.object.bind(py), format, situation)?),
        };
        Ok((route, &mut self.results))
    }
}

/// What `g2g_process_cuda` returned. If it was shown NV12 in place of RGB, the
/// planes take the place of what it was shown, and reach the frame as edits.
fn returned_planes(
    planes: Bound<PyAny>,
    route: &Route,
    loan: &Loan,
    target: &Target,
) -> PyResult<Option<Emission>> {
    let Some(shown) =
        loan.memory(0).filter(|_| route.is_converted() && target.pixel() != Some(route.planar()))
    else {
        return target.emission(planes, Pad::Src).map(Some);
    };
    let py = planes.py();
    let (data, size) = data::picture(planes, route.planar(), route.size)?;
    if size != route.size || !shown.writable {
        return Err(PyValueError::new_err(
            "planes for an RGB stream must keep its size, and the class must not set WRITES_PIXELS = False",
        ));
    }
    if data.view.address() != shown.view.address() {
        // SAFETY: both are live, of one shape, and apart. The hook is over.
        py.detach(|| unsafe { data.view.copy_to(&shown.view) }).map_err(crate::cuda::raise)?;
    }
    Ok(None)
}

/// A source's next picture. `None` is the end of the stream.
fn produce(route: &Route, meta: &Bound<MetaSink>, target: &Target) -> PyResult<Option<Emission>> {
    if route.hook == Hook::ProduceCuda {
        let planes = route.produce_cuda(meta)?;
        return planes.is_truthy()?.then(|| target.emission(planes, Pad::Src)).transpose();
    }
    let pixel = target
        .pixel()
        .ok_or_else(|| PyTypeError::new_err("it fills raw video, which the output is not"))?;
    let memory = Memory::own(Block::new(pixel.shapes(route.size)));
    let returned = route.fill(Some(memory.clone()), meta)?;
    let not_a_bool = |_| {
        PyTypeError::new_err(format!(
            "expected True for a frame or False for the end, but got {returned:?}"
        ))
    };
    let exclusive = Arc::strong_count(&memory.lease) == 1;
    let data = Data { view: memory.view, owner: Box::new(memory.lease), exclusive };
    let emission = Emission {
        pad: Pad::Src,
        data,
        size: Some(route.size),
        pts: None,
        duration: None,
        analytics: None,
    };
    Ok(returned.extract::<bool>().map_err(not_a_bool)?.then_some(emission))
}

impl Hooks for G2gHooks {
    fn needs_plain_layout(&self) -> bool {
        true
    }

    fn notify(&mut self, py: Python, event: Lifecycle) -> Outcome<()> {
        let object = self.object.bind(py);
        if event == Lifecycle::Stop && object.hasattr(STOP_HOOK).unwrap_or(false) {
            object.call_method0(STOP_HOOK).map_err(|cause| Raised(STOP_HOOK, cause))?;
        }
        Ok(())
    }

    fn process(&mut self, py: Python, loan: &mut Loan, target: Target) -> Outcome<Step> {
        let first = &loan.frames[0];
        // A picture that keeps its format is edited in place, whatever caps were declared.
        let in_place = !self.setup.converts
            || target.format.as_ref().is_some_and(|output| output.is_same_picture(first.format));
        let on_device = first.format.in_cuda_memory() && first.buffer.device().is_some();
        let is_sink = self.setup.role == Role::Sink;

        let (route, results) = self.route(py, first.format, loan.frames.len(), on_device)?;
        let cuda_target = (route.hook == Hook::ProcessCuda).then(|| target.clone());
        let call = || {
            let meta = Bound::new(
                py,
                MetaSink::new(first.analytics.clone(), first.format.geometry(), target),
            )?;
            let planes = match (route.process(loan, &meta)?, &cuda_target) {
                (nothing, _) if nothing.is_none() => None,
                _ if is_sink => {
                    return Err(PyTypeError::new_err(
                        "a sink has no output, so it must return None",
                    ));
                }
                (planes, Some(target)) => returned_planes(planes, route, loan, target)?,
                _ => None,
            };
            results.collect(meta, planes, in_place)
        };
        loan.frames[0].analytics = call().map_err(|cause| Raised(route.hook.name(), cause))?;
        Ok(results.step())
    }

    fn drain(&mut self, py: Python, _: Target) -> Outcome<Step> {
        let mut end = || {
            if let Some(hook) = self.object.bind(py).getattr_opt(EOS_HOOK)? {
                hook.call0()?;
            }
            self.results
                .meta
                .take()
                .map(|meta| self.results.collect(meta.into_bound(py), None, false))
                .transpose()
        };
        end().map_err(|cause| Raised(EOS_HOOK, cause))?;
        Ok(self.results.step())
    }

    fn produce(&mut self, py: Python, target: Target) -> Outcome<Step> {
        let Some(format) = target.format.clone() else { return Ok(Step::Exhausted) };
        let on_device = format.in_cuda_memory();
        let (route, results) = self.route(py, &format, 0, on_device)?;
        let mut call = || {
            let meta = Bound::new(py, MetaSink::new(None, format.geometry(), target.clone()))?;
            produce(route, &meta, &target)?
                .map(|picture| results.collect(meta, Some(picture), false))
                .transpose()
        };
        let produced = call().map_err(|cause| Raised(route.hook.name(), cause))?;
        Ok(produced.map_or(Step::Exhausted, |_| results.step()))
    }

    fn resume(&mut self, _: Python, _: &mut [Frame]) -> Outcome<Step> {
        Ok(self.results.step())
    }

    fn abandon(&mut self, _: Python) {
        self.results.emitted.clear();
    }
}
