//! Imports the module that an element names.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pyml_host::runtime::ImportSpec;
use pyml_media::{ErrorKind, Result, error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::exception::to_error;
use super::gil;
use crate::modelpipe::in_g2g_mode;

/// The file, if `module` looks like a path.
pub(crate) fn file_named(module: &str) -> Option<PathBuf> {
    let is_path = module.contains('/') || module.to_ascii_lowercase().ends_with(".py");
    is_path.then(|| std::path::absolute(module).unwrap_or_else(|_| module.into()))
}

/// Runs the file of `old` again, as a new module. It takes the old one's place if `accept` succeeds.
pub(crate) fn reload<'py, T>(
    old: &Bound<'py, PyAny>,
    accept: impl FnOnce(Bound<'py, PyAny>) -> Result<T>,
) -> Result<T> {
    let py = old.py();
    let file = old.getattr("__file__").and_then(|file| file.extract::<PathBuf>()).ok();
    let register =
        |module: &Bound<PyAny>| super::modules(py)?.set_item(old.getattr("__name__")?, module);
    let run = || {
        let spec = old.getattr("__spec__")?;
        // Compiled code is dated to the second, so it could pass for the edit's, here and in a worker.
        if let Some(cached) = spec.getattr("cached")?.extract::<Option<PathBuf>>()? {
            let _ = std::fs::remove_file(cached);
        }
        let new = py.import("importlib.util")?.call_method1("module_from_spec", (&spec,))?;
        register(&new)?;
        spec.getattr("loader")?.call_method1("exec_module", (&new,))?;
        Ok(new)
    };
    let new = in_g2g_mode(py, run).map_err(|cause| {
        to_error(py, ErrorKind::Load, "importing the edit", file.as_deref(), &cause)
    });
    new.and_then(accept).inspect_err(|_| _ = register(old))
}

/// A module's name and its text, if that is Python's.
pub(crate) fn source(module: &Bound<PyAny>, file: &Path) -> Option<(String, Vec<u8>)> {
    file.extension().filter(|extension| extension.eq_ignore_ascii_case("py"))?;
    Some((module.getattr("__name__").ok()?.extract().ok()?, std::fs::read(file).ok()?))
}

/// Imports the module of an import spec from its text if its file has changed, so that a new
/// worker runs the same class as the others, and not an edit that was refused.
pub(crate) fn pin(py: Python, import_spec: &ImportSpec) -> PyResult<()> {
    let Some((file, (name, text))) = import_spec.file.as_ref().zip(import_spec.source.as_ref())
    else {
        return Ok(());
    };
    if std::fs::read(file).is_ok_and(|now| now == *text) {
        return Ok(());
    }
    let (util, builtins) = (py.import("importlib.util")?, py.import("builtins")?);
    let spec = util.call_method1("spec_from_file_location", (name, file.as_os_str()))?;
    let module = util.call_method1("module_from_spec", (spec,))?;
    super::modules(py)?.set_item(name, &module)?;
    let code =
        builtins.call_method1("compile", (PyBytes::new(py, text), file.as_os_str(), "exec"))?;
    in_g2g_mode(py, || builtins.call_method1("exec", (code, module.getattr("__dict__")?)).map(drop))
}

/// Imports a dotted name, or a file if `module` looks like a path.
pub(crate) fn import<'py>(
    py: Python<'py>,
    module: &str,
    folders: &[PathBuf],
) -> Result<Bound<'py, PyAny>> {
    let file = file_named(module);
    if let Some(file) = file.as_ref().filter(|file| !file.is_file()) {
        return Err(error!(Load, "there is no file {}", file.display()));
    }
    let top = module.split('.').next().unwrap_or(module);
    let holds_top = |folder: &&PathBuf| {
        folder.join(top).with_extension("py").is_file() || folder.join(top).is_dir()
    };
    let home = match &file {
        Some(file) => file.parent(),
        None => folders.iter().find(holds_top).map(PathBuf::as_path),
    };

    let imported = with_import_lock(py, || {
        extend_path(py, home, folders)?;
        in_g2g_mode(py, || match &file {
            Some(file) => import_file(py, file),
            None => py.import(module).map(Bound::into_any),
        })
    });
    let action = format!("importing {module}");
    let own_file =
        file.clone().or_else(|| Some(home?.join(module.replace('.', "/")).with_extension("py")));
    imported.map_err(|cause| {
        let error = to_error(py, ErrorKind::Load, &action, own_file.as_deref(), &cause);
        let missing = cause.value(py).getattr("name").and_then(|name| name.extract::<String>());
        if file.is_none() && cause.is_instance_of::<pyo3::exceptions::PyModuleNotFoundError>(py) && missing.is_ok_and(|name| name == top) {
            let python = py.import("sys").and_then(|sys| sys.getattr("executable")?.extract::<String>());
            let python = python.unwrap_or_default();
            return error!(Load, "{error}; install it for {python}, give the path of its .py file, or add its folder to PYML_PATH");
        }
        error
    })
}

/// Imports one at a time, since each changes `sys.path` and the environment, and
/// no element may get a module that is half run. An import may start another.
fn with_import_lock<T>(py: Python, work: impl FnOnce() -> T) -> T {
    static IMPORTING: Mutex<()> = Mutex::new(());
    thread_local!(static IS_IMPORTING: Cell<bool> = const { Cell::new(false) });
    let is_nested = IS_IMPORTING.replace(true);
    let _guard = (!is_nested).then(|| gil::lock(py, &IMPORTING));
    let outcome = work();
    IS_IMPORTING.set(is_nested);
    outcome
}

/// Puts the module's own folder ahead of installed packages but behind the
/// standard library, and the other folders last.
fn extend_path(py: Python, home: Option<&Path>, folders: &[PathBuf]) -> PyResult<()> {
    let path: Bound<PyList> = py.import("sys")?.getattr("path")?.cast_into()?;
    if let Some(home) = home.map(Path::as_os_str) {
        let is_site = |entry: Bound<PyAny>| entry.to_string().ends_with("-packages");
        let place = path.iter().position(is_site).unwrap_or(path.len());
        if !path.get_slice(0, place).contains(home)? {
            path.insert(place, home)?;
        }
    }
    for folder in folders.iter().map(|folder| folder.as_os_str()) {
        if !path.contains(folder)? {
            path.append(folder)?;
        }
    }
    py.import("importlib")?.call_method0("invalidate_caches").map(drop)
}

/// Imports a file under its own name, so that spawned processes find it too,
/// unless that name means another module.
fn import_file<'py>(py: Python<'py>, file: &Path) -> PyResult<Bound<'py, PyAny>> {
    let util = py.import("importlib.util")?;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().replace('.', "_");
    let origin = util
        .call_method1("find_spec", (&stem,))
        .and_then(|spec| spec.getattr("origin")?.extract::<PathBuf>());
    let real = file.canonicalize()?;
    if origin.is_ok_and(|origin| origin.canonicalize().is_ok_and(|origin| origin == real)) {
        return py.import(&stem).map(Bound::into_any);
    }

    let mut hasher = DefaultHasher::new();
    real.hash(&mut hasher);
    let name = format!("{stem}_{:x}", hasher.finish());
    let modules = super::modules(py)?;
    if let Some(module) = modules.get_item(&name)? {
        return Ok(module);
    }
    let loader = py
        .import("importlib.machinery")?
        .call_method1("SourceFileLoader", (&name, file.as_os_str()))?;
    let options = PyDict::new(py);
    options.set_item("loader", &loader)?;
    let spec =
        util.call_method("spec_from_file_location", (&name, file.as_os_str()), Some(&options))?;
    let module = util.call_method1("module_from_spec", (spec,))?;
    modules.set_item(&name, &module)?;
    if let Err(cause) = loader.call_method1("exec_module", (&module,)) {
        modules.del_item(&name)?;
        return Err(cause);
    }
    Ok(module)
}
