//! Frames in CUDA memory. The driver is opened when the first one is met, so
//! one build serves machines with and without it.

mod allocation;
pub(crate) mod driver;
mod order;

pub(crate) use self::allocation::Allocation;
pub use self::driver::{
    Signature, check_driver, checked, describe_driver, ordinal_of, primary_context, symbol,
};
pub use self::order::{Stream, Work};
pub use crate::cuda_call as call;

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
