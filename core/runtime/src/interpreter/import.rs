//! Imports the module that an element names.

use std::cell::Cell;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use pyml_media::{ErrorKind, Result, error};
use pyo3::exceptions::{PyImportError, PyModuleNotFoundError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::exception::to_error;
use super::gil;
use crate::modelpipe::{self, in_g2g_mode};

/// The file, if `module` looks like a path.
pub(crate) fn file_named(module: &str) -> Option<PathBuf> {
    let is_path = module.contains('/') || module.to_ascii_lowercase().ends_with(".py");
    is_path.then(|| absolute(Path::new(module)))
}

/// With no `..` in it, so that its folders are those of its package.
fn absolute(file: &Path) -> PathBuf {
    let path = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let climbs = path.components().any(|part| part == Component::ParentDir);
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    climbs.then(resolved).flatten().unwrap_or(path)
}

/// A class's module, and its `Project` of `pyml/_imports.py`.
pub(crate) struct Imported<'py> {
    pub(crate) module: Bound<'py, PyAny>,
    pub(crate) project: Bound<'py, PyAny>,
}

/// `pyml._imports`.
pub(crate) fn imports(py: Python) -> PyResult<Bound<PyModule>> {
    py.import("pyml._imports")
}

/// Runs an import with the project's own modules in place.
fn in_project<'py>(
    project: Bound<'py, PyAny>,
    import: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Imported<'py>> {
    let py = project.py();
    let end_import = project.call_method0("begin_import")?;
    let module = in_g2g_mode(py, import).and_then(|module| {
        modelpipe::release_root_logger(py)?;
        project.call_method1("record", (&module,)).map(|_| module)
    });
    end_import.call0()?;
    Ok(Imported { module: module?, project })
}

/// Runs the file of `old` again, as a new module. It takes the old one's place if `accept` succeeds.
pub(crate) fn reload<'py, T>(
    old: &Imported<'py>,
    accept: impl FnOnce(Imported<'py>) -> Result<T>,
) -> Result<T> {
    let Imported { module: old, project } = old;
    let py = old.py();
    let file = old.getattr("__file__").and_then(|file| file.extract::<PathBuf>()).ok();
    let register = |module: &Bound<'py, PyAny>| {
        super::modules(py)?.set_item(old.getattr("__name__")?, module).map(|()| module.clone())
    };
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
    let in_copy = |import: &dyn Fn() -> PyResult<Bound<'py, PyAny>>| {
        with_import_lock(py, || in_project(project.call_method0("edited")?, import))
    };
    let new = in_copy(&run).map_err(|cause| {
        to_error(py, ErrorKind::Load, "importing the edit", file.as_deref(), &cause)
    });
    new.and_then(accept).inspect_err(|_| {
        let _ = in_copy(&|| register(old));
        super::collect_garbage(py);
    })
}

/// Imports a dotted name, or a file if `module` looks like a path.
pub(crate) fn import<'py>(
    py: Python<'py>,
    module: &str,
    folders: &[PathBuf],
) -> Result<Imported<'py>> {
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
        let path = file.as_ref().map(|file| file.as_os_str());
        let package_of = |path| imports(py)?.call_method1("package_of", (path,))?.extract();
        let package: Option<(PathBuf, String)> = path.map_or(Ok(None), package_of)?;
        let (root, name) = package.unzip();
        let name = name.or_else(|| file.is_none().then(|| module.into()));
        let homes: Vec<_> = root.as_deref().into_iter().chain(home).map(Path::as_os_str).collect();
        extend_path(py, &homes, folders)?;
        let project = imports(py)?.call_method1("Project", (&homes, &name, path))?;
        in_project(project, || match (&file, &name) {
            (Some(file), Some(name)) => import_from_package(py, file, name),
            (Some(file), None) => import_file(py, file),
            (None, _) => py.import(module).map(Bound::into_any),
        })
    });
    let action = format!("importing {module}");
    let own_file =
        file.clone().or_else(|| Some(home?.join(module.replace('.', "/")).with_extension("py")));
    imported.map_err(|cause| {
        let error = to_error(py, ErrorKind::Load, &action, own_file.as_deref(), &cause);
        let missing = cause.value(py).getattr("name").and_then(|name| name.extract::<String>());
        if file.is_none() && cause.is_instance_of::<PyModuleNotFoundError>(py) && missing.is_ok_and(|name| name == top) {
            let python = py.import("sys").and_then(|sys| sys.getattr("executable")?.extract::<String>());
            let python = python.unwrap_or_default();
            return error!(Load, "{error}; install it for {python}, give the path of its .py file, or add its folder to PYML_PATH");
        }
        error
    })
}

/// Imports one at a time, since each changes `sys.path` and the environment, and
/// no element may get a module that is half run. An import may start another.
pub(crate) fn with_import_lock<T>(py: Python, work: impl FnOnce() -> T) -> T {
    static IMPORTING: Mutex<()> = Mutex::new(());
    thread_local!(static IS_IMPORTING: Cell<bool> = const { Cell::new(false) });
    let is_nested = IS_IMPORTING.replace(true);
    let _guard = (!is_nested).then(|| gil::lock(py, &IMPORTING));
    let outcome = work();
    IS_IMPORTING.set(is_nested);
    outcome
}

/// Puts the module's own folders ahead of installed packages but behind the
/// standard library, and the other folders last.
fn extend_path(py: Python, homes: &[&OsStr], folders: &[PathBuf]) -> PyResult<()> {
    let path: Bound<PyList> = py.import("sys")?.getattr("path")?.cast_into()?;
    for home in homes {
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

/// Whether importing `name` would load `file`.
fn is_found_as(py: Python, name: &str, file: &Path) -> PyResult<bool> {
    let origin = py
        .import("importlib.util")?
        .call_method1("find_spec", (name,))
        .and_then(|spec| spec.getattr("origin")?.extract::<PathBuf>());
    let real = file.canonicalize()?;
    Ok(origin.is_ok_and(|origin| origin.canonicalize().is_ok_and(|origin| origin == real)))
}

fn import_from_package<'py>(
    py: Python<'py>,
    file: &Path,
    name: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let top = name.split('.').next().unwrap_or(name);
    // An error in the package's own code comes out here.
    let package = py.import(top)?;
    if let Some((parent, _)) = name.rsplit_once('.').filter(|_| is_inside(&package, file)) {
        py.import(parent)?;
    }
    if !is_found_as(py, name, file)? {
        return Err(PyImportError::new_err(format!(
            "it is in the package {top}, but that name means {package}; rename the folder"
        )));
    }
    py.import(name).map(Bound::into_any)
}

fn is_inside(package: &Bound<PyModule>, file: &Path) -> bool {
    let folders = package.getattr("__path__").and_then(|path| path.try_iter());
    let mut folders = folders.into_iter().flatten().flat_map(|folder| folder?.extract::<PathBuf>());
    folders.any(|folder| file.starts_with(folder))
}

/// Imports a file under its own name, so that spawned processes find it too,
/// unless that name means another module.
fn import_file<'py>(py: Python<'py>, file: &Path) -> PyResult<Bound<'py, PyAny>> {
    let util = py.import("importlib.util")?;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().replace('.', "_");
    if is_found_as(py, &stem, file)? {
        return py.import(&stem).map(Bound::into_any);
    }

    let mut hasher = DefaultHasher::new();
    file.canonicalize()?.hash(&mut hasher);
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
