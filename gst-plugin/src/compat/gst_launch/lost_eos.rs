//! gst-launch-1.0, seen in 1.22, can miss the end of the stream behind a sink with `async=false`.
//! It starts to play as soon as a streaming thread posts PAUSED. If the bin records that message
//! only after PLAYING, it holds EOS back until PLAYING is posted again.
//! Test: `test_gst_launch_ends_behind_a_sink_that_does_not_preroll`.

use std::time::Duration;

use gst::State::{Playing, VoidPending};
use gst::prelude::*;

use super::is_gst_launch;
use crate::topology::pipeline_of;

/// Posts PLAYING again, if the main loop still runs shortly after EOS has reached `sink`.
pub(crate) fn see_that_eos_is_heard(sink: &gst::Element) {
    let Some(pad) = sink.static_pad("sink").filter(|_| is_gst_launch()) else { return };
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
        let is_end = info.event().is_some_and(|event| event.type_() == gst::EventType::Eos);
        if let Some(pipeline) = pad.parent_element().filter(|_| is_end).as_ref().map(pipeline_of) {
            gst::glib::timeout_add_once(Duration::from_millis(100), move || {
                if (pipeline.current_state(), pipeline.pending_state()) == (Playing, VoidPending) {
                    let message =
                        gst::message::StateChanged::builder(Playing, Playing, VoidPending);
                    let _ = pipeline.post_message(message.src(&pipeline).build());
                }
            });
        }
        gst::PadProbeReturn::Ok
    });
}
