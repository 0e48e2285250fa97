//! What a program has bound to the names of a line.

use std::sync::Arc;

use pyml_catalogue::{Role, Value};
use pyml_host::application::Bindings;
use pyml_host::line::Element;
use pyml_host::runtime::Class;
use pyml_media::{ErrorKind, Result, error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyType};

use crate::class::{self, PyClass, values};
use crate::interpreter::exception::to_error;
use crate::interpreter::gil;

pub(super) struct Keywords {
    names: Vec<String>,
    values: Py<PyDict>,
}

/// A value as a line would have it, but for the quotes.
pub(super) fn text(what: &str, value: Bound<PyAny>) -> Result<String> {
    let py = value.py();
    match values::value(what, value).map_err(|cause| error!(Property, "{}", cause.value(py)))? {
        Value::None => Err(error!(Property, "{what} cannot be None")),
        Value::Str(text) => Ok(text),
        Value::Float(number) => Ok(format!("{number:?}")),
        other => Ok(other.to_string()),
    }
}

impl Keywords {
    pub(super) fn new(values: Bound<PyDict>) -> PyResult<Self> {
        Ok(Self { names: values.keys().extract()?, values: values.unbind() })
    }

    fn with<T>(&self, name: &str, work: impl FnOnce(Bound<PyAny>) -> Result<T>) -> Result<T> {
        gil::attach(|py| {
            let value = self.values.bind(py).get_item(name).ok().flatten();
            work(value.ok_or_else(|| error!(Property, "${name} is not bound"))?)
        })
    }
}

impl Bindings for Keywords {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn text(&self, name: &str) -> Result<String> {
        self.with(name, |value| text(&format!("${name}, as a property's value,"), value))
    }

    fn class(&self, name: &str, element: &Element, has_input: bool) -> Result<Arc<dyn Class>> {
        let class = self.with(name, |value| element_class(name, &value, element, has_input))?;
        let spec = class.spec();
        match (spec.role == Role::Source, has_input) {
            (true, true) => {
                Err(error!(Load, "${name} has an input, but {} is a source", spec.name))
            }
            (false, false) => {
                Err(error!(Load, "${name} has no input, but {} needs one", spec.name))
            }
            _ => Ok(Arc::new(class)),
        }
    }
}

fn element_class(
    name: &str,
    value: &Bound<PyAny>,
    element: &Element,
    has_input: bool,
) -> Result<PyClass> {
    let py = value.py();
    if let Ok(class) = value.cast::<PyType>() {
        let needs_file = ["executor", "reload"].iter().any(|it| element.get(it).is_some());
        return needs_file.then(|| imported(class)).flatten().map_or_else(
            || {
                let because = "it cannot be imported, since it is defined in __main__ or in a \
                    function; move the class to the top of a module of its own";
                PyClass::local(class, because)
            },
            Ok,
        );
    }
    if class::is_element(&value.get_type()) {
        return PyClass::of_instance(value);
    }
    let is_text = value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>();
    let has = |method| !is_text && value.get_type().hasattr(method).unwrap_or(false);
    // A class that writes pixels cannot have frames skipped.
    let skips = element.get("interval").is_some_and(|it| it != "1")
        || element.get("when-busy").is_some_and(|it| it.eq_ignore_ascii_case("skip"));
    let (wrapper, because) = match has_input {
        true if value.is_callable() => (
            "class_of_function",
            "it is a function of this process; make it a class, in a module of its own",
        ),
        false if has("__iter__") || has("__aiter__") || has("__getitem__") => (
            "class_of_iterable",
            "it is an iterable of this process; make it a pyml.Source, in a module of its own",
        ),
        _ => {
            let other = if has_input { "a function of one frame" } else { "an iterable of arrays" };
            let given = value.get_type().name().map(|it| it.to_string()).unwrap_or_default();
            return Err(error!(
                Load,
                "${name} stands for an element, so it takes a class, an instance or {other}, not {given}"
            ));
        }
    };
    let wrap = || {
        py.import("pyml._pipeline")?
            .call_method1(wrapper, (name, value))?
            .cast_into::<PyType>()
            .map_err(PyErr::from)
    };
    let class =
        wrap().map_err(|cause| to_error(py, ErrorKind::Hook, &format!("${name}"), None, &cause))?;
    if skips {
        class.setattr("WRITES_PIXELS", false).expect("it is a class of our own");
    }
    PyClass::local(&class, because)
}

/// The class as `module=` would find it, if that is the same one.
fn imported(class: &Bound<PyType>) -> Option<PyClass> {
    let module = class.module().ok().map(|it| it.to_string()).filter(|it| it != "__main__")?;
    let found = PyClass::load(class.py(), &module, Some(&class.name().ok()?.to_string()), &[]);
    found.ok().filter(|found| found.is(class))
}
