//! An object that has `async` hooks. `pyml/_async.py` runs them on its event loop, and gives a
//! stand-in whose hooks are plain and wait.

use std::sync::Arc;

use pyml_catalogue::ClassSpec;
use pyml_host::runtime::{Control, Instance, OnBegin, Setup, Tasks};
use pyml_media::Result;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyType};

use super::call_lock::User;
use super::context::ClassContext;
use super::instance::PyInstance;
use crate::interpreter::gil;

fn module(py: Python) -> PyResult<Bound<PyModule>> {
    py.import("pyml._async")
}

/// The names of the class's hooks that are `async`.
pub(super) fn async_hooks(class: &Bound<PyType>) -> PyResult<Vec<String>> {
    module(class.py())?.call_method1("async_hooks", (class,))?.extract()
}

pub(super) fn is_cancellation(py: Python, exception: &PyErr) -> bool {
    let cancelled = module(py).and_then(|module| module.getattr("Cancelled"));
    cancelled.is_ok_and(|cancelled| exception.is_instance(py, &cancelled))
}

/// For the thread of an event loop.
#[pyfunction]
pub(crate) fn enter_hook_thread() {
    gil::mark_pipeline_thread();
}

/// What it takes to call an object, and to make another caller of it.
#[derive(Clone)]
pub(super) struct Callee {
    pub(super) spec: ClassSpec,
    pub(super) context: Arc<ClassContext>,
    pub(super) setup: Setup,
    /// Present for an object that other elements may call too.
    pub(super) user: Option<Arc<User>>,
}

pub(super) struct PyTasks {
    pub(super) stand_in: Py<PyAny>,
    callee: Callee,
}

impl PyTasks {
    pub(super) fn new(object: &Bound<PyAny>, callee: &Callee) -> PyResult<Self> {
        let stand_in = module(object.py())?.call_method1("StandIn", (object,))?.unbind();
        Ok(Self { stand_in, callee: callee.clone() })
    }

    /// Lets go of the object. Its event loop ends with its last stand-in.
    pub(super) fn close(&self, py: Python) {
        // It fails only if that loop has ended already.
        let _ = self.stand_in.call_method0(py, "_close");
    }
}

impl Tasks for PyTasks {
    fn control(&self, control: Control) {
        // It fails only once the event loop has ended, or Python is shutting down.
        let _ = gil::attach(|py| {
            let called = match control {
                Control::Cancel => self.stand_in.call_method1(py, "_cancel", (true,)),
                Control::Resume => self.stand_in.call_method1(py, "_cancel", (false,)),
                Control::Interrupt { shows_stack } => {
                    self.stand_in.call_method1(py, "_interrupt", (shows_stack,))
                }
            };
            Ok(called.is_ok())
        });
    }

    fn lane(&self, on_begin: OnBegin) -> Result<Box<dyn Instance>> {
        gil::attach(|py| {
            let make = || {
                let lane = PyInstance::new(
                    self.stand_in.bind(py).getattr("_object")?,
                    &self.callee,
                    None,
                )?;
                let on_begin = PyCFunction::new_closure(py, None, None, move |_, _| on_begin())?;
                let tasks = lane.tasks.as_ref().expect("it is of the same class");
                tasks.stand_in.setattr(py, "_on_begin", on_begin).map(|()| Box::new(lane) as _)
            };
            make().map_err(|cause| self.callee.context.hook_error(py, "__init__", &cause))
        })
    }
}
