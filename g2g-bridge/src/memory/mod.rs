//! The memory of frames: mapping an input's, and wrapping an output's.

pub(crate) mod device;
pub(crate) mod input;
pub(crate) mod output;
pub(crate) mod stream_segment;
