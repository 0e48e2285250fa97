//! Sets and reads the properties of an instance.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_catalogue::{Kind, PropertySpec, Value};
use pyml_host::runtime::Attributes;
use pyml_media::{ErrorKind, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::context::ClassContext;
use crate::interpreter::{collect_garbage, gil};
use crate::memory::output_array::is_only_reference;

pub(crate) struct PyAttributes {
    /// Never locked while Python runs.
    state: Mutex<State>,
    context: Arc<ClassContext>,
}

enum State {
    Live(Py<PyAny>),
    /// The last value of each attribute, which outlasts the run and its object.
    Released(HashMap<String, Result<Value>>),
}

impl PyAttributes {
    pub(crate) fn new(object: Py<PyAny>, context: Arc<ClassContext>) -> Self {
        Self { state: Mutex::new(State::Live(object)), context }
    }

    /// `None` once it has been released.
    pub(crate) fn object<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        match &*self.state.lock() {
            State::Live(object) => Some(object.bind(py).clone()),
            State::Released(_) => None,
        }
    }

    /// Frees the object, and the model in it, and keeps the values of these properties.
    pub(crate) fn release(&self, py: Python, properties: &[PropertySpec]) {
        let values = properties.iter().map(|one| (one.attribute.clone(), self.get(one))).collect();
        let before = std::mem::replace(&mut *self.state.lock(), State::Released(values));
        if let State::Live(object) = before {
            let is_in_a_cycle = !is_only_reference(object.bind(py));
            drop(object);
            // A test holds the object itself.
            if is_in_a_cycle && self.context.observer.is_none() {
                collect_garbage(py);
            }
        }
    }

    fn with<T>(
        &self,
        verb: &str,
        property: &PropertySpec,
        work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
    ) -> Result<Option<T>> {
        gil::attach(|py| {
            self.object(py).as_ref().map(work).transpose().map_err(|cause| {
                let action =
                    format!("{verb} property \"{}\" of {}", property.name(), self.context.class);
                self.context.action_error(py, ErrorKind::Property, &action, &cause)
            })
        })
    }
}

impl Attributes for PyAttributes {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        let live = self.with("reading", property, |object| {
            to_value(&object.getattr(&property.attribute)?, &property.kind)
        })?;
        let last = || match &*self.state.lock() {
            State::Released(values) => values.get(&property.attribute).cloned(),
            State::Live(_) => None,
        };
        live.map(Ok).or_else(last).unwrap_or_else(|| Ok(property.default.clone()))
    }

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()> {
        self.with("setting", property, |object| assign(object, property, value)).map(drop)
    }
}

pub(super) fn assign(
    object: &Bound<PyAny>,
    property: &PropertySpec,
    value: &Value,
) -> PyResult<()> {
    let value = match (value, &property.kind) {
        (Value::Str(member), Kind::Enum(_)) => {
            object.getattr(&property.attribute)?.get_type().get_item(member)?
        }
        (Value::Str(json), Kind::List | Kind::Dict) => {
            object.py().import("json")?.call_method1("loads", (json,))?
        }
        _ => to_object(object.py(), value)?,
    };
    object.setattr(&property.attribute, value)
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
        Kind::List | Kind::Dict => {
            let py = object.py();
            Value::Str(py.import("pyml._element")?.call_method1("to_json", (object,))?.extract()?)
        }
        Kind::Enum(_) => Value::Str(object.getattr("name")?.extract()?),
    })
}
