//! The elements that complete an analytics pipeline, written in Rust.
//!
//! Each is an abstract base type, with a subtype for each of ModelPipe's prefixes.

#![allow(unreachable_pub, reason = "glib::Properties derives public accessors")]

mod alert;
mod alertrecorder;
mod base;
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

use self::base::{always, metadata, numbered};
use crate::subtype;

/// What follows the prefix in an element's name, and its base type.
type Row = (&'static str, fn() -> glib::Type);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("digest", digest::Element::static_type),
    ("embeddingsink", embeddingsink::Element::static_type),
    ("metareplay", metareplay::Element::static_type),
    ("alert", alert::Element::static_type),
    ("alertrecorder", alertrecorder::Element::static_type),
    ("metasink", metasink::Element::static_type),
    ("overlay", overlay::Element::static_type),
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
