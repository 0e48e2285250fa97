//! The latest frames, from which a clip starts.

use std::collections::VecDeque;

use crate::companion::ClipFrame;

/// About what a frame takes besides its pixels.
const OVERHEAD: usize = 1024;

#[derive(Default)]
pub(super) struct History {
    /// In running time.
    pub(super) frames: VecDeque<ClipFrame>,
    bytes: usize,
}

impl History {
    /// Keeps `span` before the new frame. False if that would take more than `most_bytes`.
    pub(super) fn add(&mut self, frame: ClipFrame, span: u64, most_bytes: usize) -> bool {
        let (start, mut is_whole) = (frame.time.saturating_sub(span), true);
        self.bytes += frame.kept.bytes + OVERHEAD;
        while let Some(oldest) = self.frames.front()
            && (oldest.time < start || self.bytes > most_bytes)
        {
            is_whole &= oldest.time < start;
            self.bytes -= oldest.kept.bytes + OVERHEAD;
            self.frames.pop_front();
        }
        self.frames.push_back(frame);
        is_whole
    }
}
