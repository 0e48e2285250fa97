//! `pyml.Pipeline`: Python's side of [`pyml_host::application`].

mod bindings;
mod exit;
mod notebook;
mod pipeline;
mod running;

use pyo3::prelude::*;

pub(crate) fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<pipeline::Pipeline>()?;
    module.add("PipelineError", module.py().get_type::<running::PipelineError>())?;
    module.add_function(wrap_pyfunction!(notebook::png_of, module)?)
}
