//! Frames as hooks get them: memory, format, times and analytics.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cuda::Device;
use crate::{Analytics, Format, Orientation, Owner, Result, Segment, View};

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

/// The flags and metas of a frame that a class has kept.
pub type Metas = Arc<dyn Any + Send + Sync>;

/// A backend's hold on one frame's memory.
///
/// # Safety
///
/// The view that `map` returns must stay valid until the buffer is dropped, mapped again or pushed
/// downstream, or else as long as the owner that `surrender` returns. If it is writable, nothing
/// else may use that memory in that time.
pub unsafe trait Buffer: Any {
    /// Ends any earlier mapping. Memory that is shared is copied if it is to be written.
    fn map(&self, writable: bool) -> Result<View>;

    /// Where the memory is, found without mapping it. `None` for system memory.
    fn device(&self) -> Option<Device>;

    /// Whether mapping it for writing would copy it.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether its source would stall if many such buffers were held, as a camera's does.
    fn is_from_bounded_pool(&self) -> bool {
        false
    }

    /// When the frame was captured, in nanoseconds since 1970 in UTC, if its source says.
    fn capture_time(&self) -> Option<u64> {
        None
    }

    /// The size of an audio buffer, found without mapping it.
    fn audio_bytes(&self) -> Option<usize> {
        None
    }

    /// What an output would inherit from it, as a buffer of the backend's with no memory. It is
    /// asked for when Python keeps the frame. By default there is nothing.
    fn metas(&self) -> Option<Metas> {
        None
    }

    /// Gives the mapped memory up for good, because Python kept it. A frame
    /// that is still to be pushed downstream is then a copy.
    fn surrender(&self) -> Owner;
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

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pts {
            Some(pts) => write!(f, "pts {:.3} s", pts as f64 / 1e9),
            None => f.write_str("no pts"),
        }
    }
}

/// One input of a hook.
pub struct Frame<'a> {
    pub buffer: &'a dyn Buffer,
    pub format: &'a Arc<Format>,
    pub timing: Timing,
    pub segment: Segment,
    /// What took the image as it was stored to the upright one that `format` describes.
    pub orientation: Orientation,
    /// Whether its own source makes frames in real time.
    pub is_live: bool,
    /// Whether data is missing between the last frame and this one.
    pub discont: bool,
    /// The index of the input that the frame came from.
    pub stream: usize,
    /// For `process_objects`, the indexes of the boxes that it is to get.
    pub due: Option<Arc<[usize]>>,
    /// Replaced with the class's results by the time the call returns.
    pub analytics: Option<Arc<Analytics>>,
}

/// Where a frame is in its media and in the world, in nanoseconds. Unlike `pts`, these do not
/// depend on the container or the backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct MediaTimes {
    pub stream_time: Option<u64>,
    pub capture_time: Option<u64>,
}

impl Frame<'_> {
    #[inline]
    pub fn stream_time(&self) -> Option<u64> {
        self.segment.stream_time(self.timing.pts?)
    }

    #[inline]
    pub fn media_times(&self) -> MediaTimes {
        MediaTimes { stream_time: self.stream_time(), capture_time: self.buffer.capture_time() }
    }
}

/// A [`Frame`] that can go to another thread.
pub struct OwnedFrame {
    pub buffer: Arc<dyn Buffer + Send + Sync>,
    pub format: Arc<Format>,
    pub timing: Timing,
    pub segment: Segment,
    pub orientation: Orientation,
    pub is_live: bool,
    pub discont: bool,
    pub stream: usize,
    pub analytics: Option<Arc<Analytics>>,
}

impl OwnedFrame {
    /// Moves the analytics into the frame.
    pub fn frame(&mut self) -> Frame<'_> {
        let Self { timing, segment, orientation, is_live, discont, stream, .. } = *self;
        let analytics = self.analytics.take();
        Frame {
            buffer: &*self.buffer,
            format: &self.format,
            timing,
            segment,
            orientation,
            is_live,
            discont,
            stream,
            due: None,
            analytics,
        }
    }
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
