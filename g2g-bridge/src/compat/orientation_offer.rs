//! g2g 0.12: a link drops the packet whose push it answers with a display's offer to rotate
//! frames. So until that offer has come, a spare of each packet is kept to push again.
//!
//! Test: `a_displays_offer_to_rotate_frames_costs_no_frame` in g2g-bridge/tests/transform.rs.

use g2g_core::PipelinePacket;

/// Within how many frames the offer has come, if it is going to.
const WINDOW: u64 = 32;

/// A second `packet`, if the offer could still cost it. `emitted` frames have left before it.
pub(crate) fn spare(
    packet: &PipelinePacket,
    is_awaited: bool,
    emitted: u64,
) -> Option<PipelinePacket> {
    match packet {
        PipelinePacket::Segment(segment) => Some(PipelinePacket::Segment(*segment)),
        PipelinePacket::CapsChanged(caps) => Some(PipelinePacket::CapsChanged(caps.clone())),
        PipelinePacket::DataFrame(frame)
            if is_awaited && emitted < WINDOW && frame.domain.kind().is_system() =>
        {
            Some(PipelinePacket::DataFrame(frame.share()))
        }
        _ => None,
    }
}
