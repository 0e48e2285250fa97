//! Makes model input from video frames, on the CPU and in CUDA.

pub mod cuda;
pub mod tensor;
