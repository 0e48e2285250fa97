//! An embedding, from a blob or from a box's attribute.

use std::sync::Arc;

use pyml_media::Attribute;
use serde_json::{Map, Value};

pub(super) const BLOB: &str = "embedding";

pub(super) struct Embedding {
    pub(super) model: String,
    blob: Arc<[u8]>,
    header_len: usize,
}

impl Embedding {
    /// Takes float32 numbers, alone or after a JSON header that starts with its length.
    pub(super) fn new(blob: Arc<[u8]>, default_model: Option<String>) -> Result<Self, String> {
        let (header, header_len) = header(&blob).unwrap_or_default();
        let text = |key| header.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        if let Some(other) = text("dtype").filter(|dtype| *dtype != "float32") {
            return Err(format!("an embedding must be of float32, not {other}"));
        }
        let len = blob.len() - header_len;
        if len == 0 || !len.is_multiple_of(size_of::<f32>()) {
            return Err(format!("an embedding of {len} bytes is not a vector of float32"));
        }
        let model = named(text("model_name").map(String::from).or(default_model))?;
        Ok(Self { model, blob, header_len })
    }

    pub(super) fn of_attribute(
        name: &str,
        value: &Attribute,
        model: Option<String>,
    ) -> Result<Self, String> {
        match value {
            Attribute::Vector(numbers) if !numbers.is_empty() => {
                let bytes = Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
                Ok(Self { model: named(model)?, blob: bytes.into(), header_len: 0 })
            }
            _ => Err(format!("the attribute {name:?} is not a vector of one or more numbers")),
        }
    }

    pub(super) fn vector(&self) -> &[u8] {
        &self.blob[self.header_len..]
    }
}

fn named(model: Option<String>) -> Result<String, &'static str> {
    let model = model.filter(|model| !model.is_empty());
    model.ok_or("the embedding does not say what made it: set model-name")
}

fn header(blob: &[u8]) -> Option<(Map<String, Value>, usize)> {
    let (prefix, rest) = blob.split_first_chunk()?;
    let text = rest.get(..u32::from_le_bytes(*prefix) as usize)?;
    Some((serde_json::from_slice(text).ok()?, prefix.len() + text.len()))
}
