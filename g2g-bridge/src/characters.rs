//! A file's blocks can end inside a character. This moves each cut to the character's start.

use g2g_core::{Frame, FrameTiming, MemoryDomain, SystemSlice};
use pyml_host::whole_characters;

/// The start of a character that the last block cut short.
#[derive(Default)]
pub(crate) struct Characters(Vec<u8>);

impl Characters {
    /// The whole characters so far. `None` if the block added none.
    pub(crate) fn complete(&mut self, mut block: Frame) -> Option<Frame> {
        let is_cut = |bytes: &&[u8]| !self.0.is_empty() || whole_characters(bytes) < bytes.len();
        let Some(bytes) = block.domain.as_system_slice().filter(is_cut) else { return Some(block) };
        let mut text = [&self.0, bytes].concat();
        self.0 = text.split_off(whole_characters(&text));
        block.domain = memory(text)?;
        Some(block)
    }

    /// What a stream that ends inside a character leaves over.
    pub(crate) fn end(&mut self) -> Option<Frame> {
        Some(Frame::new(memory(std::mem::take(&mut self.0))?, FrameTiming::default(), 0))
    }
}

fn memory(text: Vec<u8>) -> Option<MemoryDomain> {
    (!text.is_empty()).then(|| MemoryDomain::System(SystemSlice::from_boxed(text.into())))
}
