//! An instance that a program has bound, and may share among its pipelines.
//!
//! Its `start` runs at its first use, and its `stop` after the last pipeline that has it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pyml_catalogue::PropertySpec;
use pyml_host::runtime::{Attributes, Disposition, Emitter, Instance, Lifecycle, Tasks};
use pyml_media::{Frame, Result};
use pyo3::prelude::*;

use super::call_lock::{CallLock, User};
use super::instance::PyInstance;
use super::tasks::Callee;
use crate::interpreter::gil;

static OBJECTS: Mutex<Vec<Weak<SharedObject>>> = Mutex::new(Vec::new());

struct SharedObject {
    object: Py<PyAny>,
    lock: Arc<CallLock>,
    /// How many elements have it, in pipelines that have not ended.
    shares: AtomicUsize,
    /// What has run its `start`, and is to run its `stop`. Locked only without the GIL.
    started: Mutex<Option<PyInstance>>,
}

/// One element's hold on the object.
pub(super) struct Share {
    shared: Arc<SharedObject>,
    has_ended: AtomicBool,
}

impl Share {
    pub(super) fn new(object: &Bound<PyAny>) -> Self {
        let mut objects = OBJECTS.lock();
        objects.retain(|other| other.strong_count() > 0);
        let others = Vec::from_iter(objects.iter().filter_map(Weak::upgrade));
        let shared = others.iter().find(|other| other.object.is(object)).cloned();
        let shared = shared.unwrap_or_else(|| {
            let (lock, shares, started) = Default::default();
            let new =
                Arc::new(SharedObject { object: object.clone().unbind(), lock, shares, started });
            objects.push(Arc::downgrade(&new));
            new
        });
        // To free another object may run any Python code.
        drop((objects, others));
        shared.shares.fetch_add(1, Ordering::SeqCst);
        Self { shared, has_ended: AtomicBool::new(false) }
    }

    pub(super) fn object<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.shared.object.bind(py).clone()
    }

    pub(super) fn instantiate(&self, mut callee: Callee) -> Result<Box<dyn Instance>> {
        let lock = self.shared.lock.clone();
        let post = std::mem::replace(&mut callee.setup.post, lock.clone().poster());
        callee.user = Some(Arc::new(User { lock, post }));
        let make = || {
            gil::attach(|py| {
                PyInstance::new(self.object(py), &callee, None)
                    .map_err(|cause| callee.context.hook_error(py, "__init__", &cause))
            })
        };
        Ok(Box::new(SharedInstance {
            own: make()?,
            starter: Some(make()?),
            shared: self.shared.clone(),
        }))
    }

    /// Call it without the GIL.
    pub(super) fn end(&self) -> Result<()> {
        if self.has_ended.swap(true, Ordering::SeqCst)
            || self.shared.shares.fetch_sub(1, Ordering::SeqCst) > 1
        {
            return Ok(());
        }
        // A pipeline that has taken it meanwhile must find it either running or stopped.
        let mut started = self.shared.started.lock();
        let last = started.take_if(|_| self.shared.shares.load(Ordering::SeqCst) == 0);
        last.map_or(Ok(()), |mut instance| instance.notify(Lifecycle::Stop))
    }
}

/// For a pipeline that could not be built.
impl Drop for Share {
    fn drop(&mut self) {
        if !*self.has_ended.get_mut() {
            // The error that the program gets is why the pipeline was not built.
            gil::without(|| _ = self.end());
        }
    }
}

struct SharedInstance {
    own: PyInstance,
    /// Becomes the object's `started`, if this element is the first to use it.
    starter: Option<PyInstance>,
    shared: Arc<SharedObject>,
}

impl Instance for SharedInstance {
    fn tasks(&self) -> Option<Arc<dyn Tasks>> {
        self.own.tasks()
    }

    fn attributes(&self) -> Arc<dyn Attributes> {
        self.own.attributes()
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        self.own.properties()
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        match event {
            Lifecycle::Start => {
                let mut started = self.shared.started.lock();
                if let Some(mut starter) = self.starter.take().filter(|_| started.is_none()) {
                    starter.notify(event)?;
                    *started = Some(starter);
                }
                Ok(())
            }
            Lifecycle::Flush => self.own.notify(event),
            Lifecycle::Stop => Ok(()),
        }
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        self.own.process(frames, emitter)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        self.own.process_each(frames, emitter)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        self.own.drain(emitter)
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        self.own.produce(emitter)
    }
}
