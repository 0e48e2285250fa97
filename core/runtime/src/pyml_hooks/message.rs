//! Carries `self.post` to the pipeline's bus.

use pyml_catalogue::Value;
use pyml_host::runtime::{Field, Message, Poster};
use pyml_media::caps;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyMapping, PySequence, PySet, PyString,
};

/// How deep lists and dicts may nest in a message.
const MAX_DEPTH: usize = 32;

#[pyclass(frozen, module = "pyml._native")]
pub(crate) struct Post(pub(crate) Poster);

#[pymethods]
impl Post {
    fn __call__(&self, py: Python, name: &Bound<PyAny>, fields: &Bound<PyDict>) -> PyResult<()> {
        let message = Message { name: checked_name(name)?, fields: map(fields.as_mapping(), 0)? };
        // A synchronous bus handler may wait for a thread that needs the GIL.
        py.detach(|| (self.0)(message));
        Ok(())
    }
}

fn checked_name(name: &Bound<PyAny>) -> PyResult<String> {
    name.extract().ok().filter(|name: &String| caps::is_name(name)).ok_or_else(|| {
        PyValueError::new_err(format!(
            "the name of a message is a letter and then letters, digits or /-_.:+, not {name:?}"
        ))
    })
}

fn text(value: &Bound<PyAny>) -> PyResult<String> {
    let text: String = value.extract()?;
    if text.contains('\0') {
        return Err(PyValueError::new_err("text in a message cannot hold a NUL; send it as bytes"));
    }
    Ok(text)
}

/// A key that is no text becomes the text that JSON would make of it.
fn key(given: &Bound<PyAny>) -> PyResult<String> {
    Ok(match field(given, 0) {
        _ if given.is_instance_of::<PyString>() => text(given)?,
        Ok(Field::Value(Value::None)) => "null".into(),
        Ok(Field::Value(Value::Float(number))) => format!("{number:?}"),
        Ok(Field::Value(value)) => value.to_string(),
        Ok(Field::Unsigned(number)) => number.to_string(),
        _ => {
            return Err(PyTypeError::new_err(format!(
                "a key in a message is text or a number, not {given:?}"
            )));
        }
    })
}

fn map(fields: &Bound<PyMapping>, depth: usize) -> PyResult<Vec<(String, Field)>> {
    let entry =
        |item: Bound<PyAny>| Ok((key(&item.get_item(0)?)?, field(&item.get_item(1)?, depth)?));
    fields.items()?.iter().map(entry).collect()
}

fn integer(value: &Bound<PyAny>) -> PyResult<Field> {
    let signed = value.extract().map(|number| Field::Value(Value::Int(number)));
    signed.or_else(|_| value.extract().map(Field::Unsigned)).map_err(|_| {
        PyValueError::new_err(format!("{value} has more than 64 bits; send it as text"))
    })
}

pub(crate) fn field(value: &Bound<PyAny>, depth: usize) -> PyResult<Field> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err(format!(
            "a message nests at most {MAX_DEPTH} levels deep"
        )));
    }
    Ok(if value.is_none() {
        Field::Value(Value::None)
    } else if value.is_instance_of::<PyBool>() {
        Field::Value(Value::Bool(value.extract()?))
    } else if value.is_instance_of::<PyInt>() {
        integer(value)?
    } else if value.is_instance_of::<PyFloat>() {
        Field::Value(Value::Float(value.extract()?))
    } else if value.is_instance_of::<PyString>() {
        Field::Value(Value::Str(text(value)?))
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Field::Bytes(bytes.as_bytes().to_vec())
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        Field::Bytes(bytes.to_vec())
    } else if let Ok(fields) = value.cast::<PyMapping>() {
        Field::Map(map(fields, depth + 1)?)
    } else if value.cast::<PySequence>().is_ok() || value.is_instance_of::<PySet>() {
        Field::List(
            value.try_iter()?.map(|item| field(&item?, depth + 1)).collect::<PyResult<_>>()?,
        )
    } else if value.hasattr("tolist")? {
        field(&value.call_method0("tolist")?, depth + 1)?
    } else {
        return Err(PyTypeError::new_err(format!(
            "a message holds numbers, text, bytes, and lists and dicts of those, not {}",
            value.get_type().name()?
        )));
    })
}
