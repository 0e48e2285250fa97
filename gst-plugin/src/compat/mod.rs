//! Work-arounds for faults in other programs, one to a file.

pub(crate) mod gst_launch;
pub(crate) mod mask_leak;
pub(crate) mod mask_stride;
pub(crate) mod registry_hash;
pub(crate) mod registry_mtime;
pub(crate) mod relation_copy;
pub(crate) mod split_overlap;
pub(crate) mod stock;
pub(crate) mod ts_start;
pub(crate) mod unreported_moves;
