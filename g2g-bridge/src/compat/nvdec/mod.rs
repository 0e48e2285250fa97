//! Faults of g2g's `nvdec`.

pub(crate) mod order;
pub(crate) mod surfaces;
