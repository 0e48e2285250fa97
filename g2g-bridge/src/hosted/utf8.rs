//! Keeps the characters of a text stream's frames whole.

use std::borrow::Cow;

use g2g_core::{Frame, FrameTiming};
use pyml_media::Utf8Carry;

use crate::memory::output::system;

#[derive(Default)]
pub(crate) struct Utf8Joiner(Utf8Carry);

impl Utf8Joiner {
    /// The whole characters so far. `None` if the block added none.
    pub(crate) fn complete(&mut self, mut block: Frame) -> Option<Frame> {
        match block.domain.as_system_slice().map(|bytes| self.0.complete(bytes)) {
            Some(Cow::Owned(text)) if text.is_empty() => return None,
            Some(Cow::Owned(text)) => block.domain = system(text.into()),
            _ => {}
        }
        Some(block)
    }

    pub(crate) fn end(&mut self) -> Option<Frame> {
        Some(Frame::new(system(self.0.end()?.into()), FrameTiming::default(), 0))
    }
}
