//! `detection.attributes` as a dict, and back.

use pyml_media::limits::{ATTRIBUTES, LABEL_BYTES, VECTOR_LEN};
use pyml_media::{Attribute, Attributes};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};

use super::arrays::{read_only, rows};
use crate::hooks::validate::{checked_label, within};

pub(super) fn to_dict<'py>(py: Python<'py>, all: &Attributes) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in all.iter() {
        let name = name.as_str();
        match value {
            Attribute::Text(text) => dict.set_item(name, text.as_str()),
            Attribute::Bool(flag) => dict.set_item(name, flag),
            Attribute::Int(number) => dict.set_item(name, number),
            Attribute::Float(number) => dict.set_item(name, number),
            Attribute::Vector(numbers) => {
                dict.set_item(name, read_only(py, numbers, [numbers.len()])?)
            }
        }?;
    }
    Ok(dict)
}

pub(super) fn from_mapping(given: &Bound<PyAny>) -> PyResult<Attributes> {
    let not_dict = |_| PyTypeError::new_err(format!("attributes are a dict, not {given:?}"));
    let mapping = given.cast::<PyMapping>().map_err(not_dict)?;
    within(ATTRIBUTES.check(mapping.len()?))?;
    let entry = |item: Bound<PyAny>| {
        let (name, value): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
        let name = name.extract::<&str>().map_err(|_| {
            PyTypeError::new_err(format!("an attribute's name must be a str, not {name:?}"))
        })?;
        Ok((checked_label(name)?, attribute(name, &value)?))
    };
    mapping.items()?.iter().map(entry).collect()
}

fn attribute(name: &str, value: &Bound<PyAny>) -> PyResult<Attribute> {
    let refuse = |why: &str| PyValueError::new_err(format!("attribute {name:?} {why}"));
    let not_finite = || refuse("must be finite, not NaN or infinity");
    if let Ok(text) = value.cast::<PyString>() {
        let text = text.to_str()?;
        if text.len() > LABEL_BYTES.most {
            return Err(refuse(&format!("is past the limit of {} KiB", LABEL_BYTES.most >> 10)));
        }
        return checked_label(text).map(Attribute::Text).map_err(|_| refuse("cannot hold a NUL"));
    }
    if value.is_instance_of::<PyBool>() {
        return value.extract().map(Attribute::Bool);
    }
    if value.is_instance_of::<PyInt>() {
        let too_large = |_| refuse("does not fit a signed 64-bit integer; make it text");
        return value.extract().map(Attribute::Int).map_err(too_large);
    }
    if value.is_instance_of::<PyFloat>() {
        let number: f64 = value.extract()?;
        return number.is_finite().then_some(Attribute::Float(number)).ok_or_else(not_finite);
    }
    let wrong_type = |_| {
        let kind = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        PyTypeError::new_err(format!(
            "attribute {name:?} must be text, a number, a bool or a 1-D array of numbers, and this \
             {kind} is none of them"
        ))
    };
    let is_list = value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>();
    if is_list {
        within(VECTOR_LEN.check(value.len()?))?;
        // numpy would read "7" as a number.
        value
            .try_iter()?
            .try_for_each(|item| item?.extract::<f64>().map(drop))
            .map_err(wrong_type)?;
    } else if value.getattr("ndim").map_err(wrong_type)?.eq(0)? {
        // One number of numpy's or torch's.
        let item = value.call_method0("item")?;
        return match item.hasattr("ndim")? {
            true => attribute(name, &value.call_method0("__float__")?),
            false => attribute(name, &item),
        };
    }
    let (shape, numbers) = rows(value, 1, VECTOR_LEN)?;
    within(VECTOR_LEN.check(numbers.len()))?;
    if shape.len() != 1 {
        return Err(refuse(&format!("must have one dimension, not the shape {shape:?}")));
    }
    let is_finite = numbers.iter().all(|number| number.is_finite());
    is_finite.then(|| Attribute::Vector(numbers.into())).ok_or_else(not_finite)
}
