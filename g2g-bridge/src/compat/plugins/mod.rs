//! Work-arounds that wrap or replace one of g2g's own elements.

pub(crate) mod aac_encoder;
pub(crate) mod compositor_order;
pub(crate) mod concat;
pub(crate) mod fixed_text;
pub(crate) mod header_rate;
pub(crate) mod mp4_durations;
pub(crate) mod rate_ending;
pub(crate) mod solid_color;
