//! Reads what a class declares.

use pyml_catalogue::{
    BATCH_HOOK, ClassReader, ClassSpec, Convention, G2gHook, OBJECTS_HOOK, PROCESS_HOOK,
    PYML_HOOKS, Role,
};
use pyml_media::{Error, error};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::hooks::unrun;
use crate::{g2g_hooks, modelpipe};

pub(super) fn has_any(class: &Bound<PyType>, names: &[&str]) -> bool {
    names.iter().any(|name| class.hasattr(*name).unwrap_or(false))
}

pub(super) fn has_g2g_hook(class: &Bound<PyType>) -> bool {
    has_any(class, &G2gHook::ALL.map(G2gHook::name))
}

/// The role that a `pyml` base gives a class.
pub(super) fn base_role(class: &Bound<PyType>) -> PyResult<Option<Role>> {
    let package = class.py().import("pyml")?;
    for (base, role) in Role::BASES {
        if class.is_subclass(&package.getattr(base)?)? {
            return Ok(Some(role));
        }
    }
    Ok(None)
}

pub(super) fn not_an_element(class: &Bound<PyType>, name: &str) -> Error {
    if let Some(error) = modelpipe::gst_python_error(class, name) {
        return error;
    }
    error!(
        Load,
        "{name} is not an element: derive it from pyml.Transform, Sink, Source or Aggregator, or give it a g2g_process hook"
    )
}

pub(super) fn constant<T>(class: &Bound<PyType>, name: &str, expected: &str) -> PyResult<Option<T>>
where
    T: for<'py> FromPyObjectOwned<'py>,
{
    let value = class.getattr_opt(name)?.filter(|value| !value.is_none());
    let extract = |value: Bound<PyAny>| {
        value
            .extract()
            .map_err(|_| PyTypeError::new_err(format!("{name} must be {expected}, not {value:?}")))
    };
    value.map(extract).transpose()
}

struct ImportedClass<'a, 'py>(&'a Bound<'py, PyType>);

impl ClassReader for ImportedClass<'_, '_> {
    type Error = PyErr;

    fn has(&self, attribute: &str) -> bool {
        has_any(self.0, &[attribute])
    }

    fn descends_from(&self, name: &str) -> bool {
        modelpipe::descends_from(self.0, name)
    }

    fn flag(&mut self, name: &str) -> PyResult<Option<bool>> {
        constant(self.0, name, "True or False")
    }

    fn caps(&mut self, name: &str) -> PyResult<Option<String>> {
        constant(self.0, name, "caps text")
    }
}

/// `None` if the class is not an element.
pub(super) fn read_spec(class: &Bound<PyType>) -> PyResult<Option<ClassSpec>> {
    let role = base_role(class)?;
    if role.is_none() && !has_g2g_hook(class) {
        return Ok(None);
    }
    let doc = constant::<String>(class, "__doc__", "text").ok().flatten().unwrap_or_default();
    ClassSpec::read(&class.name()?.to_string(), &doc, role, &mut ImportedClass(class)).map(Some)
}

/// Refuses a hook that a call would not run.
pub(super) fn check_hooks(class: &Bound<PyType>, spec: &ClassSpec) -> Result<(), Error> {
    const GENERATOR: u32 = 0x20 | 0x200;
    const ASYNC: u32 = 0x80 | 0x200;
    if spec.takes_objects && has_any(class, &[PROCESS_HOOK, BATCH_HOOK]) {
        return Err(error!(
            Load,
            "{} has {OBJECTS_HOOK}, which is called in place of {PROCESS_HOOK} and {BATCH_HOOK}; define only one of them",
            spec.name
        ));
    }
    let mut g2g = G2gHook::ALL.map(G2gHook::name).to_vec();
    g2g.extend([g2g_hooks::EOS_HOOK, modelpipe::STOP_HOOK]);
    let (plain, may_yield) = match spec.convention {
        Convention::G2g => (g2g, Vec::new()),
        _ => (vec!["start", "flush", "stop"], [&PYML_HOOKS[..], &["drain"]].concat()),
    };
    for hook in plain.iter().chain(&may_yield) {
        let flags = || class.getattr(*hook)?.getattr("__code__")?.getattr("co_flags")?.extract();
        let cause = match flags().unwrap_or(0_u32) {
            flags if flags & ASYNC != 0 && spec.convention == Convention::G2g => unrun::ASYNC,
            flags if flags & GENERATOR != 0 && plain.contains(hook) => unrun::GENERATOR,
            _ => continue,
        };
        return Err(error!(Load, "{}.{hook} {cause}", spec.name));
    }
    Ok(())
}
