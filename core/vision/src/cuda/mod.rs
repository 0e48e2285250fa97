//! The CUDA kernels, and how they are launched.

mod convert;
mod launch;

pub use self::convert::Nv12Conversion;
pub(crate) use self::launch::launch;
