//! gst-launch-1.0, seen in 1.22 and 1.28, only warns if a file lacks a stream that the pipeline names,
//! and then waits for it for ever.
//! Test: `test_gst_launch_ends_if_a_file_lacks_a_stream`.

use gst::prelude::*;
use pyml_media::Error;

use crate::topology::{Mark, pipeline_of};

/// Follows that warning with an error, if the pipeline of `element` is still waiting to start.
/// `explain` finds the demuxer and the cause in such a warning.
pub(crate) fn fail_if_a_link_does(
    element: &gst::Element,
    explain: fn(&gst::Message) -> Option<(gst::Element, Error)>,
) {
    static WATCHED: Mark = Mark::new("pyml-watches-links");
    let pipeline = pipeline_of(element);
    let Some(bus) = pipeline.bus().filter(|_| super::is_gst_launch() && WATCHED.set(&pipeline))
    else {
        return;
    };
    bus.enable_sync_message_emission();
    bus.connect_sync_message(Some("warning"), move |_, message| {
        if let Some((demuxer, cause)) = explain(message)
            && pipeline_of(&demuxer).pending_state() == gst::State::Paused
        {
            let text = cause.to_string();
            let error = gst::message::Error::builder(gst::StreamError::WrongType, &text);
            let error = error.src(&demuxer).build();
            // gst-launch would not hear an error before its main loop runs.
            gst::glib::idle_add_once(move || _ = demuxer.post_message(error));
        }
    });
}
