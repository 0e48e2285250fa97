//! Takes what GStreamer's own elements put on the bus to the program.

use gst::prelude::*;
use gst::{MessageView, glib};
use pyml_catalogue::Value;
use pyml_host::application::Listener;
use pyml_host::runtime::{Field, Message};
use pyml_media::{Error, error};

use crate::elements::hosted::unlinked;

pub(super) fn pass_on(
    message: &gst::Message,
    pipeline: &glib::WeakRef<gst::Pipeline>,
    listener: &dyn Listener,
) {
    let element = || message.src().map(|it| it.name()).unwrap_or_default();
    match message.view() {
        MessageView::Eos(_) => listener.end(),
        MessageView::Error(it) => listener.fail(&element(), &in_words(&it.error(), it.debug())),
        MessageView::Warning(it) => match unlinked::failed_link(message) {
            // The rest of that chain would never get its end of stream.
            Some((_, cause)) => listener.fail(&element(), &cause),
            None => listener.warn(&element(), &in_words(&it.error(), it.debug())),
        },
        MessageView::Element(_) | MessageView::Application(_) => {
            if let Some(it) = message.structure() {
                listener
                    .post(&element(), Message { name: it.name().to_string(), fields: fields(it) });
            }
        }
        MessageView::Latency(_) => {
            if let Some(pipeline) = pipeline.upgrade() {
                // The thread that posts may hold a lock that the query needs.
                pipeline.call_async(|pipeline| _ = pipeline.recalculate_latency());
            }
        }
        _ => {}
    }
}

fn in_words(cause: &glib::Error, details: Option<glib::GString>) -> Error {
    // The first line of the details is a place in GStreamer's source.
    let details = details.and_then(|it| Some(format!(" ({})", it.split_once('\n')?.1.trim())));
    error!(Io, "{}{}", cause.message().trim_end_matches('.'), details.unwrap_or_default())
}

fn fields(structure: &gst::StructureRef) -> Vec<(String, Field)> {
    structure.iter().map(|(name, value)| (name.to_string(), field(value))).collect()
}

/// A type that Python lacks becomes its text.
fn field(value: &glib::Value) -> Field {
    let plain = |value| Some(Field::Value(value));
    let list = |items: &[glib::SendValue]| Field::List(items.iter().map(|it| field(it)).collect());
    let converted = match value.type_() {
        glib::Type::BOOL => value.get().ok().map(Value::Bool).and_then(plain),
        glib::Type::STRING => plain(value.get().map_or(Value::None, Value::Str)),
        glib::Type::U64 => value.get().ok().map(Field::Unsigned),
        glib::Type::I32 | glib::Type::U32 | glib::Type::I64 => {
            value.transform::<i64>().ok().and_then(|it| plain(Value::Int(it.get().ok()?)))
        }
        glib::Type::F32 | glib::Type::F64 => {
            value.transform::<f64>().ok().and_then(|it| plain(Value::Float(it.get().ok()?)))
        }
        _ => None
            .or_else(|| value.get::<gst::Structure>().ok().map(|it| Field::Map(fields(&it))))
            .or_else(|| value.get::<gst::Array>().ok().map(|it| list(&it)))
            .or_else(|| value.get::<gst::List>().ok().map(|it| list(&it)))
            .or_else(|| {
                let items = value.get::<glib::ValueArray>().ok()?;
                Some(Field::List(items.iter().map(field).collect()))
            }),
    };
    let text = || value.serialize().map_or(Value::None, |text| Value::Str(text.into()));
    converted.unwrap_or_else(|| Field::Value(text()))
}
