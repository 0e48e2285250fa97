//! Runs one object's hooks: lends it the frames, and hands on what it gives back.

use std::ops::ControlFlow;
use std::slice;
use std::sync::Arc;

use pyml_catalogue::{ClassSpec, Convention, PropertySpec};
use pyml_host::Target;
use pyml_host::runtime::{Attributes, Disposition, Emission, Emitter, Instance, Lifecycle, Setup};
use pyml_media::{Access, Format, Frame, Result};
use pyo3::prelude::*;

use super::attributes::PyAttributes;
use super::context::Origin;
use super::properties;
use crate::hooks::{Hooks, Outcome, Raised, Step};
use crate::interpreter::{gil, lifetime};
use crate::memory::lease::{Lender, Terms};
use crate::{g2g_hooks, pyml_hooks};

pub(crate) struct PyInstance {
    caller: Caller,
    lender: Lender,
    access: Access,
    convention: Convention,
    attributes: Arc<PyAttributes>,
}

/// Takes the results of one frame of several.
pub(crate) struct Placed<'a>(pub(crate) usize, pub(crate) &'a mut dyn Emitter);

impl Emitter for Placed<'_> {
    fn format(&self, _: usize) -> Option<Arc<Format>> {
        self.1.format(self.0)
    }

    fn has_text_src(&self) -> bool {
        self.1.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        self.1.emit(Emission { frame: self.0, ..emission })
    }
}

struct Caller {
    hooks: Box<dyn Hooks>,
    origin: Arc<Origin>,
}

impl Caller {
    fn step<T>(&mut self, work: impl FnOnce(&mut dyn Hooks, Python) -> Outcome<T>) -> Result<T> {
        gil::attach(|py| {
            work(&mut *self.hooks, py).map_err(|Raised(hook, cause)| {
                self.hooks.abandon(py);
                self.origin.blame(py, hook, &cause)
            })
        })
    }

    /// Hands on each result without the GIL, since downstream may block or need it.
    fn finish(
        &mut self,
        mut step: Step,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Option<Disposition>> {
        loop {
            let refused = match step {
                Step::Done(disposition) => return Ok(Some(disposition)),
                Step::Exhausted => return Ok(None),
                Step::Emit(emission) => emitter.emit(emission).is_break(),
            };
            step = self.step(|hooks, py| {
                if refused {
                    hooks.abandon(py);
                    return Ok(Step::Done(Disposition::Consumed));
                }
                hooks.resume(py, frames)
            })?;
        }
    }
}

impl PyInstance {
    pub(crate) fn new(
        object: Bound<PyAny>,
        spec: &ClassSpec,
        origin: Arc<Origin>,
        setup: Setup,
    ) -> PyResult<Self> {
        let hooks: Box<dyn Hooks> = match spec.convention {
            Convention::Pyml => Box::new(pyml_hooks::NativeHooks::new(&object, spec, &setup)?),
            Convention::G2g => Box::new(g2g_hooks::G2gHooks::new(&object, &setup)),
        };
        Ok(Self {
            caller: Caller { hooks, origin: origin.clone() },
            lender: Lender::new(setup.copies),
            convention: spec.convention,
            access: setup.access,
            attributes: Arc::new(PyAttributes { object: Some(object.unbind()), origin }),
        })
    }

    pub(crate) fn takes_batch(&mut self, frames: &[Frame]) -> Result<bool> {
        self.caller.step(|hooks, py| Ok(hooks.takes_batch(py, frames)))
    }

    fn terms(&self, each: bool) -> Terms {
        Terms { access: self.access, plain_layout: self.caller.hooks.needs_plain_layout(), each }
    }
}

impl Instance for PyInstance {
    fn attributes(&self) -> Arc<dyn Attributes> {
        self.attributes.clone()
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        self.caller.origin.properties(|py| {
            let object = self.attributes.object(py);
            match self.convention {
                Convention::Pyml => properties::declared(&object.get_type()),
                Convention::G2g => properties::inferred(object),
            }
        })
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.caller.step(|hooks, py| {
            let outcome = hooks.notify(py, event);
            lifetime::outlast_imports(py);
            outcome
        })
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        let terms = self.terms(false);
        let mut loan = self.lender.lend(frames, terms)?;
        let step = self
            .caller
            .step(|hooks, py| hooks.process(py, &mut loan, Target::of_frame(emitter, 0)))?;
        let disposition =
            self.caller.finish(step, loan.frames, emitter)?.unwrap_or(Disposition::Consumed);
        loan.close(&[disposition])?;
        Ok(disposition)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        if frames.is_empty() || !self.takes_batch(frames)? {
            let alone =
                |(place, frame)| self.process(slice::from_mut(frame), &mut Placed(place, emitter));
            return frames.iter_mut().enumerate().map(alone).collect();
        }
        let terms = self.terms(true);
        let targets = (0..frames.len()).map(|place| Target::of_frame(emitter, place)).collect();
        let mut loan = self.lender.lend(frames, terms)?;
        self.caller.step(|hooks, py| hooks.process_batch(py, &mut loan, targets))?;
        let mut dispositions = Vec::with_capacity(loan.frames.len());
        for (place, frame) in loan.frames.chunks_mut(1).enumerate() {
            let step = self.caller.step(|hooks, py| hooks.next_of_batch(py, frame))?;
            let disposition = self.caller.finish(step, frame, &mut Placed(place, emitter))?;
            dispositions.push(disposition.unwrap_or(Disposition::Consumed));
        }
        loan.close(&dispositions)?;
        Ok(dispositions)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let step = self.caller.step(|hooks, py| hooks.drain(py, Target::of_frame(emitter, 0)))?;
        self.caller.finish(step, &mut [], emitter)?;
        // What a class printed is part of its result, so failing to write it is an error.
        self.caller.step(|_, py| {
            let stdout = py.import("sys").and_then(|sys| sys.getattr("stdout"));
            match stdout {
                Ok(stdout) if !stdout.is_none() => {
                    stdout.call_method0("flush").map(drop).map_err(|cause| Raised("print", cause))
                }
                _ => Ok(()),
            }
        })
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        let step = self.caller.step(|hooks, py| hooks.produce(py, Target::of_frame(emitter, 0)))?;
        self.caller.finish(step, &mut [], emitter)
    }
}
