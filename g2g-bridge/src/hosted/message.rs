//! A class's message as a record on g2g's bus.

use g2g_core::{BusHandle, BusMessage};
use parking_lot::Mutex;
use pyml_catalogue::Value;
use pyml_host::runtime::{Field, Message};
use serde_json::{Value as Json, json};

static FALLBACK_BUS: Mutex<Option<BusHandle>> = Mutex::new(None);

/// Names the bus for elements that the runner gives none.
///
/// What a class passes to `self.post(name, **fields)` arrives as a
/// [`BusMessage::MetadataRecord`] of `{"name": ..., "fields": {...}}`. g2g hands
/// its bus only to elements with at most one input and one output, so those
/// with more post here.
pub fn set_fallback_bus(bus: Option<BusHandle>) {
    *FALLBACK_BUS.lock() = bus;
}

/// Returns `false` if there is a bus, and it did not take the message.
pub(crate) fn post(
    bus: Option<BusHandle>,
    element: impl FnOnce() -> String,
    message: Message,
) -> bool {
    bus.or_else(|| FALLBACK_BUS.lock().clone()).is_none_or(|bus| {
        let record = json!({"name": message.name, "fields": fields(message)});
        bus.try_post(BusMessage::MetadataRecord { element: element(), record: record.to_string() })
    })
}

pub(crate) fn fields(message: Message) -> Json {
    json(Field::Map(message.fields))
}

fn json(field: Field) -> Json {
    match field {
        Field::Value(Value::None) => Json::Null,
        Field::Value(Value::Bool(value)) => value.into(),
        Field::Value(Value::Int(value)) => value.into(),
        Field::Value(Value::Float(value)) => value.into(),
        Field::Value(Value::Str(value)) => value.into(),
        Field::Unsigned(number) => number.into(),
        Field::Bytes(bytes) => bytes.into(),
        Field::List(items) => items.into_iter().map(json).collect(),
        Field::Map(fields) => fields.into_iter().map(|(name, field)| (name, json(field))).collect(),
    }
}
