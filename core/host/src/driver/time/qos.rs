//! Decides which frames would reach the sink too late.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pyml_media::Timing;

use crate::driver::backend::Late;

/// The most to aim ahead by, in nanoseconds. Loading a model makes one frame very late.
const MAX_LEAD: u64 = 500_000_000;

/// Reports come from any thread. Frames come from one, so their counts need no atomic addition.
#[derive(Default)]
pub(in crate::driver) struct Qos {
    /// The running time before which frames are late. 0 while none are.
    earliest: AtomicU64,
    processed: AtomicU64,
    dropped: AtomicU64,
    has_just_dropped: AtomicBool,
}

impl Qos {
    pub(in crate::driver) fn report(&self, running_time: u64, lateness: i64) {
        // The next frame takes as long as this one did, so aim as far ahead again.
        let late = u64::try_from(lateness).ok().filter(|late| *late > 0);
        let earliest = late.map(|late| running_time.saturating_add(late + late.min(MAX_LEAD)));
        self.earliest.store(earliest.unwrap_or(0), Relaxed);
    }

    pub(in crate::driver) fn reset(&self) {
        self.earliest.store(0, Relaxed);
    }

    #[inline]
    pub(in crate::driver) fn is_late(&self, running_time: u64) -> bool {
        running_time < self.earliest.load(Relaxed)
    }

    pub(in crate::driver) fn count_drop(&self, timing: Timing, running_time: u64) -> Late {
        self.has_just_dropped.store(true, Relaxed);
        let dropped = self.dropped.fetch_add(1, Relaxed) + 1;
        Late { timing, running_time, processed: self.processed.load(Relaxed), dropped }
    }

    /// Counts a frame that is in time. Returns whether the one before it was dropped.
    #[inline]
    pub(in crate::driver) fn count_processed(&self) -> bool {
        self.processed.store(self.processed.load(Relaxed) + 1, Relaxed);
        self.has_just_dropped.load(Relaxed) && self.has_just_dropped.swap(false, Relaxed)
    }

    pub(in crate::driver) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
