//! GStreamer's types, as the driver carries them.

use std::sync::Arc;

use pyml_host::{Backend, Input};
use pyml_media::{Analytics, Error, ErrorKind, Format, Segment, Timing};

use crate::caps::stream::StreamCaps;
use crate::elements::batch::{Batch, StreamInfo};
use crate::elements::pads::TimeSegment;
use crate::memory::input::InputBuffer;
use crate::memory::output;

pub(crate) struct Gst;

#[derive(Clone, Default)]
pub(crate) struct Route {
    /// What the class's results must be. `None` for a sink.
    pub(crate) caps: Option<Arc<StreamCaps>>,
    /// The stream that they belong to, between `streammux` and `streamdemux`.
    pub(crate) muxed: Option<Arc<StreamInfo>>,
}

impl Route {
    pub(crate) fn to(caps: Option<Arc<StreamCaps>>) -> Self {
        Self { caps, muxed: None }
    }
}

pub(crate) enum Event {
    Plain(gst::Event),
    /// A gap in one stream of a batch.
    MuxedGap(Box<StreamInfo>, Timing),
    /// What has gathered since the last of these leaves in this batch, or after `drain` in one of its own.
    EndOfBatch(Option<Batch>),
}

impl Backend for Gst {
    type Buffer = InputBuffer;
    type Route = Route;
    type Event = Event;
    type Error = gst::FlowError;

    fn input_format(buffer: &InputBuffer) -> &Arc<Format> {
        &buffer.caps.format
    }

    fn output_format(route: &Route) -> Option<&Arc<Format>> {
        Some(&route.caps.as_ref()?.format)
    }

    fn share(buffer: &InputBuffer) -> Result<InputBuffer, Error> {
        Ok(buffer.share())
    }

    fn make_holdable(buffer: &InputBuffer) -> Result<bool, Error> {
        buffer.make_holdable()
    }

    fn flow_error(cause: &Error) -> gst::FlowError {
        match cause.kind() {
            ErrorKind::Exiting => gst::FlowError::Flushing,
            ErrorKind::Caps => gst::FlowError::NotNegotiated,
            _ => gst::FlowError::Error,
        }
    }
}

/// What timestamps mean in a segment, or in one that is not in time.
pub(crate) fn segment(of: Option<&TimeSegment>) -> Segment {
    let Some(of) = of else { return Segment::default() };
    let nanoseconds = |time: Option<gst::ClockTime>| time.map_or(0, u64::from);
    let played = nanoseconds(of.offset()) as f64 / of.rate().abs();
    Segment {
        start: nanoseconds(of.start()),
        stop: of.stop().map(u64::from),
        time: nanoseconds(of.time()) as i64,
        base: nanoseconds(of.base()) as i64 - played as i64,
        rate: of.rate(),
        applied_rate: of.applied_rate(),
    }
}

/// A buffer as stream 0 and with no running time.
pub(super) fn input(
    buffer: gst::Buffer,
    caps: Arc<StreamCaps>,
    analytics: Option<Arc<Analytics>>,
    route: Route,
) -> Input<Gst> {
    Input {
        stream: 0,
        timing: output::timing(&buffer),
        segment: Segment::default(),
        rotation: Default::default(),
        is_live: false,
        running_time: None,
        discont: buffer.flags().contains(gst::BufferFlags::DISCONT),
        analytics,
        buffer: InputBuffer::new(buffer, caps, route.caps.is_some())
            .of_stream(route.muxed.clone().map(|info| info as _)),
        route,
    }
}
