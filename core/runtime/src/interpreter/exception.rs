//! Turns a Python exception into an error that says what was raised, and where.

use std::path::Path;

use pyml_media::{Error, ErrorKind};
use pyo3::exceptions::{PyRuntimeError, PySyntaxError};
use pyo3::prelude::*;

/// The error for an exception during `action`. It names a line of the user's `file`, if it can,
/// rather than one of a library that it called.
pub(crate) fn to_error(
    py: Python,
    kind: ErrorKind,
    action: &str,
    file: Option<&Path>,
    exception: &PyErr,
) -> Error {
    let mut message = format!("{action} failed: {exception}");
    if let Ok(Some((file, line))) = location(py, exception, file) {
        message += &format!(" ({file}, line {line})");
    }
    if exception.get_type(py).name().is_ok_and(|name| name == "BdbQuit") {
        message += "; the debugger was quit, or had no input. A worker process has none, so \
            breakpoint() needs executor=inline or thread, and a terminal";
    }
    let error = Error::new(kind, message);
    match report(py, exception) {
        Ok(Some(traceback)) => error.with_traceback(traceback),
        _ => error,
    }
}

fn location(py: Python, exception: &PyErr, own: Option<&Path>) -> PyResult<Option<(String, u32)>> {
    let value = exception.value(py);
    if exception.is_instance_of::<PySyntaxError>(py)
        && let (Ok(file), Ok(line)) =
            (value.getattr("filename")?.extract(), value.getattr("lineno")?.extract())
    {
        return Ok(Some((file, line)));
    }
    let mut locations = Vec::new();
    let steps = py.import("traceback")?.call_method1("walk_tb", (exception.traceback(py),))?;
    for step in steps.try_iter()? {
        let (frame, line): (Bound<PyAny>, u32) = step?.extract()?;
        let file: String = frame.getattr("f_code")?.getattr("co_filename")?.extract()?;
        if !file.starts_with("<frozen") {
            locations.push((file, line));
        }
    }
    let own = locations.iter().rfind(|(file, _)| Some(Path::new(file)) == own);
    Ok(own.or(locations.last()).cloned())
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
