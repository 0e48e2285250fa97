//! What a test gets to see, and a pipeline does not: the instance, and its exceptions themselves.

use std::sync::Mutex;

use pyml_media::{Error, ErrorKind};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::interpreter::gil;

#[derive(Default)]
pub(crate) struct TestObserver {
    instance: Mutex<Option<Py<PyAny>>>,
    /// Each with the error that the core made of it.
    raised: Mutex<Vec<(Error, PyErr)>>,
}

impl TestObserver {
    pub(crate) fn record_instance(&self, instance: &Bound<PyAny>) {
        let old = gil::lock(instance.py(), &self.instance).replace(instance.clone().unbind());
        drop(old);
    }

    pub(crate) fn record_exception(&self, py: Python, error: &Error, exception: &PyErr) {
        gil::lock(py, &self.raised).push((error.clone(), exception.clone_ref(py)));
    }

    pub(crate) fn instance(&self, py: Python) -> Option<Py<PyAny>> {
        gil::lock(py, &self.instance).as_ref().map(|instance| instance.clone_ref(py))
    }

    /// The exception behind an error of the core's.
    pub(crate) fn exception(&self, py: Python, error: &Error) -> PyErr {
        let raised = std::mem::take(&mut *gil::lock(py, &self.raised));
        let Some((_, exception)) = raised.into_iter().find(|(made, _)| made == error) else {
            return plain(error.clone());
        };
        // One about a hook's result has no traceback to tell which hook that was.
        if exception.traceback(py).is_none() {
            let _ = exception.value(py).call_method1("add_note", (error.to_string(),));
        }
        exception
    }
}

/// An error that no exception caused.
pub(crate) fn plain(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Load => PyTypeError::new_err(error.to_string()),
        ErrorKind::Property | ErrorKind::Caps => PyValueError::new_err(error.to_string()),
        ErrorKind::Io => PyOSError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
