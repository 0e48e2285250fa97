//! Work-arounds for faults in other programs, one to a file.

pub(crate) mod gst_launch;
pub(crate) mod gst_python;
