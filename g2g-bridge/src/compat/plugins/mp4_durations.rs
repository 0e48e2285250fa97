//! g2g 0.12's `mp4mux` gives a frame with no duration the time since the one before. An MP4 file has
//! only durations, so at a variable frame rate, as from a phone, frames are shown at the wrong time.
//! This holds each video frame until the next has come, and gives it the time between the two.
//!
//! Test: `test_a_variable_frame_rate_keeps_its_times_in_an_mp4_file` in tests/g2g/ordinary/test_timing.py.

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, ByteStreamEncoding, Caps, Frame, G2gError, Graph, NodeId, PipelinePacket,
    Transform,
};

use crate::follow::effect::is_ours;
use crate::pass_through::{PassThrough, pass_through_methods};

pub(crate) fn is_mp4_muxer(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    use ByteStreamEncoding::{IsoBmff, Mp4};
    matches!(graph.element(node), Some(node @ GraphNodeRef::Muxer(muxer)) if !is_ours(node)
        && matches!(muxer.output_caps(), Ok(Caps::ByteStream { encoding: IsoBmff | Mp4 })))
}

pub(crate) fn insert(graph: &mut Graph<GraphNode>) {
    for link in 0..graph.edges().len() {
        if is_mp4_muxer(graph, graph.edges()[link].dst.node) {
            graph.insert_on_edge(link, GraphNode::element(Durations::default()));
        }
    }
}

#[derive(Default)]
struct Durations {
    is_video: bool,
    held: Option<PipelinePacket>,
}

fn decoding_time(frame: &Frame) -> Option<u64> {
    frame.timing.dts().or(frame.timing.pts())
}

impl PassThrough for Durations {
    fn configure(&mut self, caps: &Caps) -> Result<(), G2gError> {
        self.is_video = matches!(caps, Caps::CompressedVideo { .. });
        Ok(())
    }

    fn release(&mut self, next: &PipelinePacket) -> Option<PipelinePacket> {
        if let (Some(PipelinePacket::DataFrame(held)), PipelinePacket::DataFrame(next)) =
            (&mut self.held, next)
            && let Some((start, end)) = decoding_time(held).zip(decoding_time(next))
        {
            held.timing.duration_ns = end.saturating_sub(start);
        }
        self.held.take()
    }

    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if self.is_video
            && matches!(packet, PipelinePacket::DataFrame(frame) if frame.timing.duration_ns == 0)
        {
            self.held = Some(std::mem::replace(packet, PipelinePacket::Flush));
        }
        Ok(self.held.is_none())
    }
}

impl AsyncElement for Durations {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}
