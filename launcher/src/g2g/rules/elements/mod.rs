//! GStreamer's own elements, where g2g's have other names, properties or places in a pipeline.

pub(super) mod decoders;
pub(super) mod enums;
pub(super) mod implied;
pub(super) mod names;
pub(super) mod network;
pub(super) mod patterns;
pub(super) mod properties;
