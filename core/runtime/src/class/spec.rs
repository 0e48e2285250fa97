//! Reads what a class declares.

use pyml_catalogue::{ClassSpec, Convention, Role};
use pyml_media::{Error, error};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::{g2g_hooks, modelpipe, pyml_hooks};

pub(super) fn has_any(class: &Bound<PyType>, names: &[&str]) -> bool {
    names.iter().any(|name| class.hasattr(*name).unwrap_or(false))
}

/// The role that a `pyml` base gives a class.
pub(super) fn base_role(class: &Bound<PyType>) -> PyResult<Option<Role>> {
    let package = class.py().import("pyml")?;
    let bases = [
        ("Transform", Role::Transform),
        ("Sink", Role::Sink),
        ("Source", Role::Source),
        ("Aggregator", Role::Aggregator),
    ];
    for (base, role) in bases {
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

pub(super) fn read_spec(class: &Bound<PyType>) -> PyResult<Option<ClassSpec>> {
    let (convention, role, batch_hooks) = match base_role(class)? {
        Some(role) => (Convention::Pyml, role, &[pyml_hooks::BATCH_HOOK][..]),
        None if has_any(class, g2g_hooks::HOOKS) => {
            (Convention::G2g, g2g_hooks::role(class), g2g_hooks::BATCH_HOOKS)
        }
        None => return Ok(None),
    };
    let flag = |name| constant::<bool>(class, name, "True or False");
    let caps = |name| constant::<String>(class, name, "caps text");
    let doc = constant::<String>(class, "__doc__", "text").ok().flatten().unwrap_or_default();
    Ok(Some(ClassSpec {
        name: class.name()?.to_string(),
        doc: doc.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"),
        role,
        convention,
        input_caps: caps("INPUT_CAPS")?,
        output_caps: caps("OUTPUT_CAPS")?,
        reads_pixels: flag("READS_PIXELS")?.unwrap_or(true),
        writes_pixels: flag("WRITES_PIXELS")?.unwrap_or(role != Role::Sink),
        device_frames: flag("ACCEPTS_DEVICE_FRAMES")? == Some(true)
            || flag("DRAWS_ON_DEVICE_FRAMES")? == Some(true),
        batches: has_any(class, batch_hooks),
    }))
}
