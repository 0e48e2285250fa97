//! g2g 0.12 has no packet for a gap, so an aggregator would wait for ever for a frame that was
//! dropped. The current segment is sent again with a later position in its place.
//!
//! Test: `test_an_aggregator_does_not_wait_for_dropped_frames` in tests/g2g/test_runners.py.

use g2g_core::Segment;

/// The property that has a hosted transform report each frame that it drops.
/// A hosted element with several inputs then need not wait for that frame.
pub const GAPS_PROPERTY: &str = "host-gaps";

/// Says that no frame which starts before `pts` is still to come.
pub(crate) fn report(current: Segment, pts: u64) -> Segment {
    Segment { position: pts, ..current }
}

/// Whether `next` reports a gap, and starts nothing new.
pub(crate) fn is_report(next: Segment, current: Segment) -> bool {
    next.position > current.position && next == report(current, next.position)
}

/// The running time of the latest gap, if `segment` has had one.
pub(crate) fn time(segment: Segment) -> Option<u64> {
    segment.to_running_time(segment.position).filter(|_| segment.position > segment.start)
}
