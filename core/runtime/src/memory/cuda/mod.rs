//! Device memory as Python's array libraries exchange it.

mod dlpack;
mod plane;

pub(crate) use self::plane::CudaPlane;

pub(crate) const ARRAY_INTERFACE: &str = "__cuda_array_interface__";
