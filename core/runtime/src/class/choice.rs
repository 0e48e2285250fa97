//! Finds the element class in a module.

use pyml_catalogue::PYML_HOOKS;
use pyml_media::{Result, error};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use super::is_element;
use super::spec::{has_any, has_g2g_hook};

/// A class, and the name that a module has it under.
type Member<'py> = (String, Bound<'py, PyType>);

pub(super) fn choose<'py>(
    module: &Bound<'py, PyAny>,
    module_name: &str,
    name: Option<&str>,
) -> Result<Bound<'py, PyType>> {
    if let Some(class) = name.and_then(|name| module.getattr(name).ok()?.cast_into().ok()) {
        return Ok(class);
    }
    let members =
        module.getattr("__dict__").ok().and_then(|members| members.cast_into::<PyDict>().ok());
    let mut classes: Vec<Member> = Vec::new();
    for (key, value) in members.iter().flat_map(|members| members.iter()) {
        if let Ok(class) = value.cast_into::<PyType>()
            && is_element(&class)
            && !class.module().is_ok_and(|home| home == "pyml._element")
            && !classes.iter().any(|(_, known)| known.is(&class))
        {
            classes.push((key.to_string(), class));
        }
    }
    // Imported, private and hookless classes count only if there is no other.
    let own_name = module.getattr("__name__").ok();
    let tests: [&dyn Fn(&Member) -> bool; 3] = [
        &|(_, class)| class.module().is_ok_and(|home| home.as_any().eq(&own_name).unwrap_or(false)),
        &|(key, _)| !key.starts_with('_'),
        &|(_, class)| has_g2g_hook(class) || has_any(class, &PYML_HOOKS),
    ];
    for test in tests {
        if classes.iter().any(test) {
            classes.retain(test);
        }
    }

    let names = classes.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", ");
    match (name, &classes[..]) {
        (None, [(_, only)]) => Ok(only.clone()),
        (Some(name), []) => Err(error!(Load, "{module_name} has no class {name}")),
        (Some(name), _) => Err(error!(Load, "{module_name} has no class {name}; it has {names}")),
        (None, []) => Err(error!(
            Load,
            "{module_name} has no element class: derive one from pyml.Transform, or give it a g2g_process hook"
        )),
        (None, _) => Err(error!(
            Load,
            "{module_name} has several element classes; set \"class\" to one of {names}"
        )),
    }
}
