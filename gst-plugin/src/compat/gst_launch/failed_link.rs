//! gst-launch-1.0, seen in 1.22 and 1.28, only warns if a file lacks a stream that the pipeline names,
//! and then waits for it for ever.
//! Test: `test_gst_launch_ends_if_a_file_lacks_a_stream`.

use gst::prelude::*;

use crate::topology::{Mark, pipeline_of};

/// Follows that warning with an error, if the pipeline of `element` is still waiting to start.
pub(crate) fn fail_if_a_link_does(element: &gst::Element) {
    static WATCHED: Mark = Mark::new("pyml-watches-links");
    static FAILED: Mark = Mark::new("pyml-link-failed");
    let pipeline = pipeline_of(element);
    let Some(bus) = pipeline.bus().filter(|_| super::is_gst_launch() && WATCHED.set(&pipeline))
    else {
        return;
    };
    bus.enable_sync_message_emission();
    bus.connect_sync_message(Some("warning"), |_, message| {
        if let gst::MessageView::Warning(warning) = message.view()
            && warning.error().matches(gst::ParseError::DelayedLink)
            && let Some(demuxer) = message.src().and_then(|it| it.downcast_ref::<gst::Element>())
            && pipeline_of(demuxer).pending_state() == gst::State::Paused
        {
            FAILED.set(demuxer);
        }
    });
    let Some(bin) = pipeline.downcast_ref::<gst::Bin>() else { return };
    // The parser warns from this signal. A class may know a better cause, so its handler runs first.
    for child in bin.iterate_recurse().into_iter().flatten() {
        child.connect("no-more-pads", true, |arguments| {
            let demuxer: gst::Element = arguments[0].get().ok()?;
            if FAILED.is_on(&demuxer) {
                fail(demuxer);
            }
            None
        });
    }
}

fn fail(demuxer: gst::Element) {
    let kind = |pad: &gst::Pad| {
        Some(format!("{} ({})", pad.name(), pad.current_caps()?.structure(0)?.name()))
    };
    let streams = Vec::from_iter(demuxer.src_pads().iter().filter_map(kind)).join(", ");
    let text = format!("the file has no stream for one of the branches. It has {streams}");
    let error = gst::message::Error::builder(gst::StreamError::WrongType, &text);
    let error = error.src(&demuxer).build();
    // gst-launch would not hear an error before its main loop runs.
    gst::glib::idle_add_once(move || _ = demuxer.post_message(error));
}
