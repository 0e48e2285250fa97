//! A class's message as a GStreamer structure.

use gst::glib::translate::UnsafeFrom;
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
        Field::Unsigned(number) => number.to_send_value(),
        Field::Bytes(bytes) => glib::Bytes::from_owned(bytes).to_send_value(),
        Field::List(items) => list(items),
        Field::Map(fields) => structure(Message { name: "dict".into(), fields }).to_send_value(),
    }
}

/// A `GstValueArray` has items of one type, and drops any other. So whole numbers among
/// fractions become fractions, and any other mixture is a `GValueArray`.
fn list(mut items: Vec<Field>) -> SendValue {
    let exact = |item: &Field| match item {
        Field::Value(Value::Float(number)) => Some(*number),
        Field::Value(Value::Int(number)) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => {
            Some(*number as f64)
        }
        _ => None,
    };
    if items.iter().any(|item| matches!(item, Field::Value(Value::Float(_))))
        && let Some(numbers) = items.iter().map(exact).collect::<Option<Vec<_>>>()
    {
        items = numbers.into_iter().map(|number| Field::Value(Value::Float(number))).collect();
    }
    let item = |item| match item {
        // GStreamer can print null caps in a list, but not a null string.
        Field::Value(Value::None) => None::<gst::Caps>.to_send_value(),
        item => value(item),
    };
    let values: Vec<_> = items.into_iter().map(item).collect();
    if values.windows(2).all(|pair| types(&pair[0]) == types(&pair[1])) {
        return gst::Array::from_values(values).to_send_value();
    }
    let mut mixed = glib::ValueArray::with_capacity(values.len());
    values.iter().for_each(|value| mixed.append_value(value));
    // SAFETY: every item may be sent to another thread.
    unsafe { SendValue::unsafe_from(mixed.to_value().into_raw()) }
}

/// The type of a value and, if it is an array, those of its first item.
fn types(value: &SendValue) -> Vec<glib::Type> {
    let first = value.get::<gst::ArrayRef>().ok().and_then(|array| array.first().map(types));
    [value.type_()].into_iter().chain(first.into_iter().flatten()).collect()
}
