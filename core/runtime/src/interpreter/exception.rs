//! Turns a Python exception into an error that says what was raised, and where.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pyml_media::{Error, ErrorKind, Exception};
use pyo3::exceptions::{PyRuntimeError, PySyntaxError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// How many `pyml.Pipeline`s there are. Otherwise no error keeps its exception, which holds a frame.
pub(crate) static CATCHERS: AtomicUsize = AtomicUsize::new(0);
/// Whether this is a worker's process, whose pipeline may be one.
pub(crate) static IS_WORKER: AtomicBool = AtomicBool::new(false);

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
        Ok(Some(traceback)) if kind == ErrorKind::Hook => {
            error.with_traceback(traceback).with_exception(keep(py, exception))
        }
        Ok(Some(traceback)) => error.with_traceback(traceback),
        _ => error,
    }
}

fn keep(py: Python, exception: &PyErr) -> Exception {
    let pickle = || py.import("pickle")?.call_method1("dumps", (exception.value(py),))?.extract();
    let is_wanted = CATCHERS.load(Ordering::Relaxed) > 0;
    Exception {
        object: is_wanted.then(|| Arc::new(exception.clone_ref(py)) as _),
        pickled: IS_WORKER.load(Ordering::Relaxed).then(pickle).and_then(PyResult::ok),
    }
}

/// The exception of a hook that is behind `error`, if it was kept and can be made again.
pub(crate) fn original(py: Python, error: &Error) -> Option<PyErr> {
    let Exception { object, pickled } = error.exception();
    if let Some(exception) = object.as_ref().and_then(|object| object.downcast_ref::<PyErr>()) {
        return Some(exception.clone_ref(py));
    }
    let pickled = PyBytes::new(py, pickled.as_ref()?);
    let exception = py.import("pickle").ok()?.call_method1("loads", (pickled,)).ok()?;
    let note = format!("In a worker process:\n{}", error.traceback()?.trim_end());
    exception.call_method1("add_note", (note,)).ok().map(|_| PyErr::from_value(exception))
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
