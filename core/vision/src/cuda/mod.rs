//! The CUDA kernels, and how they are launched.

mod convert;
mod launch;

pub use self::convert::{nv12_edits_to_rgb, rgb_to_nv12};
pub(crate) use self::launch::launch;
