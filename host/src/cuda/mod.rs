//! Frames in CUDA memory. The driver is opened when the first one is met, so
//! one build serves machines with and without it.

mod convert;
mod driver;
mod launch;
mod memory;
mod order;
mod pool;
mod tensor;

pub use driver::{check_driver, describe_driver, ordinal_of, primary_context};
pub(crate) use memory::{Allocation, copy};
pub use order::{Stream, Work};
pub use pool::Pool;
pub(crate) use tensor::write_tensor;

/// Where device memory is, and what writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pub ordinal: i32,
    /// The `CUcontext` that owns the memory.
    pub context: usize,
    /// The stream that orders all use of the memory. Without one, whoever uses
    /// it finishes before handing it on.
    pub stream: Option<Stream>,
}

impl Device {
    /// The primary context, which torch and CuPy use.
    pub fn primary(ordinal: i32) -> crate::Result<Self> {
        Ok(Self { ordinal, context: primary_context(ordinal)?, stream: None })
    }
}
