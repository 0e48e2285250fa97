//! g2g 0.12's `concat` moves each input's timestamps by the last one of the input before it, and
//! passes their segments on unchanged. So a file that does not start at 0 leaves a gap, of an hour
//! for MPEG-TS; decoded frames, which have no duration, overlap by one; and frames fall outside
//! their segment. Each input is therefore given to it in stream time, with durations.
//! It also never announces a later input's caps, so those go to it as a packet.
//!
//! Test: `test_stream_time_counts_on_across_joined_files`, and the one on their sizes,
//! in tests/pipelines/test_times.py.

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{DynMultiInputElement, GraphNode, GraphNodeRef, PadRequest};
use g2g_core::{
    Caps, CapsConstraint, ConfigureOutcome, ElementMetadata, FrameTiming, G2gError, Graph,
    MultiInputElement, NodeId, OutputSink, PipelinePacket, PropError, PropValue, PropertySpec,
};
use pyml_media::Segment;

use crate::compat::input_probe::InputProbe;
use crate::follow::outputs::delegate;
use crate::memory::input;

pub(crate) fn wrap(graph: &mut Graph<GraphNode>) {
    for node in (0..graph.node_count() as u32).map(NodeId) {
        let Some(node) = graph.element_mut(node) else { continue };
        *node = match std::mem::replace(node, GraphNode::element(InputProbe::default())) {
            GraphNodeRef::Muxer(inner)
                if inner.metadata().long_name == "Concat"
                    && inner.get_property("adjust-base") == Some(PropValue::Bool(true)) =>
            {
                let inputs = vec![InputTimes::default(); inner.input_count()];
                GraphNodeRef::Muxer(Box::new(Concat { inner, inputs }))
            }
            other => other,
        };
    }
}

struct Concat {
    inner: Box<dyn DynMultiInputElement>,
    inputs: Vec<InputTimes>,
}

#[derive(Clone, Default)]
struct InputTimes {
    segment: Segment,
    last_pts: Option<u64>,
    /// Those of its next frame, if they are new.
    caps: Option<Caps>,
}

impl InputTimes {
    fn restamp(&mut self, timing: &mut FrameTiming) {
        let Some(pts) = timing.pts() else { return };
        let stream_time = |time| self.segment.stream_time(time).unwrap_or(0);
        timing.map_dts(stream_time);
        timing.pts_ns = stream_time(pts);
        if let Some(last) = self.last_pts.replace(pts).filter(|_| timing.duration_ns == 0) {
            timing.duration_ns = pts.saturating_sub(last);
        }
    }
}

impl MultiInputElement for Concat {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn process<'a>(
        &'a mut self,
        index: usize,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        match &mut packet {
            PipelinePacket::DataFrame(frame) => self.inputs[index].restamp(&mut frame.timing),
            PipelinePacket::Segment(segment) => {
                self.inputs[index].segment = input::segment(&std::mem::take(segment));
            }
            _ => {}
        }
        let is_frame = matches!(packet, PipelinePacket::DataFrame(_));
        let caps = self.inputs[index].caps.take_if(|_| is_frame && index > 0);
        Box::pin(async move {
            if let Some(caps) = caps {
                self.inner.process(index, PipelinePacket::CapsChanged(caps), out).await?;
            }
            self.inner.process(index, packet, out).await
        })
    }

    fn configure_pipeline(
        &mut self,
        index: usize,
        caps: &Caps,
    ) -> Result<ConfigureOutcome, G2gError> {
        self.inputs[index].caps = Some(caps.clone());
        self.inner.configure_pipeline(index, caps)
    }

    delegate! { &self:
        fn input_count() -> usize;
        fn output_follows_input() -> Option<usize>;
        fn input_pad_index(request: &PadRequest, ordinal: usize) -> Option<usize>;
        fn caps_constraint_as_input(input: usize) -> CapsConstraint<'_>;
        fn caps_constraint_for_output() -> Result<CapsConstraint<'_>, G2gError>;
        fn output_caps() -> Result<Caps, G2gError>;
        fn properties() -> &'static [PropertySpec];
        fn get_property(name: &str) -> Option<PropValue>;
        fn metadata() -> ElementMetadata;
    }

    delegate! { &mut self:
        fn set_property(name: &str, value: PropValue) -> Result<(), PropError>;
    }

    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }
}
