//! Work-arounds for faults and missing features in g2g, one to a file.

pub(crate) mod backpressure;
pub(crate) mod gap;
pub(crate) mod input_probe;
pub(crate) mod orientation_offer;
