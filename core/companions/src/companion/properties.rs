//! The values of a companion's properties, which the host has checked.

use pyml_catalogue::{PropertySpec, Value};
use pyml_media::{Result, error};

/// Names and describes one of the kinds in [`pyml_host::table`].
pub(crate) fn property(attribute: &str, kind: PropertySpec, blurb: &str) -> PropertySpec {
    PropertySpec { attribute: attribute.into(), blurb: blurb.into(), ..kind }
}

#[derive(Clone)]
pub(crate) struct Properties(Vec<(String, Value)>);

impl Properties {
    pub(crate) fn defaults(declared: Vec<PropertySpec>) -> Self {
        Self(declared.into_iter().map(|one| (one.attribute, one.default)).collect())
    }

    fn place(&self, attribute: &str) -> usize {
        self.0.iter().position(|(name, _)| name == attribute).expect("a declared property")
    }

    pub(crate) fn get(&self, attribute: &str) -> &Value {
        &self.0[self.place(attribute)].1
    }

    pub(crate) fn set(&mut self, attribute: &str, value: &Value) {
        let place = self.place(attribute);
        self.0[place].1.clone_from(value);
    }

    /// `None` if it is empty.
    pub(crate) fn text(&self, attribute: &str) -> Option<&str> {
        match self.get(attribute) {
            Value::Str(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// A `location` that must be set to `what`.
    pub(crate) fn location(&self, what: &str) -> Result<&str> {
        self.text("location").ok_or_else(|| error!(Property, "set location to {what}"))
    }

    pub(crate) fn flag(&self, attribute: &str) -> bool {
        *self.get(attribute) == Value::Bool(true)
    }

    pub(crate) fn number(&self, attribute: &str) -> f64 {
        match self.get(attribute) {
            Value::Int(number) => *number as f64,
            Value::Float(number) => *number,
            _ => 0.0,
        }
    }

    /// A number of seconds, in nanoseconds.
    pub(crate) fn duration(&self, attribute: &str) -> u64 {
        (self.number(attribute) * 1e9).round() as u64
    }
}
