//! g2g 0.12's H.264 and H.265 parsers prefer the frame rate in the stream's header to the container's.
//! Many encoders write their time base there, such as 600, and a later encoder then spreads its bits
//! over that many frames. This takes the rate from the first frames' durations in such a case.
//!
//! Test: `test_a_time_base_in_the_header_is_not_the_frame_rate` in tests/g2g/ordinary/test_timing.py.

use std::collections::VecDeque;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{AsyncElement, Caps, G2gError, Graph, PipelinePacket, Rate, Transform};

use crate::pass_through::{PassThrough, pass_through_methods};

/// Rates have 16 bits of fraction.
const ONE: u64 = 1 << 16;
/// A header's rate is believed up to this.
const HIGHEST_USUAL: u64 = 240 * ONE;
/// A longer first frame, in nanoseconds, may be a pause. The second one is then awaited.
const LONGEST_USUAL: u64 = 200_000_000;

pub(crate) fn insert(graph: &mut Graph<GraphNode>) {
    for link in 0..graph.edges().len() {
        let feeder = graph.element(graph.edges()[link].src.node);
        if feeder.map(GraphNodeRef::log_category) == Some("NalParse") {
            graph.insert_on_edge(link, GraphNode::element(HeaderRate::default()));
        }
    }
}

#[derive(Default)]
struct HeaderRate {
    /// Caps with a doubtful rate, and any long frame after them.
    held: VecDeque<PipelinePacket>,
}

fn duration_of(packet: &PipelinePacket) -> Option<u64> {
    let PipelinePacket::DataFrame(frame) = packet else { return None };
    Some(frame.timing.duration_ns).filter(|duration| *duration > 0)
}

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
        let shortest = self.held.iter().chain([next]).filter_map(duration_of).min();
        let awaits_second = self.held.len() == 1 && shortest > Some(LONGEST_USUAL);
        if let Some((rate, shortest)) = self.held.front_mut().and_then(rate_of).zip(shortest) {
            if awaits_second {
                return None;
            }
            let real = (ONE * 1_000_000_000).div_ceil(shortest);
            if real < u64::from(*rate) / 2 {
                *rate = real as u32;
            }
        }
        self.held.pop_front()
    }

    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        let is_doubtful = rate_of(packet).is_some_and(|rate| u64::from(*rate) > HIGHEST_USUAL);
        if is_doubtful || !self.held.is_empty() {
            self.held.push_back(std::mem::replace(packet, PipelinePacket::Flush));
        }
        Ok(self.held.is_empty())
    }
}

impl AsyncElement for HeaderRate {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}
