//! g2g 0.12's `videorate` ends with exactly one more frame, even if that lies past the end of its
//! input or leaves a gap before it. GStreamer's stops at the end if the demuxer knows that, as
//! MP4's does. This has g2g's fill the last input's duration and no more.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[doubled-rate]` in tests/g2g/ordinary.

use g2g_core::element::{BoxFuture, DynAsyncElement};
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, DomainSet, ElementMetadata, Frame,
    G2gError, OutputSink, PipelinePacket,
};

use crate::compat::input_probe::InputProbe;

/// The name of the element's type.
pub(crate) const RATE: &str = "VideoRate";

/// A frame that starts less than this before the end starts at it, since times are rounded.
const ROUNDING_NS: u64 = 1_000_000;

pub(crate) fn wrap(node: &mut GraphNode) {
    if let GraphNodeRef::Element(element) = node {
        let inner = std::mem::replace(element, Box::new(InputProbe::default()));
        *element = Box::new(VideoRate { inner, last: None });
    }
}

struct VideoRate {
    inner: Box<dyn DynAsyncElement>,
    /// The latest input. Where it had no duration, it has the time since the one before.
    last: Option<Frame>,
}

impl AsyncElement for VideoRate {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn process<'a>(
        &'a mut self,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        match &mut packet {
            PipelinePacket::DataFrame(frame) => {
                frame.domain.make_shareable();
                let mut kept = frame.share();
                if let (0, Some(before)) = (kept.timing.duration_ns, &self.last) {
                    kept.timing.duration_ns =
                        kept.timing.pts_ns.saturating_sub(before.timing.pts_ns);
                }
                self.last = Some(kept);
            }
            PipelinePacket::Flush => self.last = None,
            // Each output is the nearest input, so one that is twice the duration later draws out
            // those up to the end. It is never sent itself.
            PipelinePacket::Eos => {
                if let Some(mut next) =
                    self.last.take_if(|last| last.timing.duration_ns > ROUNDING_NS)
                {
                    let later = (next.timing.duration_ns - ROUNDING_NS).saturating_mul(2);
                    next.timing.pts_ns = next.timing.pts_ns.saturating_add(later);
                    packet = PipelinePacket::DataFrame(next);
                }
            }
            _ => {}
        }
        self.inner.process(packet, out)
    }

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.inner.intercept_caps(upstream)
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        self.inner.caps_constraint_as_transform()
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.inner.configure_pipeline(caps)
    }

    fn configure_output(&mut self, caps: &Caps) -> Result<(), G2gError> {
        self.inner.configure_output(caps)
    }

    fn input_domains(&self) -> DomainSet {
        self.inner.input_domains()
    }

    fn metadata(&self) -> ElementMetadata {
        self.inner.metadata()
    }

    fn log_category(&self) -> &'static str {
        RATE
    }
}
