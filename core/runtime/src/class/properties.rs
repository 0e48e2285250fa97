//! Reads a class's properties.

use pyml_catalogue::{Kind, PropertySpec, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

use super::attributes::to_value;
use crate::modelpipe;

/// Every member of a class, its bases' first. An override keeps its place.
fn members<'py>(class: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyDict>> {
    let members = PyDict::new(class.py());
    for ancestor in class.mro().iter().rev() {
        members.call_method1("update", (ancestor.getattr("__dict__")?,))?;
    }
    Ok(members)
}

fn kind_of(type_: &Bound<PyType>, bounds: Option<&Bound<PyAny>>) -> PyResult<Option<Kind>> {
    let bound = |name| {
        bounds.map_or(Ok(None), |owner| {
            Ok::<_, PyErr>(Some(owner.getattr(name)?).filter(|v| !v.is_none()))
        })
    };
    let (min, max) = (bound("minimum")?, bound("maximum")?);
    Ok(Some(if type_.is_subclass(&type_.py().import("enum")?.getattr("Enum")?)? {
        let member = |member: PyResult<Bound<PyAny>>| {
            let member = member?;
            Ok((member.getattr("name")?.extract()?, member.getattr("value")?.extract().ok()))
        };
        Kind::enumeration(type_.try_iter()?.map(member).collect::<PyResult<_>>()?)
    } else if type_.is_subclass_of::<PyBool>()? {
        Kind::Bool
    } else if type_.is_subclass_of::<PyInt>()? {
        let whole = |limit: Bound<PyAny>| {
            limit.extract().or_else(|_| limit.extract::<f64>().map(|limit| limit as i64))
        };
        Kind::int(min.map(whole).transpose()?, max.map(whole).transpose()?)
    } else if type_.is_subclass_of::<PyFloat>()? {
        Kind::float(min.map(|v| v.extract()).transpose()?, max.map(|v| v.extract()).transpose()?)
    } else if type_.is_subclass_of::<PyString>()?
        || type_.is(type_.py().None().bind(type_.py()).get_type())
    {
        Kind::Str
    } else if type_.is_subclass_of::<PyList>()? || type_.is_subclass_of::<PyTuple>()? {
        Kind::List
    } else if type_.is_subclass_of::<PyDict>()? {
        Kind::Dict
    } else {
        return Ok(None);
    }))
}

/// The `pyml.Property` members of a class.
pub(crate) fn declared(class: &Bound<PyType>) -> PyResult<Vec<PropertySpec>> {
    let property_type = class.py().import("pyml")?.getattr("Property")?;
    let mut found = Vec::new();
    for (name, member) in members(class)? {
        // A subclass may give an inherited property another default by plain assignment.
        let mut inherited = class
            .mro()
            .iter()
            .filter_map(|ancestor| ancestor.getattr("__dict__").ok()?.get_item(&name).ok());
        let Some(property) =
            inherited.find(|member| member.is_instance(&property_type).unwrap_or(false))
        else {
            continue;
        };
        let declared_default = property.getattr("default")?;
        let kind = kind_of(&declared_default.get_type(), Some(&property))?.ok_or_else(|| {
            PyTypeError::new_err(format!("the default of {name} must be a bool, int, float, str, list, dict or Enum member, not {declared_default:?}"))
        })?;
        let default = if member.is(&property) { declared_default } else { member };
        let mut spec = PropertySpec {
            attribute: name.extract()?,
            default: to_value(&default, &kind)?,
            kind,
            blurb: property.getattr("blurb")?.extract()?,
            writable: true,
        };
        spec.check(&spec.default)
            .map_err(|cause| PyValueError::new_err(format!("bad default: {cause}")))?;
        spec.writable = !property.getattr("readonly")?.is_truthy()?;
        found.push(spec);
    }
    Ok(found)
}

/// The properties of a `g2g_*` object: those that `g2g_properties` names, or
/// else its plain public attributes. Each has the type of its present value.
pub(crate) fn inferred(object: &Bound<PyAny>) -> PyResult<Vec<PropertySpec>> {
    let py = object.py();
    let members = members(&object.get_type())?;
    let mut names: Vec<String> = members.keys().extract()?;
    for name in object
        .getattr_opt("__dict__")?
        .map_or(Ok(Vec::new()), |own| own.cast::<PyDict>()?.keys().extract())?
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let listed = object.hasattr("g2g_properties")?;
    if listed {
        let listed = object.call_method0("g2g_properties")?.try_iter()?;
        let mut listed = listed
            .map(|name| Ok(name?.extract::<String>()?.replace('-', "_")))
            .collect::<PyResult<Vec<_>>>()?;
        listed
            .sort_by_key(|name| names.iter().position(|known| known == name).unwrap_or(usize::MAX));
        names = listed;
    } else {
        names.retain(|name| !name.starts_with('_') && name.chars().any(char::is_lowercase));
    }

    let mut found = Vec::new();
    for name in names {
        let value = object.getattr(&name).unwrap_or_else(|_| py.None().into_bound(py));
        let descriptor = members.get_item(&name)?;
        let detail = |attribute| descriptor.as_ref()?.getattr(attribute).ok();
        let type_ = detail(modelpipe::PROPERTY_TYPE)
            .and_then(|type_| type_.cast_into().ok())
            .unwrap_or_else(|| value.get_type());
        // An unlisted list is more likely the class's state, and a setter may parse text itself.
        let takes_json = listed && detail("__set__").is_none();
        let is_taken = |kind: &Kind| takes_json || !matches!(kind, Kind::List | Kind::Dict);
        let Some(kind) = kind_of(&type_, None)?.filter(is_taken).or(listed.then_some(Kind::Str))
        else {
            continue;
        };
        let getter = detail("fget")
            .or_else(|| detail(modelpipe::PROPERTY_GETTER))
            .filter(|getter| !getter.is_none());
        found.push(PropertySpec {
            attribute: name,
            default: to_value(&value, &kind).unwrap_or(Value::None),
            kind,
            blurb: getter
                .and_then(|getter| getter.getattr("__doc__").ok()?.extract().ok())
                .unwrap_or_default(),
            writable: !detail("fset").is_some_and(|setter| setter.is_none()),
        });
    }
    Ok(found)
}
