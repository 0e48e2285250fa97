//! Caps, formats, frames, memory and analytics, in terms that belong to no framework.

mod analytics;
pub mod caps;
pub mod container;
pub mod cuda;
mod error;
mod format;
mod frame;
mod geometry;
pub mod limits;
mod memory;
mod pixel;
mod rotation;
mod sample;
mod suggestion;
mod time;
mod utf8;

pub use analytics::{
    ANY_DETECTION, Analytics, Attribute, Attributes, BoxId, Classification, Detection, Drawing,
    History, Inset, Mask, Movement, Orientation, Parents, Placement, Producer, Skip, Stage, Tensor,
    TensorType, UNKNOWN_MOVER, blob_name, split_track,
};
pub use error::{Error, ErrorKind, Exception, Result};
pub use format::{Audio, Format, Media, Video, YuvConversion};
pub use frame::{Access, Buffer, Frame, MediaTimes, Metas, OwnedFrame, Pad, Timing};
pub use geometry::{Geometry, Rect, Size, check_pixels};
pub use memory::{Block, Data, DevicePool, Owner, Plane, Shape, View, with_device_stream};
pub use pixel::{PIXEL_FORMATS, PixelFormat, PlaneFormat, RgbLayout};
pub use rotation::Rotation;
pub use sample::{AUDIO_FORMATS, Sample};
pub use suggestion::suggestion;
pub use time::{JoinedFiles, Segment, StreamClock, Tick, USUAL_FRAME};
pub use utf8::Utf8Carry;
