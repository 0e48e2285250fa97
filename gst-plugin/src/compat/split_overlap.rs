//! `splitmuxsrc` in GStreamer 1.22 starts each MP4 part with B-frames too early, by their reordering
//! delay. The decoder then repeats timestamps at each join, and every later frame is early. 1.28 and
//! g2g do not.
//! Test: `test_stream_time_starts_at_zero_in_any_container` in tests/pipelines/test_times.py.

use pyml_media::{Segment, Timing};

/// `splitmuxsrc` adds this many nanoseconds to every timestamp, by which its segments are known.
const OFFSET: i64 = 1_000_000_000_000;

/// Lasts for one segment of decoded video.
#[derive(Default)]
pub(crate) struct Overlap {
    /// The last frame's start and end, once moved.
    last: Option<(u64, u64)>,
    total: u64,
}

impl Overlap {
    pub(crate) fn of(segment: &Segment) -> Option<Self> {
        (segment.start as i64 - segment.time == OFFSET && segment.rate > 0.0).then(Self::default)
    }

    /// By how much the next frame is early.
    pub(crate) fn before(&mut self, timing: Timing) -> u64 {
        if let Some((pts, end)) = timing.pts.zip(timing.end()) {
            if let Some((_, next)) = self.last.filter(|(last, _)| pts + self.total <= *last) {
                self.total = next - pts;
            }
            self.last = Some((pts + self.total, end + self.total));
        }
        self.total
    }
}
