//! How a companion reaches the application and its backend.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pyml_catalogue::Value;
use pyml_host::Bus;
use pyml_host::runtime::{Field, Message};
use pyml_media::{Error, ErrorKind};

use super::clip_encoder::ClipEncoder;

#[derive(Clone)]
pub(crate) struct Context {
    /// `mp` or `pyml`, as the element was asked for.
    pub(crate) prefix: &'static str,
    pub(crate) bus: Arc<dyn Bus>,
    pub(crate) encoder: Arc<dyn ClipEncoder>,
    /// The count of copied frames in `hook-stats`.
    pub(crate) copies: Arc<AtomicU64>,
}

impl Context {
    pub(crate) fn warn(&self, cause: impl Into<String>) {
        self.bus.warn(&Error::new(ErrorKind::Io, cause));
    }

    /// Posts the message `PREFIX-topic`, with the fields that have a value.
    pub(crate) fn post<const N: usize>(
        &self,
        topic: &str,
        fields: [(&str, Option<Value>); N],
        muxed: Option<usize>,
    ) {
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let stream = muxed.map(|stream| ("stream", Value::Int(stream as i64)));
        let fields = fields.chain(stream).map(|(name, value)| (name.into(), Field::Value(value)));
        self.bus.post(Message { name: [self.prefix, topic].join("-"), fields: fields.collect() });
    }

    /// The message `PREFIX-topic`. Behind `streammux` it also has the field `stream`.
    pub(crate) fn message(
        &self,
        topic: &str,
        (field, text): (&str, String),
        muxed: Option<usize>,
    ) -> Message {
        let stream = muxed.map(|stream| ("stream", Value::Int(stream as i64)));
        let fields = [(field, Value::Str(text))].into_iter().chain(stream);
        Message {
            name: [self.prefix, topic].join("-"),
            fields: fields.map(|(name, value)| (name.into(), Field::Value(value))).collect(),
        }
    }
}

/// Nanoseconds as the seconds of a message's field.
pub(crate) fn seconds(time: u64) -> Value {
    Value::Float(time as f64 / 1e9)
}
