//! `streammux` and `streamdemux`. Each, like `camera`, is an abstract base type, with a subtype for each of its names.

#![allow(unreachable_pub, reason = "glib::Properties derives public accessors")]

mod streamdemux;
mod streammux;
mod templates;

use gst::glib;
use gst::prelude::*;
use pyml_catalogue::Catalogue;
use pyml_companions::{CAMERA, STREAM_DEMUX, STREAM_MUX, names_of};

pub(crate) use self::streamdemux::StreamDemux;
pub(crate) use self::streammux::StreamMux;
use super::camera::Camera;
use crate::subtype;

/// One of the three, under one name.
#[derive(Clone)]
pub(crate) struct StreamElement {
    pub(crate) name: String,
    base: fn() -> glib::Type,
}

impl StreamElement {
    pub(crate) fn all(catalogue: &Catalogue) -> impl Iterator<Item = Self> {
        let bases: [(_, fn() -> _); 3] = [
            (CAMERA, Camera::static_type),
            (STREAM_MUX, StreamMux::static_type),
            (STREAM_DEMUX, StreamDemux::static_type),
        ];
        bases.into_iter().flat_map(|(stem, base)| {
            names_of(stem, catalogue).into_iter().map(move |name| Self { name, base })
        })
    }

    pub(crate) fn register(&self, plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
        let type_ = subtype::derive_type((self.base)(), &format!("Gst{}", self.name), |_| {});
        gst::Element::register(Some(plugin), &self.name, gst::Rank::NONE, type_)
    }
}
