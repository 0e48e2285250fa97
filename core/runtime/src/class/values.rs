//! A program's property values for the core, and the core's messages for a program.

use pyml_catalogue::Value;
use pyml_host::runtime::Field;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::pyml_hooks::message;

pub(crate) fn properties(given: Option<&Bound<PyDict>>) -> PyResult<Vec<(String, Value)>> {
    let property = |(name, given): (Bound<PyAny>, _)| {
        Ok((name.extract()?, value(&format!("property {name:?}"), given)?))
    };
    given.into_iter().flatten().map(property).collect()
}

/// `what` begins the message for a value of the wrong type.
pub(crate) fn value(what: &str, mut value: Bound<PyAny>) -> PyResult<Value> {
    let py = value.py();
    if value.is_instance(&py.import("enum")?.getattr("Enum")?)? {
        value = value.getattr("name")?;
    } else if value.hasattr("__fspath__")? {
        value = value.call_method0("__fspath__")?;
    } else if matches!(message::field(&value, 0), Ok(Field::List(_) | Field::Map(_))) {
        value = py.import("pyml._element")?.call_method1("to_json", (value,))?;
    }
    match message::field(&value, 0) {
        _ if value.is_instance_of::<PyString>() => Ok(Value::Str(value.extract()?)),
        Ok(Field::Value(value)) => Ok(value),
        Ok(Field::Unsigned(number)) => Ok(Value::Str(number.to_string())),
        _ => Err(PyTypeError::new_err(format!(
            "{what} can be a bool, a number, text, a list, a dict or a member of an Enum, not {value:?}"
        ))),
    }
}

pub(crate) fn fields(py: Python<'_>, fields: Vec<(String, Field)>) -> PyResult<Bound<'_, PyAny>> {
    let dict = PyDict::new(py);
    for (name, value) in fields {
        dict.set_item(name, field(py, value)?)?;
    }
    Ok(dict.into_any())
}

fn field(py: Python<'_>, value: Field) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Field::Value(value) => super::attributes::to_object(py, &value),
        Field::Unsigned(number) => number.into_bound_py_any(py),
        Field::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
        Field::List(items) => {
            let items = items.into_iter().map(|item| field(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Field::Map(map) => fields(py, map),
    }
}
