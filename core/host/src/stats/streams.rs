//! The counts of each stream.

use std::collections::BTreeMap;

use parking_lot::Mutex;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StreamCounts {
    /// Those that the class was given.
    pub(crate) frames: u64,
    pub(crate) drops: u64,
    /// Nanoseconds from their arrival until their results were ready to leave.
    pub(crate) total_delay: u64,
    pub(crate) longest_delay: u64,
}

impl StreamCounts {
    pub(crate) fn mean_delay(self) -> u64 {
        self.total_delay / self.frames.max(1)
    }
}

/// A lone stream that is not live, and is worked on inline, is spared these: it has the element's own.
#[derive(Default)]
pub(crate) struct Streams(Mutex<BTreeMap<usize, StreamCounts>>);

impl Streams {
    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(crate) fn count_frame(&self, stream: usize, delay: u64) {
        let mut all = self.0.lock();
        let counts = all.entry(stream).or_default();
        counts.frames += 1;
        counts.total_delay += delay;
        counts.longest_delay = counts.longest_delay.max(delay);
    }

    pub(super) fn count_drop(&self, stream: usize) {
        self.0.lock().entry(stream).or_default().drops += 1;
    }

    /// Empty unless a frame has been counted.
    pub(super) fn all(&self) -> BTreeMap<usize, StreamCounts> {
        Some(self.0.lock().clone())
            .filter(|all| all.values().any(|counts| counts.frames > 0))
            .unwrap_or_default()
    }
}
