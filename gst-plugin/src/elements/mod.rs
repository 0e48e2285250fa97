//! The elements, and the parts that several of them share.

pub(crate) mod batch;
pub(crate) mod camera;
pub(crate) mod clip_encoder;
pub(crate) mod fan_in;
pub(crate) mod hosted;
pub(crate) mod pads;
pub(crate) mod rotation_tag;
pub(crate) mod sink;
pub(crate) mod source;
pub(crate) mod streams;
pub(crate) mod transform;
pub(crate) mod utf8;
