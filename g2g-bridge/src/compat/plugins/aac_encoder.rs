//! g2g 0.12's `avenc_aac` takes the news of its output caps for its input's, and fails behind any
//! decoder. It also stamps its output from zero, whenever its input starts, so a muxer cuts off
//! the start. This keeps that packet from it, and moves its times.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[mkv-to-mp4-with-audio]` in tests/g2g/ordinary.

use std::task::{Context, Poll};

use g2g_core::element::{BoxFuture, DynAsyncElement};
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, DomainSet, ElementMetadata, G2gError,
    Graph, NodeId, OutputSink, PipelinePacket, PushOutcome,
};

use crate::compat::input_probe::InputProbe;

/// The name of the encoder's type.
const ENCODER: &str = "FfmpegAacEnc";

pub(crate) fn wrap(graph: &mut Graph<GraphNode>) {
    for node in (0..graph.node_count() as u32).map(NodeId) {
        if let Some(GraphNodeRef::Element(element)) = graph.element_mut(node)
            && element.log_category() == ENCODER
        {
            let inner = std::mem::replace(element, Box::new(InputProbe::default()));
            *element = Box::new(AacEncoder { inner, start: None });
        }
    }
}

struct AacEncoder {
    inner: Box<dyn DynAsyncElement>,
    /// The time of the first sample.
    start: Option<u64>,
}

/// Adds `start` to each frame's times.
struct Later<'a> {
    out: &'a mut dyn OutputSink,
    start: u64,
    is_moved: bool,
}

impl OutputSink for Later<'_> {
    fn poll_push(
        &mut self,
        context: &mut Context<'_>,
        packet: &mut Option<PipelinePacket>,
    ) -> Poll<Result<PushOutcome, G2gError>> {
        if let Some(PipelinePacket::DataFrame(frame)) = packet
            && !std::mem::replace(&mut self.is_moved, true)
        {
            frame.timing.pts_ns = frame.timing.pts_ns.saturating_add(self.start);
            frame.timing.map_dts(|dts| dts.saturating_add(self.start));
        }
        self.out.poll_push(context, packet)
    }

    fn begin_push(&mut self) {
        self.is_moved = false;
        self.out.begin_push();
    }
}

impl AsyncElement for AacEncoder {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.inner.intercept_caps(upstream)
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        self.inner.caps_constraint_as_transform()
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.inner.configure_pipeline(caps)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        match &packet {
            PipelinePacket::CapsChanged(_) => return Box::pin(std::future::ready(Ok(()))),
            PipelinePacket::DataFrame(frame) => self.start = self.start.or(frame.timing.pts()),
            PipelinePacket::Flush => self.start = None,
            _ => {}
        }
        let mut later = Later { out, start: self.start.unwrap_or(0), is_moved: false };
        Box::pin(async move { self.inner.process(packet, &mut later).await })
    }

    fn input_domains(&self) -> DomainSet {
        self.inner.input_domains()
    }

    fn metadata(&self) -> ElementMetadata {
        self.inner.metadata()
    }

    fn log_category(&self) -> &'static str {
        ENCODER
    }
}
