//! Frame memory as Python sees it, and the memory of the arrays that Python returns.

pub(crate) mod arrays;
pub(crate) mod cuda;
pub(crate) mod layout;
pub(crate) mod lease;
pub(crate) mod output_array;
mod spare_arrays;
