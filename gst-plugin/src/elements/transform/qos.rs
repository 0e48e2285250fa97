//! Sheds video frames that would reach the sink too late.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gst::prelude::*;

/// The most to aim ahead by, in nanoseconds. Loading a model makes one frame very late.
const MAX_LEAD: u64 = 500_000_000;

#[derive(Default)]
pub(super) struct Qos {
    /// The running time before which frames are late. 0 while none are.
    earliest: AtomicU64,
    processed: AtomicU64,
    dropped: AtomicU64,
}

impl Qos {
    pub(super) fn reset(&self) {
        self.earliest.store(0, Relaxed);
    }

    pub(super) fn update(&self, event: &gst::event::Qos) {
        let (_, _, lateness, timestamp) = event.get();
        // The next frame takes as long as this one did, so aim as far ahead again.
        let earliest = u64::try_from(lateness)
            .ok()
            .zip(timestamp)
            .map(|(late, at)| at.nseconds().saturating_add(late + late.min(MAX_LEAD)));
        self.earliest.store(earliest.unwrap_or(0), Relaxed);
    }

    /// Whether a sink has reported being behind. Counts the frame as processed.
    pub(super) fn is_behind(&self) -> bool {
        self.processed.store(self.processed.load(Relaxed) + 1, Relaxed);
        self.earliest.load(Relaxed) != 0
    }

    /// Whether to drop `buffer`, in which case the application is told.
    pub(super) fn sheds(
        &self,
        element: &gst::Element,
        buffer: &gst::BufferRef,
        segment: &gst::Segment,
    ) -> bool {
        let Some(segment) = segment.downcast_ref::<gst::ClockTime>() else { return false };
        let running_time = segment.to_running_time(buffer.pts());
        if running_time.is_none_or(|time| time.nseconds() >= self.earliest.load(Relaxed)) {
            return false;
        }
        let dropped = self.dropped.fetch_add(1, Relaxed) + 1;
        let processed = self.processed.fetch_sub(1, Relaxed) - 1;
        let message = gst::message::Qos::builder(false)
            .running_time(running_time)
            .stream_time(segment.to_stream_time(buffer.pts()))
            .timestamp(buffer.pts())
            .duration(buffer.duration())
            .stats(processed.buffers(), dropped.buffers())
            .src(element);
        // There is nobody to tell when the element has no bus.
        let _ = element.post_message(message.build());
        true
    }
}
