//! A class's message as a GStreamer structure.

use gst::glib::{self, SendValue};
use gst::prelude::*;
use pyml_catalogue::Value;
use pyml_host::runtime::{Field, Message};

pub(crate) fn structure(message: Message) -> gst::Structure {
    let fields = message.fields.into_iter().map(|(name, field)| (name, value(field)));
    gst::Structure::from_iter(message.name, fields)
}

fn value(field: Field) -> SendValue {
    match field {
        Field::Value(Value::None) => None::<&str>.to_send_value(),
        Field::Value(Value::Bool(value)) => value.to_send_value(),
        Field::Value(Value::Int(value)) => value.to_send_value(),
        Field::Value(Value::Float(value)) => value.to_send_value(),
        Field::Value(Value::Str(value)) => value.to_send_value(),
        Field::Bytes(bytes) => glib::Bytes::from_owned(bytes).to_send_value(),
        Field::List(items) => gst::Array::from_values(items.into_iter().map(value)).to_send_value(),
        Field::Map(fields) => structure(Message { name: "dict".into(), fields }).to_send_value(),
    }
}
