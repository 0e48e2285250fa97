//! Work-arounds for faults and missing features in g2g, one to a file.

pub(crate) mod backpressure;
pub(crate) mod file_rotation;
pub(crate) mod file_throttle;
pub(crate) mod fixed_latency;
pub(crate) mod gap;
pub(crate) mod input_probe;
pub(crate) mod network;
pub(crate) mod nvdec;
pub(crate) mod orientation_offer;
pub(crate) mod plugins;
pub(crate) mod spin_lock;
