//! What a backend lends the core, and what it gets back.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cuda::Device;
use crate::{Analytics, Data, Format, Owner, Result, Size, View};

/// What a class does with a frame's memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Access {
    /// Whether the class is shown the memory of a frame in this format.
    pub fn shows(self, format: &Format) -> bool {
        self != Self::None || format.video().is_none()
    }
}

/// A backend's hold on one frame's memory.
///
/// # Safety
///
/// The view that `map` returns must hold until the buffer is dropped, or else
/// as long as the owner that `surrender` returns. If it is writable, nothing
/// else may use that memory in that time.
pub unsafe trait Buffer {
    /// Called at most once. Memory that is shared is copied if it is to be written.
    fn map(&mut self, writable: bool) -> Result<View>;

    /// Where the memory is, found without mapping it. `None` for system memory.
    fn device(&self) -> Option<Device>;

    /// Whether mapping it for writing would copy it.
    fn is_shared(&self) -> bool {
        false
    }

    /// Gives the mapped memory up for good, because Python kept it. A frame
    /// that can still go on does so as a copy.
    fn surrender(&mut self) -> Owner;
}

/// Times in nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Timing {
    pub pts: Option<u64>,
    pub duration: Option<u64>,
}

impl Timing {
    pub fn end(self) -> Option<u64> {
        Some(self.pts?.saturating_add(self.duration.unwrap_or(0)))
    }
}

/// One input of a hook.
pub struct Frame<'a> {
    pub buffer: &'a mut dyn Buffer,
    pub format: &'a Arc<Format>,
    pub timing: Timing,
    /// Whether data is missing between the last frame and this one.
    pub discont: bool,
    /// The index of the input that the frame came from.
    pub stream: usize,
    /// Replaced with the class's results by the time the call returns.
    pub analytics: Option<Arc<Analytics>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pad {
    Src,
    TextSrc,
}

impl Pad {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Src => "src",
            Self::TextSrc => "text_src",
        }
    }
}

/// Something that a class produced in a frame's place, or beside it.
pub struct Output {
    pub pad: Pad,
    pub data: Data,
    /// A picture's size, which can differ from the last one's.
    pub size: Option<Size>,
    pub timing: Timing,
    pub analytics: Option<Arc<Analytics>>,
}

/// An element's way downstream. The core calls it without the GIL, so it may block.
pub trait Outlet {
    /// The format of the `src` pad. `None` for a sink.
    fn format(&self) -> Option<Arc<Format>>;

    /// Whether anything listens on `text_src`.
    fn has_text_src(&self) -> bool;

    /// `Break` abandons the rest of the call's outputs.
    fn push(&mut self, output: Output) -> ControlFlow<()>;

    /// Tells downstream not to wait for data in this time.
    fn gap(&mut self, pad: Pad, timing: Timing);
}

/// The outlet of a sink.
pub struct Nowhere;

impl Outlet for Nowhere {
    fn format(&self) -> Option<Arc<Format>> {
        None
    }

    fn has_text_src(&self) -> bool {
        false
    }

    fn push(&mut self, _: Output) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn gap(&mut self, _: Pad, _: Timing) {}
}
