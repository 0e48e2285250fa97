//! g2g 0.12's MP4 demuxer holds the whole file, and plays all of it although its source has ended.
//! It takes a seek only after that too. Its runner knows no position behind a muxer, and after a
//! seek its H.264 and H.265 parsers take a time of 0 for none. So a gate follows each demuxer.
//!
//! Test: `test_a_stop_is_prompt_and_leaves_a_playable_file` in tests/application/test_stopping.py.
//! Test: `test_a_seek_to_the_start_skips_the_rest_of_the_file` in tests/application/test_loop.py.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, G2gError, Graph, NodeId, OutputSink,
    PipelinePacket, Segment, VideoCodec,
};

use super::guessed_codec;
use crate::interrupt::Ending;

/// Numbers the seek that the demuxer has yet to take.
#[derive(Default)]
pub(crate) struct PendingSeek {
    count: AtomicU64,
    /// 0 for none.
    number: AtomicU64,
}

impl PendingSeek {
    /// While `wait` runs, a gate drops its packets until the seek's flush.
    pub(crate) fn during<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.number.store(self.count.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        let outcome = wait();
        self.number.store(0, Ordering::SeqCst);
        outcome
    }
}

/// `position` gets the stream time of each packet that passes. Returns the gates.
pub(crate) fn insert(
    graph: &mut Graph<GraphNode>,
    ending: &Arc<Ending>,
    position: &Arc<AtomicU64>,
    seek: &Arc<PendingSeek>,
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
    let gate = || Gate {
        ending: ending.clone(),
        position: position.clone(),
        seek: seek.clone(),
        flushed_by: None,
        is_configured: false,
        has_begun: false,
        is_h26x: false,
        segment: Segment::default(),
    };
    links.into_iter().map(|link| graph.insert_on_edge(link, GraphNode::element(gate()))).collect()
}

struct Gate {
    ending: Arc<Ending>,
    position: Arc<AtomicU64>,
    seek: Arc<PendingSeek>,
    /// The seek that was pending at the latest flush.
    flushed_by: Option<u64>,
    is_configured: bool,
    has_begun: bool,
    is_h26x: bool,
    segment: Segment,
}

impl AsyncElement for Gate {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        guessed_codec::constraint(self.is_configured)
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.is_configured = true;
        self.is_h26x = matches!(
            caps,
            Caps::CompressedVideo { codec: VideoCodec::H264 | VideoCodec::H265, .. }
        );
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            let seek = self.seek.number.load(Ordering::SeqCst);
            let awaits_flush = seek != 0 && self.flushed_by != Some(seek);
            match &mut packet {
                _ if self.ending.is_abrupt() => return Err(G2gError::Shutdown),
                // The runner sends it on.
                PipelinePacket::Eos => return Ok(()),
                PipelinePacket::DataFrame(_) if self.ending.is_asked() || awaits_flush => {
                    return Ok(());
                }
                PipelinePacket::Flush => self.flushed_by = Some(seek),
                PipelinePacket::DataFrame(frame) => {
                    if std::mem::replace(&mut self.has_begun, true) && self.is_h26x {
                        frame.timing.pts_ns = frame.timing.pts_ns.max(1);
                    }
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
