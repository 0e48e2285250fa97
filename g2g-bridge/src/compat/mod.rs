//! Work-arounds for faults and missing features in g2g, one to a file.

pub(crate) mod gap;
pub(crate) mod input_probe;
