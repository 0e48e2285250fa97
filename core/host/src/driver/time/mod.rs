//! What follows from the frames' times: their outputs' timestamps, lateness and latency.

pub(super) mod latency;
pub(super) mod qos;
pub(super) mod timeline;
