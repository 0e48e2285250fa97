//! A pipeline that takes frames to a file, on the thread that gives them.

use std::path::Path;

use gst::prelude::*;

use crate::elements::pads::TimeSegment;

pub(super) struct Encoder {
    pipeline: gst::Pipeline,
    feed: gst::Pad,
    sink: gst::Element,
}

impl Encoder {
    /// `description` is part of a launch line. The file's name never becomes part of one.
    pub(super) fn new(description: &str) -> Result<Self, String> {
        let build = || -> Result<Self, Box<dyn std::error::Error>> {
            let line =
                format!("videoconvert name=pyml-in ! {description} ! filesink name=pyml-out");
            let pipeline = gst::parse::launch_full(&line, None, gst::ParseFlags::FATAL_ERRORS)?;
            let pipeline = pipeline.downcast::<gst::Pipeline>().map_err(|_| "it is no chain")?;
            let [Some(first), Some(sink)] = ["pyml-in", "pyml-out"].map(|it| pipeline.by_name(it))
            else {
                return Err("it is no chain".into());
            };
            sink.set_property("async", false);
            let feed = gst::Pad::builder(gst::PadDirection::Src).name("clip").build();
            feed.link(&first.sink_pads()[0])?;
            Ok(Self { pipeline, feed, sink })
        };
        build().map_err(|cause| format!("the encoder {description:?} cannot be used: {cause}"))
    }

    /// Returns when the file is complete.
    pub(super) fn write(
        self,
        path: &Path,
        caps: &gst::Caps,
        mut frames: impl Iterator<Item = gst::Buffer>,
    ) -> Result<(), String> {
        let bus = self.pipeline.bus().expect("a pipeline has one");
        // Nobody reads it during a long clip.
        bus.set_sync_handler(|_, message| match message.view() {
            gst::MessageView::Error(_) | gst::MessageView::Eos(_) => gst::BusSyncReply::Pass,
            _ => gst::BusSyncReply::Drop,
        });
        self.sink.set_property("location", path.to_string_lossy().as_ref());
        let refusal = |flow| match flow {
            gst::FlowError::NotNegotiated => format!("the encoder does not take {caps}"),
            _ => format!("the encoder stopped ({flow})"),
        };
        let push = |frame| self.feed.push(frame).map(drop).map_err(refusal);
        let fed = self.start(caps).and_then(|()| frames.try_for_each(push));
        let is_ending = fed.is_ok() && self.feed.push_event(gst::event::Eos::new());
        let last = bus.timed_pop((!is_ending).then_some(gst::ClockTime::ZERO));
        match last.as_ref().map(|message| message.view()) {
            Some(gst::MessageView::Error(error)) => Err(error.error().to_string()),
            Some(_) => fed,
            None => fed.and(Err("the encoder did not finish".into())),
        }
    }

    fn start(&self, caps: &gst::Caps) -> Result<(), String> {
        self.pipeline.set_state(gst::State::Playing).map_err(|cause| cause.to_string())?;
        self.feed.set_active(true).map_err(|cause| cause.to_string())?;
        // These stay on the pad, so a refusal shows when the first frame is pushed.
        self.feed.push_event(gst::event::StreamStart::new("clip"));
        self.feed.push_event(gst::event::Caps::new(caps));
        self.feed.push_event(gst::event::Segment::new(&TimeSegment::new()));
        Ok(())
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // A change to NULL does not fail.
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
