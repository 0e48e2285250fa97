//! Lets a batch that has failed be tried frame by frame, so that one bad frame costs no other.

use std::sync::Arc;

use pyml_media::{Access, Analytics, Block, OwnedFrame, Result};

use super::slot::Run;
use crate::remote::Arena;

/// A frame as it was before a call, which may have changed it and then failed.
pub(super) struct Snapshot {
    analytics: Option<Arc<Analytics>>,
    pixels: Option<Block>,
}

impl Snapshot {
    pub(super) fn take(frame: &OwnedFrame, run: &Run) -> Result<Self> {
        // A remote worker that edits a copy gives it back only from a call that succeeds.
        let is_in_place = || frame.buffer.map(false).map(|view| Arena::holds(&view));
        let may_change = run.contract.access == Access::Write
            && (!run.contract.plan.is_remote() || is_in_place()?);
        let copy = || {
            let view = frame.buffer.map(false)?;
            let block = Block::reuse(None, view.shapes(), view.device())?;
            run.host.stats().copies.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            // SAFETY: the buffer is mapped, and the block is new.
            unsafe { view.copy_to(block.view()) }.map(|()| block)
        };
        let pixels = may_change.then(copy).transpose()?;
        Ok(Self { analytics: frame.analytics.clone(), pixels })
    }

    /// Fails if the frame's memory has gone to a class that kept it.
    pub(super) fn restore(self, frame: &mut OwnedFrame, run: &Run) -> Result<()> {
        frame.analytics = self.analytics;
        if !run.contract.access.shows(&frame.format) {
            return Ok(());
        }
        let view = frame.buffer.map(self.pixels.is_some())?;
        // SAFETY: the buffer is mapped for writing, and has the shape that was copied.
        self.pixels.map_or(Ok(()), |block| unsafe { block.view().copy_to(&view) })
    }
}
