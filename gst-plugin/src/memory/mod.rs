//! The memory of buffers: mapping an input's, and making an output's.

pub(crate) mod cuda;
pub(crate) mod input;
mod mapped;
pub(crate) mod output;
pub(crate) mod scarcity;
pub(crate) mod shared;
