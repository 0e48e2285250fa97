//! No sink of a pipeline plays until each has had a frame, so one camera that is down
//! would stop all the others. The sinks after a camera are therefore told not to wait.

use gst::prelude::*;
use gst_base::prelude::*;

use crate::log::CAT;
use crate::topology;

/// A sink that has started already is left alone.
pub(super) fn disable_downstream(src: &gst::Pad) {
    let (mut waiting, mut seen) = (vec![src.clone()], Vec::new());
    while let Some(src) = waiting.pop() {
        let Some(peer) = src.peer().filter(|peer| !seen.contains(peer)) else { continue };
        if let Some(sink) = peer.parent().and_downcast::<gst_base::BaseSink>()
            && sink.is_async()
            && sink.current_state().max(sink.pending_state()) <= gst::State::Ready
        {
            gst::debug!(CAT, obj = sink, "setting async=false, since its camera may be down");
            sink.set_async(false);
        }
        waiting.extend(topology::internal_links(&peer));
        seen.push(peer);
    }
}
