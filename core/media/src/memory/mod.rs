//! Where frames are in system or device memory, and how they are allocated and copied.

mod block;
mod copy;
mod data;
mod device_copy;
mod device_pool;
mod rotate;
mod view;

use std::any::Any;

pub use self::block::Block;
pub use self::data::Data;
pub use self::device_copy::with_device_stream;
pub use self::device_pool::DevicePool;
pub use self::view::{Plane, Shape, View};

/// Keeps memory alive for as long as it lives itself.
pub type Owner = Box<dyn Any + Send + Sync>;
