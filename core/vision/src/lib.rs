//! Makes model input from video frames, on the CPU and in CUDA, and draws on them.

pub mod cuda;
pub mod draw;
mod encoding;
pub mod tensor;
pub mod thumbnail;
