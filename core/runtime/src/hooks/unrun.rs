//! Hooks whose body does not run when they are called.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

/// Each follows the name of a hook.
pub(crate) const ASYNC: &str = "is async, and nothing would await it; a hook is awaited only if it is \
    an async def of a class with a pyml base";
pub(crate) const GENERATOR: &str = "has a yield, so it is a generator whose body would never run; \
    make it a plain def. Set up in start, clean up in stop, and give outputs from process or \
    drain, or by meta.emit";

/// Checks a result that is otherwise ignored. A decorator hides what a hook is until it is called.
#[cold]
pub(crate) fn check(result: &Bound<PyAny>) -> PyResult<()> {
    let is_async = result.hasattr("cr_frame")? || result.hasattr("ag_frame")?;
    // `contextlib` keeps its generator in `gen`.
    let generator = result.getattr_opt("gen")?.unwrap_or_else(|| result.clone());
    let cause = match () {
        () if is_async || generator.hasattr("ag_frame")? => ASYNC,
        () if generator.hasattr("gi_frame")? => GENERATOR,
        () => return Ok(()),
    };
    Err(PyTypeError::new_err(format!("it {cause}")))
}
