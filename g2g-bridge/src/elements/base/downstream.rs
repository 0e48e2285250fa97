//! Everything that leaves an element: caps and frames, in the right order.

use std::ops::ControlFlow;
use std::sync::Arc;

use g2g_core::{
    Caps, Dim, Frame, FrameMetaSet, FrameTiming, G2gError, PipelinePacket, Segment, Transform,
};
use pyml_catalogue::Value;
use pyml_media::{Format, Outlet, Output, Pad, Timing};

use super::links::PacketSink;
use crate::caps;
use crate::caps::stream::StreamCaps;
use crate::compat::gap;
use crate::hosted::Hosted;
use crate::hosted::property_specs::Extra;
use crate::memory::{device, input};
use crate::meta::Labels;

#[derive(Default)]
pub(crate) struct Downstream {
    /// The caps that the `src` link has, if they are known.
    pub(crate) sent: Option<Caps>,
    /// The latest segment to come through the element.
    pub(crate) segment: Segment,
    pub(crate) has_text_src: bool,
    pub(crate) labels: Labels,
    /// The least number that the next frame may have, on `src` and on `text_src`.
    sequences: [u64; 2],
}

impl Downstream {
    pub(crate) fn announce(
        &mut self,
        caps: &Caps,
        way: &mut dyn PacketSink,
    ) -> Result<(), G2gError> {
        if self.sent.as_ref() == Some(caps) {
            return Ok(());
        }
        self.sent = Some(caps.clone());
        way.send(Pad::Src, PipelinePacket::CapsChanged(caps.clone()))
    }

    pub(crate) fn push(
        &mut self,
        frame: Frame,
        caps: &Caps,
        way: &mut dyn PacketSink,
    ) -> Result<(), G2gError> {
        self.announce(caps, way)?;
        self.send(Pad::Src, frame, way)
    }

    /// g2g's sinks want rising numbers. A frame keeps its own where that allows it.
    fn send(
        &mut self,
        pad: Pad,
        mut frame: Frame,
        way: &mut dyn PacketSink,
    ) -> Result<(), G2gError> {
        let next = &mut self.sequences[pad as usize];
        frame.sequence = frame.sequence.max(*next);
        *next = frame.sequence.saturating_add(1);
        way.send(pad, PipelinePacket::DataFrame(frame))
    }
}

/// The way out for one call's results.
pub(crate) struct CallOutlet<'a> {
    pub(crate) downstream: &'a mut Downstream,
    pub(crate) hosted: &'a Hosted,
    pub(crate) way: &'a mut dyn PacketSink,
    /// What results on `src` must be. `None` for a sink.
    pub(crate) stream: Option<&'a StreamCaps>,
    pub(crate) on_device: bool,
    /// The frame that the results replace.
    pub(crate) input: Option<(FrameTiming, &'a FrameMetaSet)>,
    /// How the last push went.
    pub(crate) flow: Result<(), G2gError>,
}

impl CallOutlet<'_> {
    fn send(&mut self, output: Output) -> Result<(), G2gError> {
        let Output { pad, data, size, timing, analytics } = output;
        let stream = self.stream.ok_or(G2gError::NotConfigured)?;
        let pts_ns = timing.pts.unwrap_or(FrameTiming::PTS_NONE);
        let timing = FrameTiming {
            pts_ns,
            dts_ns: FrameTiming::DTS_NONE,
            duration_ns: timing.duration.unwrap_or(0),
            keyframe: true,
            ..self.input.map(|(timing, _)| timing).unwrap_or_default()
        };
        let memory = match size.filter(|_| self.on_device) {
            Some(size) => device::adopt(data, size),
            None => input::adopt(data),
        };
        let memory = memory.map_err(|cause| self.hosted.fail(&cause))?;
        let mut frame = Frame::new(memory, timing, 0);
        // A picture keeps what still holds of the one that it replaces, such as a time code.
        if let (Some((_, meta)), Some(_)) = (self.input, size) {
            frame.meta = meta.clone();
            frame.meta.propagate(Transform::Scale);
        }
        self.downstream.labels.write(&mut frame.meta, analytics);
        match (pad, size) {
            (Pad::TextSrc, _) => self.downstream.send(pad, frame, self.way),
            (Pad::Src, None) => self.downstream.push(frame, &stream.caps, self.way),
            (Pad::Src, Some(size)) => {
                let sized =
                    caps::with_size(&stream.caps, Dim::Fixed(size.width), Dim::Fixed(size.height));
                self.downstream.push(frame, &sized, self.way)
            }
        }
    }
}

impl Outlet for CallOutlet<'_> {
    fn format(&self) -> Option<Arc<Format>> {
        self.stream.map(|stream| stream.result_format(self.on_device))
    }

    fn has_text_src(&self) -> bool {
        self.downstream.has_text_src
    }

    fn push(&mut self, output: Output) -> ControlFlow<()> {
        self.flow = self.send(output);
        if self.flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn gap(&mut self, pad: Pad, timing: Timing) {
        if let (Pad::Src, Some(pts), Ok(())) = (pad, timing.pts, &self.flow)
            && self.hosted.extra(Extra::Gaps) == Value::Bool(true)
        {
            let report = gap::report(self.downstream.segment, pts);
            self.flow = self.way.send(pad, PipelinePacket::Segment(report));
        }
    }
}
