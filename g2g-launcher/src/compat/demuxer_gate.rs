//! g2g 0.12's MP4 demuxer holds the whole file, and plays all of it although its source has ended.
//! Its runner also knows no position behind a muxer. So a gate follows each demuxer.
//!
//! Test: `test_a_stop_is_prompt_and_leaves_a_playable_file` in tests/application/test_stopping.py.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, G2gError, Graph, NodeId, OutputSink,
    PipelinePacket, Segment,
};

use crate::interrupt::Ending;

/// `position` gets the stream time of each packet that passes. Returns the gates.
pub(crate) fn insert(
    graph: &mut Graph<GraphNode>,
    ending: &Arc<Ending>,
    position: &Arc<AtomicU64>,
) -> Vec<NodeId> {
    let is_demuxer = |node| {
        match graph.element(node) {
            Some(GraphNodeRef::Element(element)) => element.metadata(),
            Some(GraphNodeRef::Demux(demuxer)) => demuxer.metadata(),
            _ => Default::default(),
        }
        .klass
        .starts_with("Codec/Demuxer")
    };
    let links = graph.edges().iter().enumerate().filter(|(_, edge)| is_demuxer(edge.src.node));
    let links = Vec::from_iter(links.map(|(link, _)| link));
    let gate =
        || Gate { ending: ending.clone(), position: position.clone(), segment: Segment::default() };
    links.into_iter().map(|link| graph.insert_on_edge(link, GraphNode::element(gate()))).collect()
}

struct Gate {
    ending: Arc<Ending>,
    position: Arc<AtomicU64>,
    segment: Segment,
}

impl AsyncElement for Gate {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::IdentityAny
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match &packet {
                _ if self.ending.is_abrupt() => return Err(G2gError::Shutdown),
                // The runner sends it on.
                PipelinePacket::Eos => return Ok(()),
                PipelinePacket::DataFrame(_) if self.ending.is_asked() => return Ok(()),
                PipelinePacket::DataFrame(frame) => {
                    let time = frame.timing.pts().and_then(|pts| self.segment.to_stream_time(pts));
                    let last = self.position.load(Ordering::Relaxed);
                    self.position.store(time.unwrap_or(last).max(1), Ordering::Relaxed);
                }
                PipelinePacket::Segment(segment) => self.segment = *segment,
                _ => {}
            }
            out.push(packet).await.map(drop)
        })
    }

    fn output_domain_follows_input(&self) -> bool {
        true
    }

    fn log_category(&self) -> &'static str {
        "pyml-gate"
    }
}
