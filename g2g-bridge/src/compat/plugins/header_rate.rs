//! g2g 0.12's H.264 and H.265 parsers prefer the frame rate in the stream's header to the container's.
//! Many encoders write their time base there, such as 600, and a later encoder then spreads its bits
//! over that many frames. This takes the rate from the first frame's duration in such a case.
//!
//! Test: `test_a_time_base_in_the_header_is_not_the_frame_rate` in tests/g2g/ordinary/test_timing.py.

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{AsyncElement, Caps, G2gError, Graph, PipelinePacket, Rate, Transform};

use crate::pass_through::{PassThrough, pass_through_methods};

/// Rates have 16 bits of fraction.
const ONE: u64 = 1 << 16;
/// A header's rate is believed up to this.
const HIGHEST_USUAL: u64 = 240 * ONE;
/// A first frame that suggests less than this is a pause, and says nothing of the rate.
const LOWEST_USUAL: u64 = 5 * ONE;
const USUAL: u64 = 30 * ONE;

pub(crate) fn insert(graph: &mut Graph<GraphNode>) {
    for link in 0..graph.edges().len() {
        let feeder = graph.element(graph.edges()[link].src.node);
        if feeder.map(GraphNodeRef::log_category) == Some("NalParse") {
            graph.insert_on_edge(link, GraphNode::element(HeaderRate(None)));
        }
    }
}

/// Holds caps with a doubtful rate until the next packet.
struct HeaderRate(Option<PipelinePacket>);

fn rate_of(packet: &mut PipelinePacket) -> Option<&mut u32> {
    match packet {
        PipelinePacket::CapsChanged(Caps::CompressedVideo {
            framerate: Rate::Fixed(rate), ..
        }) => Some(rate),
        _ => None,
    }
}

impl PassThrough for HeaderRate {
    fn release(&mut self, next: &PipelinePacket) -> Option<PipelinePacket> {
        if let (Some(rate), PipelinePacket::DataFrame(frame)) =
            (self.0.as_mut().and_then(rate_of), next)
            && let Some(real) = (ONE * 1_000_000_000).checked_div(frame.timing.duration_ns)
            && real < u64::from(*rate) / 2
        {
            *rate = if real < LOWEST_USUAL { USUAL } else { real } as u32;
        }
        self.0.take()
    }

    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if rate_of(packet).is_some_and(|rate| u64::from(*rate) > HIGHEST_USUAL) {
            self.0 = Some(std::mem::replace(packet, PipelinePacket::Flush));
        }
        Ok(self.0.is_none())
    }
}

impl AsyncElement for HeaderRate {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}
