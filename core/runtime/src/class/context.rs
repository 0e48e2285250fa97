//! Turns exceptions from a class's code into errors that name the class.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pyml_catalogue::PropertySpec;
use pyml_media::{Error, ErrorKind, Result};
use pyo3::prelude::*;

use super::observer::TestObserver;
use crate::interpreter::exception::to_error;
use crate::interpreter::{collect_garbage, gil};

/// Names a class's code in errors.
pub(crate) struct ClassContext {
    pub(crate) class: String,
    pub(super) file: Option<PathBuf>,
    /// Present under `pyml.testing`.
    pub(super) observer: Option<Arc<TestObserver>>,
    /// Whether any of its hooks is.
    pub(super) is_async: bool,
    /// Whether the class is one of several editions, whose module is then freed with it.
    pub(super) is_reloaded: AtomicBool,
}

impl Drop for ClassContext {
    /// The class and its instances have gone by now. A module's globals are always in a cycle.
    fn drop(&mut self) {
        if *self.is_reloaded.get_mut() {
            let _ = gil::attach(|py| {
                collect_garbage(py);
                Ok(())
            });
        }
    }
}

impl ClassContext {
    /// The error for an exception from the class's `member`.
    pub(crate) fn hook_error(&self, py: Python, member: &str, cause: &PyErr) -> Error {
        self.action_error(py, ErrorKind::Hook, &format!("{}.{member}", self.class), cause)
    }

    pub(crate) fn properties(
        &self,
        read: impl FnOnce(Python) -> PyResult<Vec<PropertySpec>>,
    ) -> Result<Vec<PropertySpec>> {
        let action = format!("reading the properties of {}", self.class);
        gil::attach(|py| {
            read(py).map_err(|cause| self.action_error(py, ErrorKind::Load, &action, &cause))
        })
    }

    pub(crate) fn action_error(
        &self,
        py: Python,
        kind: ErrorKind,
        action: &str,
        cause: &PyErr,
    ) -> Error {
        let error = to_error(py, kind, action, self.file.as_deref(), cause);
        self.observer.iter().for_each(|observer| observer.record_exception(py, &error, cause));
        error
    }
}
