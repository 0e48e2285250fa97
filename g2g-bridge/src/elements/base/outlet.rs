//! Turns what the driver delivers into packets, or into the slots of a batch.

use std::sync::Arc;

use g2g_core::meta::{Orientation, OrientationMeta, WallClockMeta};
use g2g_core::{
    BatchMeta, BatchStream, Caps, Dim, Frame, FrameTiming, G2gError, PipelinePacket, Segment,
    Transform,
};
use pyml_catalogue::Value;
use pyml_host::{Outlet, Output, log};
use pyml_media::{Analytics, Buffer, Pad, Timing};

use super::backend::{Event, G2g, Route};
use super::links::PacketSink;
use crate::caps;
use crate::compat::gap;
use crate::hosted::Hosted;
use crate::hosted::property_specs::Extra;
use crate::memory::input::InputFrame;
use crate::memory::{device, output};
use crate::meta::Labels;

pub(crate) type Flow = Result<(), G2gError>;

/// What has been sent.
#[derive(Default)]
pub(crate) struct Downstream {
    /// The caps that the `src` link has, if they are known.
    pub(crate) sent: Option<Caps>,
    pub(crate) has_text_src: bool,
    /// The latest segment to come through the element.
    segment: Segment,
    pub(super) labels: Labels,
    /// The least number that the next frame may have, on `src` and on `text_src`.
    sequences: [u64; 2],
    /// Behind `streammux`, the caps of each stream's latest result. A demuxer reads only these, not a slot's own.
    pub(super) muxed_caps: Option<Vec<Caps>>,
    /// The results that are to make the next batches.
    pub(super) slots: Vec<BatchStream>,
}

pub(super) struct PacketOutlet<'a> {
    pub(super) downstream: &'a mut Downstream,
    pub(super) hosted: &'a Hosted,
    pub(super) sink: &'a mut dyn PacketSink,
    /// Whether the job ends as soon as a frame has been forwarded.
    pub(super) is_last: bool,
}

impl PacketOutlet<'_> {
    pub(super) fn send_caps(&mut self, caps: &Caps) -> Flow {
        if self.downstream.sent.as_ref() == Some(caps) {
            return Ok(());
        }
        log!(self.hosted.bus, Debug, "sending caps {}", caps.to_gst_string());
        self.downstream.sent = Some(caps.clone());
        self.sink.send(Pad::Src, PipelinePacket::CapsChanged(caps.clone()))
    }

    /// Sends a segment or a flush down both pads.
    pub(super) fn send_both(&mut self, packet: impl Fn() -> PipelinePacket) -> Flow {
        if self.downstream.has_text_src {
            self.sink.send(Pad::TextSrc, packet())?;
        }
        self.sink.send(Pad::Src, packet())
    }

    /// g2g's sinks want rising numbers. A frame keeps its own where that allows it.
    fn number(&mut self, pad: Pad, mut frame: Frame) -> Frame {
        let next = &mut self.downstream.sequences[pad as usize];
        frame.sequence = frame.sequence.max(*next);
        *next = frame.sequence.saturating_add(1);
        frame
    }

    fn send_frame(&mut self, muxed: Option<usize>, frame: Frame, caps: &Caps) -> Flow {
        let frame = self.number(Pad::Src, frame);
        if let Some(index) = muxed {
            self.downstream.slots.push(BatchStream {
                index,
                caps: caps.clone(),
                frame: Some(frame),
            });
            return Ok(());
        }
        self.send_caps(caps)?;
        self.sink.send(Pad::Src, PipelinePacket::DataFrame(frame))
    }

    /// A batch has room for one frame of each stream, so further results make further batches.
    fn send_batches(&mut self, timing: Option<FrameTiming>) -> Flow {
        let mut slots = std::mem::take(&mut self.downstream.slots).into_iter().peekable();
        while let Some(first) = slots.next() {
            let timing = timing.or(first.frame.as_ref().map(|frame| frame.timing));
            let mut streams = vec![first];
            while let Some(slot) = slots.next_if(|it| streams.iter().all(|s| s.index != it.index)) {
                streams.push(slot);
            }
            let known = self.downstream.muxed_caps.as_mut().ok_or(G2gError::NotConfigured)?;
            for slot in &streams {
                known.get_mut(slot.index).ok_or(G2gError::CapsMismatch)?.clone_from(&slot.caps);
            }
            let caps = Caps::Batch { streams: known.clone() };
            let mut carrier =
                Frame::new(output::system(Box::default()), timing.unwrap_or_default(), 0);
            carrier.meta.attach(BatchMeta { streams });
            self.send_frame(None, carrier, &caps)?;
        }
        Ok(())
    }
}

impl Outlet<G2g> for PacketOutlet<'_> {
    fn has_text_src(&self) -> bool {
        self.downstream.has_text_src
    }

    fn push(&mut self, route: &Route, input: Option<&InputFrame>, output: Output) -> Flow {
        let Output { pad, data, size, timing, has_own_pts, analytics, .. } = output;
        let timing = self.sink.restamp(timing, has_own_pts);
        let caps = &route.caps.as_ref().ok_or(G2gError::NotConfigured)?.caps;
        let timing = FrameTiming {
            pts_ns: timing.pts.unwrap_or(FrameTiming::PTS_NONE),
            dts_ns: FrameTiming::DTS_NONE,
            duration_ns: timing.duration.unwrap_or(0),
            keyframe: true,
            ..input.map(|input| input.timing).unwrap_or_default()
        };
        let memory = match size.filter(|_| route.on_device) {
            Some(size) => device::adopt(data, size),
            None => output::adopt(data),
        };
        let mut frame = Frame::new(self.hosted.check(memory)?, timing, 0);
        // A video frame keeps what still holds of the one that it replaces, such as a time code.
        if let (Some(input), Some(_)) = (input, size) {
            frame.meta = input.metas();
            frame.meta.propagate(Transform::Scale);
            if route.is_upright && frame.meta.get::<OrientationMeta>().is_some() {
                frame.meta.attach(OrientationMeta { orientation: Orientation::Identity });
            }
        }
        if let Some(time) = input.filter(|_| size.is_none()).and_then(Buffer::capture_time) {
            frame.meta.attach(WallClockMeta { unix_nanos: time as i64 });
        }
        self.downstream.labels.write(&mut frame.meta, analytics);
        match (pad, size) {
            (Pad::TextSrc, _) => {
                let frame = self.number(pad, frame);
                self.sink.send(pad, PipelinePacket::DataFrame(frame))
            }
            (Pad::Src, None) => self.send_frame(route.muxed, frame, caps),
            (Pad::Src, Some(size)) => {
                let mut sized =
                    caps::with_size(caps, Dim::Fixed(size.width), Dim::Fixed(size.height));
                input.iter().for_each(|input| caps::keep_colours(input.format(), &mut sized));
                self.send_frame(route.muxed, frame, &sized)
            }
        }
    }

    fn forward(
        &mut self,
        route: &Route,
        input: &InputFrame,
        analytics: Option<Arc<Analytics>>,
        _: bool,
    ) -> Flow {
        let mut frame = self.hosted.check(input.take())?;
        let address = |analytics: &Option<Arc<Analytics>>| analytics.as_ref().map(Arc::as_ptr);
        if address(&input.analytics) != address(&analytics) {
            self.downstream.labels.write(&mut frame.meta, analytics);
        }
        if self.is_last {
            self.sink.expect_end();
        }
        self.send_frame(route.muxed, frame, &input.caps.caps)
    }

    fn gap(&mut self, _: &Route, pad: Pad, timing: Timing) -> Flow {
        match (pad, timing.pts) {
            (Pad::Src, Some(pts)) if self.hosted.extra(Extra::Gaps) == Value::Bool(true) => self
                .sink
                .send(pad, PipelinePacket::Segment(gap::report(self.downstream.segment, pts))),
            _ => Ok(()),
        }
    }

    fn event(&mut self, event: Event) -> Flow {
        match event {
            Event::Segment(segment) => {
                self.downstream.segment = segment;
                self.send_both(|| PipelinePacket::Segment(segment))
            }
            Event::EndOfBatch(timing) => self.send_batches(timing),
        }
    }
}
