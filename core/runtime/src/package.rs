//! The `pyml` and `g2g` modules. Their sources are built in, so they are there
//! in any interpreter, and always match this library.

use std::ffi::{CStr, CString};
use std::path::PathBuf;

use pyml_catalogue::{Description, installation};
use pyml_host::runtime::Class;
use pyo3::exceptions::{PyImportError, PyRuntimeError};
use pyo3::ffi::c_str;
use pyo3::prelude::*;

use crate::class::PyClass;
use crate::interpreter::exception::raise;
use crate::interpreter::modules;
use crate::{g2g_hooks, pyml_hooks};

const NATIVE: &str = "pyml._native";

/// In the order in which they import one another.
const SOURCES: [(&CStr, &str, &CStr); 7] = [
    (c"pyml._async", "pyml/_async.py", c_str!(include_str!("../../../python/pyml/_async.py"))),
    (
        c"pyml._imports",
        "pyml/_imports.py",
        c_str!(include_str!("../../../python/pyml/_imports.py")),
    ),
    (
        c"pyml._application",
        "pyml/_application.py",
        c_str!(include_str!("../../../python/pyml/_application.py")),
    ),
    (
        c"pyml._element",
        "pyml/_element.py",
        c_str!(include_str!("../../../python/pyml/_element.py")),
    ),
    (
        c"pyml._pipeline",
        "pyml/_pipeline.py",
        c_str!(include_str!("../../../python/pyml/_pipeline.py")),
    ),
    (c"pyml", "pyml/__init__.py", c_str!(include_str!("../../../python/pyml/__init__.py"))),
    (c"g2g", "g2g/__init__.py", c_str!(include_str!("../../../python/g2g/__init__.py"))),
];

#[pymodule(name = "_native", gil_used = false)]
fn populate(module: &Bound<PyModule>) -> PyResult<()> {
    pyml_hooks::populate(module)?;
    g2g_hooks::populate(module)?;
    crate::application::populate(module)?;
    module.add_class::<crate::memory::cuda::CudaPlane>()?;
    module.add_class::<crate::testing::Harness>()?;
    module.add_function(wrap_pyfunction!(crate::class::set_property, module)?)?;
    module.add_function(wrap_pyfunction!(crate::class::tasks::enter_hook_thread, module)?)?;
    module.add_function(wrap_pyfunction!(crate::worker::serve, module)?)?;
    module.add_function(wrap_pyfunction!(describe, module)?)
}

/// Imports a class, and returns what it declares as JSON. The catalogue calls
/// this in a process of its own.
#[pyfunction]
fn describe(py: Python, module: &str, class_name: &str, folders: Vec<PathBuf>) -> PyResult<String> {
    let description = PyClass::load(py, module, Some(class_name), &folders).and_then(|class| {
        Ok(Description { properties: class.properties()?, class: class.spec().clone() })
    });
    serde_json::to_string(&description.map_err(raise)?)
        .map_err(|cause| PyRuntimeError::new_err(cause.to_string()))
}

pub(crate) fn install(py: Python) -> PyResult<()> {
    let modules = modules(py)?;
    if let Some(imported) = modules.get_item(NATIVE)? {
        if imported.getattr("Frame")?.is(py.get_type::<pyml_hooks::Frame>()) {
            return Ok(());
        }
        return Err(PyImportError::new_err(format!(
            "the application imported {imported}, but its pipeline uses the pyml in {}; use one installation for both",
            installation::package().display()
        )));
    }

    let package = PyModule::new(py, "pyml")?;
    package.setattr("__path__", [installation::package().as_os_str()])?;
    modules.set_item("pyml", &package)?;
    let native = PyModule::new(py, NATIVE)?;
    populate(&native)?;
    package.setattr("_native", &native)?;
    modules.set_item(NATIVE, native)?;

    let site = installation::package().parent().unwrap_or(installation::package());
    for (name, file, source) in SOURCES {
        let file = CString::new(site.join(file).into_os_string().into_encoded_bytes())?;
        PyModule::from_code(py, source, &file, name)?;
    }
    // Processes that a class spawns import pyml from its files.
    let path = py.import("sys")?.getattr("path")?;
    let stand_ins = installation::stand_ins(installation::package());
    if stand_ins.is_dir() && !path.contains(stand_ins.as_os_str())? {
        path.call_method1("append", (stand_ins.as_os_str(),))?;
    }
    Ok(())
}
