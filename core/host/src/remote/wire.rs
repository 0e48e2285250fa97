//! What a proxy and its worker say to each other.
//!
//! A [`Request`] is answered by any number of other replies and then `Done`.
//! The proxy answers each `Emit` with whether the call may continue.

use std::sync::Arc;

use pyml_catalogue::{PropertySpec, Role, Value};
use pyml_media::{Access, Analytics, Pad, Result, Segment, Shape, Size, Timing};
use serde::{Deserialize, Serialize};

use super::area::Extent;
use super::arena::{Location, Region};
use crate::runtime::{Disposition, ImportSpec, Lifecycle, Message, ModuleSource, StreamEnd};

/// The first message after the build's fingerprint. It is answered like a request.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) import_spec: ImportSpec,
    pub(super) sources: Vec<ModuleSource>,
    pub(super) role: Role,
    pub(super) access: Access,
    pub(super) converts: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// Properties to set first.
    pub(super) values: Vec<(PropertySpec, Value)>,
    /// The output's caps for each frame, or for the call if it has none.
    pub(super) targets: Vec<Option<String>>,
    pub(super) has_text_src: bool,
    /// Parts of the arena that the worker was given once, and need map no longer.
    pub(super) closed: Vec<Region>,
    pub(super) call: Call,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Notify(Lifecycle),
    /// With `each`, every frame has results.
    Process {
        frames: Vec<Input>,
        each: bool,
        extent: Extent,
    },
    Drain,
    EndStream(StreamEnd),
    Produce,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Input {
    pub(super) caps: String,
    pub(super) timing: Timing,
    pub(super) segment: Segment,
    pub(super) capture_time: Option<u64>,
    pub(super) discont: bool,
    pub(super) stream: usize,
    pub(super) due: Option<Arc<[usize]>>,
    pub(super) analytics: Option<Arc<Analytics>>,
    pub(super) pixels: Pixels,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pixels {
    /// The planes start at `offset` in the extent, and have no padding.
    Copied {
        offset: usize,
        shapes: Vec<Shape>,
    },
    InPlace {
        location: Location,
        writable: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Post(Message),
    /// Comes ahead of the first answer, if the instance has `async` hooks.
    HasTasks,
    /// Properties whose values are not the ones that were last told, by attribute.
    Values(Vec<(String, Value)>),
    Emit(Emitted),
    Done(Result<Vec<Disposition>>, CallEffects),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Emitted {
    pub(super) frame: usize,
    pub(super) pad: Pad,
    pub(super) extent: Extent,
    pub(super) shapes: Vec<Shape>,
    pub(super) size: Option<Size>,
    pub(super) pts: Option<Option<u64>>,
    pub(super) duration: Option<u64>,
    pub(super) analytics: Option<Arc<Analytics>>,
    /// The stream of the input that it is, and that frame's number if it was kept.
    pub(super) origin: Option<(usize, Option<u64>)>,
}

/// What a call did to its frames.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CallEffects {
    /// By place, for the frames whose analytics changed.
    pub(super) analytics: Vec<(usize, Option<Arc<Analytics>>)>,
    /// Present if pixels may have been edited.
    pub(super) edited: Option<Extent>,
    /// Whether the class kept a frame in the area, whose memory must not be used again.
    pub(super) is_kept: bool,
    /// The places of the frames whose memory the class has from now on.
    pub(super) surrendered: Vec<usize>,
    /// How many frames the worker itself has copied.
    pub(super) copies: u64,
    /// The place and the new number of each frame that it kept, and the numbers of those it has let go.
    pub(super) kept: Vec<(usize, u64)>,
    pub(super) freed: Vec<u64>,
}
