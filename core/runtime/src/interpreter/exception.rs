//! Turns a Python exception into an error that says what was raised, and where.

use std::path::Path;

use pyml_media::{Error, ErrorKind};
use pyo3::exceptions::{PyRuntimeError, PySyntaxError};
use pyo3::prelude::*;

/// What was being done when an exception arrived.
pub(crate) struct ErrorBuilder<'a> {
    kind: ErrorKind,
    action: &'a str,
    file: Option<&'a Path>,
}

impl<'a> ErrorBuilder<'a> {
    pub(crate) fn new(kind: ErrorKind, action: &'a str) -> Self {
        Self { kind, action, file: None }
    }

    /// Prefers a line of the user's `file` to one of a library that it called.
    pub(crate) fn in_file(self, file: Option<&'a Path>) -> Self {
        Self { file, ..self }
    }

    pub(crate) fn error(&self, py: Python, exception: &PyErr) -> Error {
        let mut message = format!("{} failed: {exception}", self.action);
        if let Ok(Some((file, line))) = self.location(py, exception) {
            message += &format!(" ({file}, line {line})");
        }
        let error = Error::new(self.kind, message);
        match report(py, exception) {
            Ok(Some(traceback)) => error.with_traceback(traceback),
            _ => error,
        }
    }

    fn location(&self, py: Python, exception: &PyErr) -> PyResult<Option<(String, u32)>> {
        let value = exception.value(py);
        if exception.is_instance_of::<PySyntaxError>(py)
            && let (Ok(file), Ok(line)) =
                (value.getattr("filename")?.extract(), value.getattr("lineno")?.extract())
        {
            return Ok(Some((file, line)));
        }
        let mut locations = Vec::new();
        for step in py
            .import("traceback")?
            .call_method1("walk_tb", (exception.traceback(py),))?
            .try_iter()?
        {
            let (frame, line): (Bound<PyAny>, u32) = step?.extract()?;
            let file: String = frame.getattr("f_code")?.getattr("co_filename")?.extract()?;
            if !file.starts_with("<frozen") {
                locations.push((file, line));
            }
        }
        let own = locations.iter().rfind(|(file, _)| Some(Path::new(file)) == self.file);
        Ok(own.or(locations.last()).cloned())
    }
}

fn report(py: Python, exception: &PyErr) -> PyResult<Option<String>> {
    let Some(traceback) = exception.traceback(py) else { return Ok(None) };
    let arguments = (exception.get_type(py), exception.value(py), traceback);
    let parts = py.import("traceback")?.call_method1("format_exception", arguments)?;
    let mut text = String::new();
    for part in parts.try_iter()? {
        let part = part?.str()?;
        let part = part.to_string_lossy();
        if !part.trim_start().starts_with("File \"<frozen importlib") {
            text += &part;
        }
    }
    Ok(Some(text))
}

/// An error of the core's, as a Python exception.
pub(crate) fn raise(cause: Error) -> PyErr {
    PyRuntimeError::new_err(cause.to_string())
}
