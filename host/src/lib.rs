//! Hosts a Python class as a pipeline element, for any media framework.
//!
//! A backend wraps a [`Host`]. It lends each [`Frame`], and takes what comes
//! back through an [`Outlet`]. This crate has no Python symbols: it opens
//! libpython and the library that calls it when a class is first needed.

pub mod alerts;
pub mod alignment;
mod analytics;
pub mod board;
pub mod caps;
pub mod catalogue;
mod characters;
mod class;
mod contract;
mod crew;
pub mod cuda;
mod error;
mod format;
mod frame;
mod host;
mod interpreter;
pub mod limits;
pub mod loader;
mod nearest;
mod pixel;
mod placement;
mod plan;
mod property;
pub mod records;
pub mod remote;
pub mod runtime;
mod settings;
mod stats;
pub mod stuck;
pub mod tensor;
mod timeline;
mod values;
mod view;

pub use analytics::{
    Analytics, Classification, Detection, Mask, Rect, STALE_WARNING, blob_name, split_track,
};
pub use characters::Carry;
pub use class::{ClassSpec, Convention, Description, Role};
pub use contract::{Contract, TEXT_CAPS};
pub use crew::{Parcel, Target, Ticket};
pub use error::{Error, ErrorKind, Result};
pub use format::{
    AUDIO_FORMATS, Audio, Format, Geometry, Media, Sample, Size, Video, YuvConversion,
};
pub use frame::{Access, Buffer, Data, Frame, Nowhere, Outlet, Output, Owner, Pad, Timing};
pub use host::{Bus, Host};
pub use interpreter::{Embedding, Interpreter, locate};
pub use nearest::suggestion;
pub use pixel::{PIXEL_FORMATS, PixelFormat, RgbLayout};
pub use placement::Placement;
pub use plan::{Executor, Plan};
pub use property::{Choice, Kind, PropertySpec, Value, parse_bool};
pub use settings::Setting;
pub use stats::Stats;
pub use view::{Block, Plane, Shape, View};
