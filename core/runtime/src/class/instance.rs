//! Runs one object's hooks: leases the frames to it, and emits its results.

use std::ops::ControlFlow;
use std::slice;
use std::sync::Arc;

use pyml_catalogue::{Convention, PropertySpec};
use pyml_host::Target;
use pyml_host::runtime::{Attributes, Disposition, Emission, Emitter, Instance, Lifecycle, Tasks};
use pyml_media::{Format, Frame, Result, error};
use pyo3::prelude::*;

use super::attributes::PyAttributes;
use super::call_lock::User;
use super::context::ClassContext;
use super::properties;
use super::tasks::{self, Callee, PyTasks};
use crate::hooks::{HookError, HookResult, HookStep, Hooks};
use crate::interpreter::{gil, lifetime};
use crate::memory::lease::InputMapper;
use crate::{g2g_hooks, pyml_hooks};

pub(crate) struct PyInstance {
    caller: Caller,
    mapper: InputMapper,
    /// Dropped after the hooks, which refer to the object too.
    object: Object,
    pub(super) tasks: Option<Arc<PyTasks>>,
}

impl Drop for PyInstance {
    fn drop(&mut self) {
        let Some(tasks) = self.tasks.take() else { return };
        // It fails only once Python is shutting down.
        let _ = gil::attach(|py| {
            tasks.close(py);
            Ok(())
        });
    }
}

/// The object of the class, which is released when its run ends.
struct Object {
    convention: Convention,
    attributes: Arc<PyAttributes>,
    /// See `PyClass::claim_modules`. An object that the program owns has none.
    claim: Option<Arc<Py<PyAny>>>,
}

impl Object {
    fn properties(&self, py: Python) -> PyResult<Vec<PropertySpec>> {
        match (self.attributes.object(py), self.convention) {
            (Some(object), Convention::G2g) => properties::inferred(&object),
            (Some(object), _) => properties::declared(&object.get_type()),
            (None, _) => Ok(Vec::new()),
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // It fails only once Python is shutting down.
        let _ = gil::attach(|py| {
            let Some(_claim) = self.claim.take() else { return Ok(()) };
            self.attributes.release(py, &self.properties(py).unwrap_or_default());
            Ok(())
        });
    }
}

/// Emits the results of one frame of a batch, under its index.
pub(crate) struct IndexedEmitter<'a>(pub(crate) usize, pub(crate) &'a mut dyn Emitter);

impl Emitter for IndexedEmitter<'_> {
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
    context: Arc<ClassContext>,
    /// Present for an object that other elements may call too.
    user: Option<Arc<User>>,
}

impl Caller {
    fn step<T>(&mut self, work: impl FnOnce(&mut dyn Hooks, Python) -> HookResult<T>) -> Result<T> {
        let _guard = self.user.as_deref().map(User::acquire);
        gil::attach(|py| {
            work(&mut *self.hooks, py).map_err(|HookError(hook, cause)| {
                self.hooks.abandon(py);
                if self.context.is_async && tasks::is_cancellation(py, &cause) {
                    return error!(Exiting, "{}.{hook} was cancelled", self.context.class);
                }
                self.context.hook_error(py, hook, &cause)
            })
        })
    }

    /// Emits each result without the GIL, since downstream may block or need it.
    fn finish(
        &mut self,
        mut step: HookStep,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Option<Disposition>> {
        loop {
            let refused = match step {
                HookStep::Done(disposition) => return Ok(Some(disposition)),
                HookStep::Exhausted => return Ok(None),
                HookStep::Emit(emission) => emitter.emit(emission).is_break(),
            };
            step = self.step(|hooks, py| {
                if refused {
                    hooks.abandon(py);
                    return Ok(HookStep::Done(Disposition::Consumed));
                }
                hooks.resume(py, frames)
            })?;
        }
    }
}

impl PyInstance {
    pub(super) fn new(
        object: Bound<PyAny>,
        callee: &Callee,
        claim: Option<Arc<Py<PyAny>>>,
    ) -> PyResult<Self> {
        let Callee { spec, context, setup, user } = callee;
        let tasks =
            context.is_async.then(|| PyTasks::new(&object, callee)).transpose()?.map(Arc::new);
        let called = tasks.as_ref().map_or(&object, |tasks| tasks.stand_in.bind(object.py()));
        context.observer.iter().for_each(|observer| observer.record_instance(&object));
        let hooks: Box<dyn Hooks> = match spec.convention {
            Convention::G2g => Box::new(g2g_hooks::G2gHooks::new(&object, setup)),
            _ => Box::new(pyml_hooks::NativeHooks::new(called, spec, setup)?),
        };
        let attributes = Arc::new(PyAttributes::new(object.unbind(), context.clone()));
        Ok(Self {
            caller: Caller { hooks, context: context.clone(), user: user.clone() },
            mapper: InputMapper::new(setup, spec.convention == Convention::G2g),
            object: Object { convention: spec.convention, attributes, claim },
            tasks,
        })
    }

    pub(crate) fn takes_batch(&mut self, frames: &[Frame]) -> Result<bool> {
        self.caller.step(|hooks, py| Ok(hooks.takes_batch(py, frames)))
    }
}

impl Instance for PyInstance {
    fn tasks(&self) -> Option<Arc<dyn Tasks>> {
        self.tasks.clone().map(|tasks| tasks as _)
    }

    fn attributes(&self) -> Arc<dyn Attributes> {
        self.object.attributes.clone()
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        self.caller.context.properties(|py| self.object.properties(py))
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.caller.step(|hooks, py| {
            let outcome = hooks.notify(py, event);
            lifetime::refresh_exit_handler(py);
            outcome
        })
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        let mut lease = self.mapper.map(frames, false)?;
        let step = self
            .caller
            .step(|hooks, py| hooks.process(py, &mut lease, Target::of_frame(emitter, 0)))?;
        let disposition =
            self.caller.finish(step, lease.frames, emitter)?.unwrap_or(Disposition::Consumed);
        lease.close(&[disposition])?;
        Ok(disposition)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        if frames.is_empty() || !self.takes_batch(frames)? {
            let single = |(position, frame)| {
                self.process(slice::from_mut(frame), &mut IndexedEmitter(position, emitter))
            };
            return frames.iter_mut().enumerate().map(single).collect();
        }
        let targets =
            (0..frames.len()).map(|position| Target::of_frame(emitter, position)).collect();
        let mut lease = self.mapper.map(frames, true)?;
        self.caller.step(|hooks, py| hooks.process_batch(py, &mut lease, targets))?;
        let mut dispositions = Vec::with_capacity(lease.frames.len());
        for (position, frame) in lease.frames.chunks_mut(1).enumerate() {
            let step = self.caller.step(|hooks, py| hooks.resume(py, frame))?;
            let disposition =
                self.caller.finish(step, frame, &mut IndexedEmitter(position, emitter))?;
            dispositions.push(disposition.unwrap_or(Disposition::Consumed));
        }
        lease.close(&dispositions)?;
        Ok(dispositions)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let step = self.caller.step(|hooks, py| hooks.drain(py, Target::of_frame(emitter, 0)))?;
        self.caller.finish(step, &mut [], emitter)?;
        // What a class printed is part of its result, so failing to write it is an error.
        self.caller.step(|_, py| {
            let stdout = py.import("sys").and_then(|sys| sys.getattr("stdout")).ok();
            let flushed =
                stdout.filter(|stdout| !stdout.is_none()).map(|it| it.call_method0("flush"));
            flushed.transpose().map(drop).map_err(|cause| HookError("print", cause))
        })
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        let step = self.caller.step(|hooks, py| hooks.produce(py, Target::of_frame(emitter, 0)))?;
        self.caller.finish(step, &mut [], emitter)
    }
}
