//! A box's attributes as a JSON object, and back.

use std::collections::BTreeMap;

use pyml_media::limits::{ATTRIBUTES, LABEL_BYTES, VECTOR_LEN};
use pyml_media::{Attribute, Attributes};
use serde::{Serialize, Serializer};
use serde_json::Value;

pub(crate) struct AsJson<'a>(pub(crate) &'a Attributes);

impl AsJson<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, Untagged(value))))
    }
}

struct Untagged<'a>(&'a Attribute);

impl Serialize for Untagged<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Attribute::Text(text) => text.serialize(serializer),
            Attribute::Bool(flag) => flag.serialize(serializer),
            Attribute::Int(number) => number.serialize(serializer),
            Attribute::Float(number) => number.serialize(serializer),
            Attribute::Vector(numbers) => numbers.serialize(serializer),
        }
    }
}

/// A `null` is no attribute.
pub(super) fn read(given: BTreeMap<String, Value>) -> Result<Attributes, String> {
    ATTRIBUTES.check(given.len())?;
    let text = |text: &str| match text.contains('\0') {
        true => Err("an attribute cannot hold a NUL".to_owned()),
        false => LABEL_BYTES.check(text.len()).map(|()| text.into()),
    };
    let entry = |(name, value): (String, Value)| {
        let value = match value {
            Value::String(value) => Some(Attribute::Text(text(&value)?)),
            Value::Bool(flag) => Some(Attribute::Bool(flag)),
            Value::Number(number) if number.is_f64() => number.as_f64().map(Attribute::Float),
            Value::Number(number) => number.as_i64().map(Attribute::Int),
            Value::Array(items) => {
                VECTOR_LEN.check(items.len())?;
                let number = |item: &Value| Some(item.as_f64()? as f32).filter(|it| it.is_finite());
                items.iter().map(number).collect::<Option<_>>().map(Attribute::Vector)
            }
            _ => None,
        };
        let value = value.ok_or_else(|| {
            format!("attribute {name:?} must be text, a 64-bit number, a bool or a list of numbers")
        })?;
        Ok((text(&name)?, value))
    };
    given.into_iter().filter(|(_, value)| !value.is_null()).map(entry).collect()
}
