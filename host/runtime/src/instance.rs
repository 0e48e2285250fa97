//! Runs one object's hooks: lends it the frames, and hands on what it gives back.

use std::sync::Arc;

use pyml_host::runtime::{Attributes, Emission, Emitter, Fate, Instance, Lifecycle, Setup};
use pyml_host::{Access, ClassSpec, Convention, Frame, Result};
use pyo3::prelude::*;

use crate::attributes::PyAttributes;
use crate::class::Origin;
use crate::data::Target;
use crate::loan::{Lender, Loan, Terms};
use crate::{g2g, gil, lifetime, native};

/// An exception, and the hook that it came from.
pub(crate) struct Raised(pub(crate) &'static str, pub(crate) PyErr);

pub(crate) type Outcome<T> = std::result::Result<T, Raised>;

/// What a call has to hand over next.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub(crate) enum Step {
    Emit(Emission),
    /// The call is over, and Python has let go of all that it does not keep.
    Done(Fate),
    /// A source has no more.
    Exhausted,
}

/// A calling convention. Each call begins with `process`, `drain` or `produce`,
/// and goes on with `resume` for as long as it emits.
pub(crate) trait Hooks: Send {
    /// See [`Terms::plain_layout`].
    fn needs_plain_layout(&self) -> bool;

    fn notify(&mut self, py: Python, event: Lifecycle) -> Outcome<()>;

    fn process(&mut self, py: Python, loan: &mut Loan, target: Target) -> Outcome<Step>;

    fn drain(&mut self, py: Python, target: Target) -> Outcome<Step>;

    fn produce(&mut self, py: Python, target: Target) -> Outcome<Step>;

    fn resume(&mut self, py: Python, frames: &mut [Frame]) -> Outcome<Step>;

    /// Forgets the rest of a call.
    fn abandon(&mut self, py: Python);
}

pub(crate) struct PyInstance {
    caller: Caller,
    lender: Lender,
    access: Access,
    attributes: Arc<PyAttributes>,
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
    ) -> Result<Option<Fate>> {
        loop {
            let refused = match step {
                Step::Done(fate) => return Ok(Some(fate)),
                Step::Exhausted => return Ok(None),
                Step::Emit(emission) => emitter.emit(emission).is_break(),
            };
            step = self.step(|hooks, py| {
                if refused {
                    hooks.abandon(py);
                    return Ok(Step::Done(Fate::Consumed));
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
            Convention::Pyml => Box::new(native::NativeHooks::new(&object, spec, &setup)?),
            Convention::G2g => Box::new(g2g::G2gHooks::new(&object, &setup)),
        };
        Ok(Self {
            caller: Caller { hooks, origin: origin.clone() },
            lender: Lender::default(),
            access: setup.access,
            attributes: Arc::new(PyAttributes { object: Some(object.unbind()), origin }),
        })
    }
}

impl Instance for PyInstance {
    fn attributes(&self) -> Arc<dyn Attributes> {
        self.attributes.clone()
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.caller.step(|hooks, py| {
            let outcome = hooks.notify(py, event);
            lifetime::outlast_imports(py);
            outcome
        })
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Fate> {
        let terms =
            Terms { access: self.access, plain_layout: self.caller.hooks.needs_plain_layout() };
        let mut loan = self.lender.lend(frames, terms)?;
        let step =
            self.caller.step(|hooks, py| hooks.process(py, &mut loan, Target::of(emitter)))?;
        let fate = self.caller.finish(step, loan.frames, emitter)?.unwrap_or(Fate::Consumed);
        loan.close(fate == Fate::Forward)?;
        Ok(fate)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let step = self.caller.step(|hooks, py| hooks.drain(py, Target::of(emitter)))?;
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

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Fate>> {
        let step = self.caller.step(|hooks, py| hooks.produce(py, Target::of(emitter)))?;
        self.caller.finish(step, &mut [], emitter)
    }
}
