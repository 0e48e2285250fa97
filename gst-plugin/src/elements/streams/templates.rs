//! What `gst-inspect-1.0` shows of the muxer and the demuxer.

use gst::subclass::ElementMetadata;
use gst::{PadDirection, PadPresence, PadTemplate};

use crate::caps::batch;

pub(super) fn metadata(name: &str, class: &str, description: &str) -> ElementMetadata {
    ElementMetadata::new(name, class, description, "The pyml developers")
}

/// The pad that has the batches.
pub(super) fn batches(direction: PadDirection) -> PadTemplate {
    let name = if direction == PadDirection::Sink { "sink" } else { "src" };
    PadTemplate::new(name, direction, PadPresence::Always, &batch::CAPS).expect("a valid template")
}

/// The request pads that have a stream each.
pub(super) fn streams(direction: PadDirection) -> PadTemplate {
    let name = if direction == PadDirection::Sink { "sink_%u" } else { "src_%u" };
    PadTemplate::new(name, direction, PadPresence::Request, &batch::STREAM_CAPS)
        .expect("a valid template")
}
