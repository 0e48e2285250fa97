//! Waits for a pipeline without the GIL, and brings its failure and warnings to the program.

use std::time::Duration;

use pyml_companions::without_passwords;
use pyml_host::application::Pipeline;
use pyml_media::Error;
use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyRuntimeWarning, PyStopAsyncIteration, PyStopIteration};
use pyo3::prelude::*;

use crate::interpreter::{exception, gil};

/// How often a wait looks for Ctrl-C.
pub(super) const POLL: Duration = Duration::from_millis(50);

create_exception!(
    pyml,
    PipelineError,
    PyRuntimeError,
    "A pipeline could not be built or has failed, other than by an exception in a hook."
);

pub(super) fn refusal(text: &str) -> PyErr {
    PipelineError::new_err(without_passwords(text))
}

/// A hook's exception as itself, and any other failure as a `PipelineError`.
pub(super) fn to_exception(py: Python, failure: &Error) -> PyErr {
    match exception::original(py, failure) {
        // It would end the program's loop as if nothing had happened.
        Some(original)
            if original.is_instance_of::<PyStopIteration>(py)
                || original.is_instance_of::<PyStopAsyncIteration>(py) =>
        {
            let error = refusal(&failure.to_string());
            error.set_cause(py, Some(original));
            error
        }
        Some(original) => original,
        None => match failure.traceback() {
            Some(traceback) => refusal(&format!("{failure}\n{}", traceback.trim_end())),
            None => refusal(&failure.to_string()),
        },
    }
}

#[inline]
pub(super) fn warn(py: Python, warnings: Vec<Error>) -> PyResult<()> {
    warnings.iter().try_for_each(|warning| {
        let arguments =
            (without_passwords(&warning.to_string()), py.get_type::<PyRuntimeWarning>());
        py.import("warnings")?.call_method1("warn", arguments).map(drop)
    })
}

/// Gives the warnings so far. Once the pipeline is over, raises its failure.
pub(super) fn report(py: Python, pipeline: &Pipeline) -> PyResult<()> {
    let failure = pipeline.take_failure();
    let warned = warn(py, pipeline.take_warnings());
    failure.map_or(warned, |failure| Err(to_exception(py, &failure)))
}

/// Runs Python's signal handlers. If one raises, as on Ctrl-C, the pipeline is stopped first.
pub(super) fn check_signals(py: Python, pipeline: &Pipeline) -> PyResult<()> {
    py.check_signals().inspect_err(|_| {
        // The program is to get the first interruption, and not what it led to.
        let _ = stop(py, pipeline);
    })
}

/// Finishes the files and stops. Ctrl-C meanwhile gives up on the files, and on the wait.
pub(super) fn stop(py: Python, pipeline: &Pipeline) -> PyResult<()> {
    py.detach(|| pipeline.stop());
    while !gil::is_pipeline_thread() && !py.detach(|| pipeline.wait_for_end(POLL)) {
        py.check_signals().inspect_err(|_| py.detach(|| pipeline.abort()))?;
    }
    Ok(())
}

/// Calls `tick` now and then, until the pipeline is over.
pub(super) fn wait_for_end(
    py: Python,
    pipeline: &Pipeline,
    mut tick: impl FnMut() -> PyResult<()>,
) -> PyResult<()> {
    while !py.detach(|| pipeline.wait_for_end(POLL)) {
        check_signals(py, pipeline)?;
        tick().and_then(|()| report(py, pipeline)).inspect_err(|_| _ = stop(py, pipeline))?;
    }
    report(py, pipeline)
}
