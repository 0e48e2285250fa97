//! The elements that complete an analytics pipeline, written in Rust.
//!
//! Each is an abstract base type, with a subtype for each of ModelPipe's prefixes.

#![allow(unreachable_pub, reason = "glib::Properties derives public accessors")]

mod alert;
mod alertrecorder;
mod digest;
mod draw;
mod embeddingsink;
mod metareplay;
mod metasink;
mod overlay;
mod streamdemux;
mod streammux;

use gst::glib;
use gst_base::prelude::*;
use pyml_catalogue::MODELPIPE_PREFIXES;

use super::batch;
use crate::compat::gst_launch;
use crate::log::CAT;
use crate::{report, subtype};

/// What follows the prefix in an element's name, and its base type.
type Row = (&'static str, fn() -> glib::Type);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("digest", digest::Digest::static_type),
    ("embeddingsink", embeddingsink::EmbeddingSink::static_type),
    ("metareplay", metareplay::MetaReplay::static_type),
    ("alert", alert::Alert::static_type),
    ("alertrecorder", alertrecorder::AlertRecorder::static_type),
    ("metasink", metasink::MetaSink::static_type),
    ("overlay", overlay::Overlay::static_type),
    ("streamdemux", streamdemux::StreamDemux::static_type),
    ("streammux", streammux::StreamMux::static_type),
];

/// One of the table's elements, under one prefix.
#[derive(Clone)]
pub(crate) struct Companion {
    pub(crate) name: String,
    base: fn() -> glib::Type,
}

impl Companion {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().flat_map(|&(name, base)| {
            MODELPIPE_PREFIXES.map(|prefix| Self { name: format!("{prefix}{name}"), base })
        })
    }

    pub(crate) fn register(&self, plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
        let type_ = subtype::derive_type((self.base)(), &format!("Gst{}", self.name), |_| {});
        gst::Element::register(Some(plugin), &self.name, gst::Rank::NONE, type_)
    }
}

/// `mp` or `pyml`, as the element was asked for.
fn prefix(element: &impl IsA<gst::Element>) -> &'static str {
    let name = element.type_().name().trim_start_matches("Gst");
    let prefix = MODELPIPE_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix));
    prefix.expect("the base types are abstract").trim_end_matches('_')
}

/// What `gst-inspect-1.0` says of an element.
fn metadata(name: &str, class: &str, description: &str) -> gst::subclass::ElementMetadata {
    gst::subclass::ElementMetadata::new(name, class, description, "The pyml developers")
}

/// The template of a pad that is always there, called `sink` or `src`.
fn always(direction: gst::PadDirection, caps: &gst::Caps) -> gst::PadTemplate {
    let name = if direction == gst::PadDirection::Sink { "sink" } else { "src" };
    gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps)
        .expect("a valid template")
}

/// The value of a `location` that must be set to `what`.
fn required(location: Option<String>, what: &str) -> Result<String, gst::ErrorMessage> {
    let unset = || report::error(gst::ResourceError::Settings, format!("set location to {what}"));
    location.filter(|location| !location.is_empty()).ok_or_else(unset)
}

/// Has a sink of results take them as they come, and keep no buffer of a pool.
fn never_wait(sink: &impl IsA<gst_base::BaseSink>) {
    sink.set_property("sync", false);
    // Captions come seldom, and the pipeline should not wait for the first.
    sink.set_property("async", false);
    gst_launch::see_that_eos_is_heard(sink.as_ref().upcast_ref());
    sink.set_property("enable-last-sample", false);
}

/// Whether `new` breaks the stream. A segment that is repeated, or only moves the end, does not.
/// One after a flush does, since that unsets the element's.
fn is_break(element: &impl IsA<gst_base::BaseTransform>, new: &gst::event::Segment) -> bool {
    let origin = |at: &gst::Segment| (at.start(), at.time(), at.base(), at.rate());
    origin(new.segment()) != origin(&element.segment())
}

/// The template of request pads, called `sink_%u` or `src_%u`.
fn numbered(direction: gst::PadDirection, caps: &gst::Caps) -> gst::PadTemplate {
    let name = if direction == gst::PadDirection::Sink { "sink_%u" } else { "src_%u" };
    gst::PadTemplate::new(name, direction, gst::PadPresence::Request, caps)
        .expect("a valid template")
}

/// For a sink that takes any caps, and would find nothing on a batch's empty buffer.
fn refuse_batches(
    element: &impl IsA<gst::Element>,
    caps: &gst::Caps,
) -> Result<(), gst::LoggableError> {
    if !batch::is_named_by(caps) {
        return Ok(());
    }
    let cause = "this element takes one stream, not batches; put it after streamdemux";
    let _ = report::fail(element, gst::CoreError::Negotiation, cause);
    Err(gst::loggable_error!(CAT, "{cause}"))
}
