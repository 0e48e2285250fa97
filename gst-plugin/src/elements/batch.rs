//! What travels between `streammux` and `streamdemux`.
//!
//! A batch is an empty buffer whose meta holds the streams' own buffers.

use std::sync::{Arc, LazyLock};

use gst::glib;
use gst::meta::CustomMeta;
use pyml_media::Timing;

use super::pads::TimeSegment;
use crate::caps::stream::StreamCaps;
use crate::memory::output;

const STREAM_EVENT: &str = "pyml-stream-event";

static META: LazyLock<&str> = LazyLock::new(|| {
    let name = "GstPymlBatchMeta";
    CustomMeta::register(name, &[]);
    name
});

/// All that a stream's events have said so far. Every slot has it, so that a
/// batch that is lost, as in a leaky queue, takes only its frames with it.
#[derive(Clone)]
pub(crate) struct StreamInfo {
    /// The number of the muxer's input.
    pub(crate) index: usize,
    pub(crate) caps: Arc<StreamCaps>,
    pub(crate) segment: TimeSegment,
    /// Its stream-start, and its other sticky events.
    pub(crate) sticky_events: Arc<[gst::Event]>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Frame(gst::Buffer),
    Gap(Timing),
}

#[derive(Clone, glib::Boxed)]
#[boxed_type(name = "GstPymlBatch")]
pub(crate) struct Batch {
    pub(crate) slots: Vec<(StreamInfo, Content)>,
    /// The index of each of the muxer's inputs, and whether it has ended.
    pub(crate) inputs: Vec<(usize, bool)>,
    pub(crate) timing: Timing,
    /// When the muxer made it, on the system's clock.
    pub(crate) made_at: u64,
}

impl Batch {
    pub(crate) fn pack(self) -> gst::Buffer {
        let mut carrier = gst::Buffer::new();
        let buffer = carrier.make_mut();
        buffer.set_pts(output::clock_time(self.timing.pts));
        buffer.set_duration(output::clock_time(self.timing.duration));
        CustomMeta::add(buffer, &META).expect("registered").mut_structure().set("batch", self);
        carrier
    }

    /// The frames are writable if the carrier was.
    pub(crate) fn unpack(carrier: gst::Buffer) -> pyml_media::Result<Self> {
        let meta = CustomMeta::from_buffer(&carrier, &META).ok();
        let batch = meta.and_then(|meta| meta.structure().get::<&Self>("batch").ok().cloned());
        let lost =
            || pyml_media::error!(Memory, "a batch has lost its frames since streammux made it");
        Ok(Self { timing: output::timing(&carrier), ..batch.ok_or_else(lost)? })
    }
}

/// Wraps an upstream event that concerns one stream alone.
pub(crate) fn address(index: usize, event: gst::Event) -> gst::Event {
    let envelope = gst::Structure::builder(STREAM_EVENT).field("index", index as u64);
    gst::event::CustomUpstream::new(envelope.field("event", event).build())
}

/// Undoes [`address`].
pub(crate) fn addressed(event: &gst::Event) -> Option<(usize, gst::Event)> {
    let envelope = event.structure().filter(|envelope| envelope.has_name(STREAM_EVENT))?;
    Some((envelope.get::<u64>("index").ok()? as usize, envelope.get("event").ok()?))
}
