//! The `g2g_*` calling convention, in which ModelPipe's classes are written.

mod meta_sink;
mod staging;

use std::collections::VecDeque;
use std::sync::Arc;

use pyml_host::runtime::{Emission, Fate, Lifecycle, Setup};
use pyml_host::{Analytics, Block, Data, Format, Frame, Pad, Role};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyType};

use self::meta_sink::MetaSink;
use crate::arrays::FrameBuffer;
use crate::data::Target;
use crate::instance::{Hooks, Outcome, Raised, Step};
use crate::loan::{Loan, Memory};

const PROCESS_HOOK: &str = "g2g_process";
pub(crate) const BATCH_HOOK: &str = "g2g_process_batch";
const PAYLOAD_HOOK: &str = "g2g_process_payload";
const PRODUCE_HOOK: &str = "g2g_produce";
const EOS_HOOK: &str = "g2g_eos";
/// ModelPipe's classes end their threads here.
const STOP_HOOK: &str = "do_stop";
pub(crate) const HOOKS: &[&str] = &[PROCESS_HOOK, BATCH_HOOK, PAYLOAD_HOOK, PRODUCE_HOOK];

pub(crate) fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<MetaSink>()?;
    module.add("PTS_NONE", meta_sink::PTS_NONE)
}

/// The role that suits a class, which does not state one.
pub(crate) fn role(class: &Bound<PyType>) -> Role {
    let has = |hook: &&str| class.hasattr(*hook).unwrap_or(false);
    let is_sink = |ancestor: Bound<PyAny>| {
        ancestor.getattr("__name__").is_ok_and(|name| name.eq("BaseSink").unwrap_or(false))
    };
    if class.mro().iter().any(is_sink) {
        Role::Sink
    } else if HOOKS.iter().filter(|hook| has(hook)).all(|hook| hook.starts_with(PRODUCE_HOOK)) {
        Role::Source
    } else {
        Role::Transform
    }
}

/// The hook for a stream and its fixed arguments, chosen when the format changes.
struct Route {
    format: Arc<Format>,
    is_batch: bool,
    name: &'static str,
    hook: Py<PyAny>,
    /// The pixel format's name for a picture, else the caps.
    label: Py<PyString>,
}

pub(crate) struct G2gHooks {
    object: Py<PyAny>,
    role: Role,
    converts: bool,
    route: Option<Route>,
    /// The latest call's, through which `g2g_eos` may emit.
    meta: Option<Py<MetaSink>>,
    emitted: VecDeque<Emission>,
    fate: Fate,
}

impl G2gHooks {
    pub(crate) fn new(object: &Bound<PyAny>, setup: &Setup) -> Self {
        Self {
            object: object.clone().unbind(),
            role: setup.role,
            converts: setup.converts,
            route: None,
            meta: None,
            emitted: VecDeque::new(),
            fate: Fate::Consumed,
        }
    }

    /// Picks by the stream, since ModelPipe's classes inherit hooks that they cannot serve.
    fn route(&mut self, py: Python, format: &Arc<Format>, is_batch: bool) -> Outcome<&Route> {
        self.route
            .take_if(|route| !Arc::ptr_eq(&route.format, format) || route.is_batch != is_batch);
        match &mut self.route {
            Some(route) => Ok(route),
            unset => {
                let object = self.object.bind(py);
                let (name, label) = match format.video().and(format.name.as_deref()) {
                    None => (PAYLOAD_HOOK, format.caps.as_str()),
                    Some(pixel) if self.role == Role::Source => (PRODUCE_HOOK, pixel),
                    Some(pixel) if is_batch => (BATCH_HOOK, pixel),
                    Some(pixel) => {
                        let has = |hook| object.hasattr(hook).unwrap_or(false);
                        (
                            if !has(PROCESS_HOOK) && has(BATCH_HOOK) {
                                BATCH_HOOK
                            } else {
                                PROCESS_HOOK
                            },
                            pixel,
                        )
                    }
                };
                let undefined = |_| {
                    Raised(
                        name,
                        PyTypeError::new_err(format!(
                            "the class does not define it, so it cannot work on {}",
                            format.caps
                        )),
                    )
                };
                Ok(unset.insert(Route {
                    format: format.clone(),
                    is_batch,
                    name,
                    hook: object.getattr(name).map_err(undefined)?.unbind(),
                    label: PyString::new(py, label).unbind(),
                }))
            }
        }
    }

    /// Takes what a call staged and emitted. Returns the frame's analytics.
    fn collect(&mut self, meta: Bound<MetaSink>) -> PyResult<Option<Arc<Analytics>>> {
        let (analytics, emitted) = meta.try_borrow_mut()?.take(meta.py())?;
        self.meta = Some(meta.unbind());
        self.emitted = emitted;
        for emission in self.emitted.iter_mut().filter(|emission| emission.pad == Pad::Src) {
            emission.analytics.clone_from(&analytics);
        }
        Ok(analytics)
    }

    fn next_step(&mut self) -> Step {
        self.emitted.pop_front().map_or(Step::Done(self.fate), Step::Emit)
    }
}

impl Route {
    fn call<'py>(&self, loan: &Loan, meta: &Bound<'py, MetaSink>) -> PyResult<Bound<'py, PyAny>> {
        let py = meta.py();
        let hook = self.hook.bind(py);
        let size = self.format.geometry().map(|geometry| geometry.size).unwrap_or_default();
        if self.name == PROCESS_HOOK {
            return hook.call1((
                FrameBuffer(loan.memory(0)),
                size.width,
                size.height,
                &self.label,
                meta,
            ));
        }
        let buffers =
            PyList::new(py, (0..loan.frames.len()).map(|index| FrameBuffer(loan.memory(index))))?;
        if self.name == PAYLOAD_HOOK {
            return hook.call1((buffers, &self.label, meta));
        }
        let differs = |frame: &&Frame| {
            frame.format.name != self.format.name
                || frame.format.geometry().map(|g| g.size) != Some(size)
        };
        if let Some(other) = loan.frames.iter().find(differs) {
            return Err(PyValueError::new_err(format!(
                "all inputs must have one size and format, but they are {} and {}",
                self.format.caps, other.format.caps
            )));
        }
        hook.call1((buffers, size.width, size.height, &self.label, meta))
    }
}

impl Hooks for G2gHooks {
    fn needs_tight_rows(&self) -> bool {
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
        let same_picture = |output: &Arc<Format>| {
            first.format.video().is_some()
                && output.name == first.format.name
                && output.geometry() == first.format.geometry()
        };
        let in_place = !self.converts || target.format.as_ref().is_some_and(same_picture);
        let is_sink = self.role == Role::Sink;
        let meta = MetaSink::new(first.analytics.clone(), first.format.geometry(), target);

        let route =
            self.route(py, first.format, loan.frames.len() > 1 || self.role == Role::Aggregator)?;
        let name = route.name;
        let called = Bound::new(py, meta).and_then(|meta| match route.call(loan, &meta)? {
            returned if is_sink && !returned.is_none() => {
                Err(PyTypeError::new_err("a sink has no output, so it must return None"))
            }
            _ => Ok(meta),
        });
        loan.frames[0].analytics =
            called.and_then(|meta| self.collect(meta)).map_err(|cause| Raised(name, cause))?;
        let replaced = self.emitted.iter().any(|emission| emission.pad == Pad::Src);
        self.fate = if in_place && !replaced { Fate::Forward } else { Fate::Consumed };
        Ok(self.next_step())
    }

    fn drain(&mut self, py: Python, _: Target) -> Outcome<Step> {
        let mut end = || {
            if let Some(hook) = self.object.bind(py).getattr_opt(EOS_HOOK)? {
                hook.call0()?;
            }
            self.meta.take().map(|meta| self.collect(meta.into_bound(py))).transpose()
        };
        end().map_err(|cause| Raised(EOS_HOOK, cause))?;
        self.fate = Fate::Consumed;
        Ok(self.next_step())
    }

    fn produce(&mut self, py: Python, target: Target) -> Outcome<Step> {
        let raised = |cause| Raised(PRODUCE_HOOK, cause);
        let (Some(format), Some(pixel)) = (target.format.clone(), target.pixel()) else {
            return Err(raised(PyTypeError::new_err(
                "it fills raw video, which the output is not",
            )));
        };
        let size = format.geometry().map(|geometry| geometry.size).unwrap_or_default();
        let memory = Memory::own(Block::new(pixel.shapes(size)));
        let meta =
            Bound::new(py, MetaSink::new(None, format.geometry(), target)).map_err(raised)?;
        let route = self.route(py, &format, false)?;
        let arguments =
            (FrameBuffer(Some(memory.clone())), size.width, size.height, &route.label, &meta);
        let returned = route.hook.bind(py).call1(arguments).map_err(raised)?;
        let not_a_bool = |_| {
            raised(PyTypeError::new_err(format!(
                "expected True for a frame or False for the end, but got {returned:?}"
            )))
        };
        if !returned.extract::<bool>().map_err(not_a_bool)? {
            return Ok(Step::Exhausted);
        }
        let analytics = self.collect(meta).map_err(raised)?;
        if self.emitted.is_empty() {
            let exclusive = Arc::strong_count(&memory.lease) == 1;
            let data = Data { view: memory.view, owner: Box::new(memory.lease), exclusive };
            self.emitted.push_back(Emission {
                pad: Pad::Src,
                data,
                size: Some(size),
                pts: None,
                duration: None,
                analytics,
            });
        }
        self.fate = Fate::Consumed;
        Ok(self.next_step())
    }

    fn resume(&mut self, _: Python, _: &mut [Frame]) -> Outcome<Step> {
        Ok(self.next_step())
    }

    fn abandon(&mut self, _: Python) {
        self.emitted.clear();
    }
}
