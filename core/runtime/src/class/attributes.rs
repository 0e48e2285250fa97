//! Sets and reads the properties of an instance.

use std::sync::Arc;

use pyml_catalogue::{Kind, PropertySpec, Value};
use pyml_host::runtime::Attributes;
use pyml_media::{ErrorKind, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::context::ClassContext;
use crate::interpreter::gil;

pub(crate) struct PyAttributes {
    pub(crate) object: Option<Py<PyAny>>,
    pub(crate) context: Arc<ClassContext>,
}

impl PyAttributes {
    pub(crate) fn object<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.object.as_ref().expect("taken only on drop").bind(py)
    }

    fn with<T>(
        &self,
        verb: &str,
        property: &PropertySpec,
        work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
    ) -> Result<T> {
        gil::attach(|py| {
            work(self.object(py)).map_err(|cause| {
                let action =
                    format!("{verb} property \"{}\" of {}", property.name(), self.context.class);
                self.context.action_error(py, ErrorKind::Property, &action, &cause)
            })
        })
    }
}

impl Attributes for PyAttributes {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        self.with("reading", property, |object| {
            to_value(&object.getattr(&property.attribute)?, &property.kind)
        })
    }

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()> {
        self.with("setting", property, |object| {
            let value = match value {
                Value::Str(member) if matches!(property.kind, Kind::Enum(_)) => {
                    object.getattr(&property.attribute)?.get_type().get_item(member)?
                }
                _ => to_object(object.py(), value)?,
            };
            object.setattr(&property.attribute, value)
        })
    }
}

impl Drop for PyAttributes {
    /// Frees the instance, and the model in it, now rather than at the next call.
    fn drop(&mut self) {
        let _ = gil::attach(|_| Ok(self.object.take().map(drop)));
    }
}

pub(crate) fn to_object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Int(value) => value.into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::Str(value) => value.into_bound_py_any(py),
    }
}

pub(crate) fn to_value(object: &Bound<PyAny>, kind: &Kind) -> PyResult<Value> {
    Ok(match kind {
        _ if object.is_none() => Value::None,
        Kind::Bool => Value::Bool(object.is_truthy()?),
        Kind::Int { .. } => Value::Int(object.extract()?),
        Kind::Float { .. } => Value::Float(object.extract()?),
        Kind::Str => Value::Str(object.str()?.to_string()),
        Kind::Enum(_) => Value::Str(object.getattr("name")?.extract()?),
    })
}
