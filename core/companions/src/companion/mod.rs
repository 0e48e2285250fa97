//! What a companion implements, and what it is given.

mod clip_encoder;
mod context;
pub(crate) mod labels;
mod properties;
mod text;

use std::sync::Arc;

use pyml_catalogue::{PropertySpec, Role};
use pyml_host::runtime::{Disposition, Emitter, StreamEvent};
use pyml_media::{Access, Analytics, Error, ErrorKind, Frame, Result};

pub use self::clip_encoder::{ClipEncoder, ClipFrame, KeptImage};
pub(crate) use self::context::{Context, seconds};
pub(crate) use self::properties::{Properties, property};
pub(crate) use self::text::with_text;

/// Raw video of any format, in any memory.
pub(crate) const ANY_VIDEO: &str = "video/x-raw; video/x-raw(memory:CUDAMemory); video/x-raw(ANY)";

/// All that is known of a companion before it runs.
pub(crate) struct Definition {
    /// What follows `mp_` or `pyml_` in its element's name.
    pub(crate) stem: &'static str,
    pub(crate) class: &'static str,
    pub(crate) doc: &'static str,
    pub(crate) role: Role,
    pub(crate) properties: fn() -> Vec<PropertySpec>,
    /// The caps that it takes, and what it does with their pixels.
    pub(crate) input: fn(&Properties) -> (String, Access),
    pub(crate) start: fn(Context, &Properties) -> Result<Box<dyn Companion>>,
}

/// A companion during one run. Behind `streammux` it gets every stream's frames, and keeps a
/// state for each `frame.stream`.
pub(crate) trait Companion: Send {
    /// Takes up the properties that can change while playing. Called before the first frame too.
    fn configure(&mut self, _properties: &Properties) {}

    /// `muxed` is the frame's stream, if it came in a batch of several.
    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        emitter: &mut dyn Emitter,
    ) -> Result<Disposition>;

    /// For one that revises a frame's analytics by later frames, the nanoseconds for which frames
    /// are to be held. It takes the analytics in `process`, and gives them back in `release`.
    fn hold_time(&self) -> Option<u64> {
        None
    }

    /// The analytics of the stream's oldest held frame, which is leaving.
    fn release(&mut self, _stream: usize) -> Option<Arc<Analytics>> {
        None
    }

    /// By default, gaps and segments mean nothing to it.
    fn event(&mut self, _event: StreamEvent, _emitter: &mut dyn Emitter) -> Result<()> {
        Ok(())
    }

    /// One of a muxer's streams has gone, and another may get its number. By default there is nothing to forget.
    fn end_stream(&mut self, _stream: usize) -> Result<()> {
        Ok(())
    }

    /// Follows a seek. By default there is nothing to forget.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once files are complete and alerts are sent. It is called at the end of the
    /// stream, after which a seek may bring more, and again at the stop.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// For a file that cannot be read or written.
pub(crate) fn io_error(cause: String) -> Error {
    Error::new(ErrorKind::Io, cause)
}

/// For a property whose value cannot be used.
pub(crate) fn property_error(cause: String) -> Error {
    Error::new(ErrorKind::Property, cause)
}
