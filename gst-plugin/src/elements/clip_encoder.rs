//! Holds and encodes the frames of `alertrecorder`'s clips.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use gst::glib::translate::from_glib_none;
use gst::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};
use pyml_companions::{ClipEncoder, ClipFrame, KeptImage};
use pyml_media::{Frame, error};

use crate::caps::stream::StreamCaps;
use crate::elements::pads::TimeSegment;
use crate::memory::input::{InputBuffer, can_hold};
use crate::memory::output;

pub(crate) struct GstClipEncoder;

/// The buffer is in system memory, whatever the caps say.
struct Image {
    buffer: gst::Buffer,
    caps: Arc<StreamCaps>,
}

impl ClipEncoder for GstClipEncoder {
    fn check(&self, description: &str) -> Result<(), String> {
        Encoder::new(description).map(drop)
    }

    fn keep(&self, frame: &Frame) -> pyml_media::Result<KeptImage> {
        let input: &InputBuffer = (frame.buffer as &dyn Any).downcast_ref().expect("our own frame");
        let buffer = input.inspect(|buffer| match can_hold(buffer) {
            // SAFETY: the buffer is live, and this takes a reference of its own.
            true => Ok(unsafe { from_glib_none(buffer.as_ptr()) }),
            false => copy(buffer, &input.caps.caps),
        });
        let buffer = buffer.expect("it has not been pushed yet");
        let buffer = buffer.map_err(|cause| error!(Memory, "cannot copy a frame: {cause}"))?;
        let bytes = buffer.size();
        Ok(KeptImage { image: Arc::new(Image { buffer, caps: input.caps.clone() }), bytes })
    }

    fn write(
        &self,
        description: &str,
        path: &Path,
        frames: Box<dyn Iterator<Item = ClipFrame> + Send>,
    ) -> Result<(), String> {
        let mut frames = frames.peekable();
        let first = image(frames.peek().ok_or("it has no frames")?);
        let caps = VideoInfo::from_caps(&first.caps.caps).and_then(|info| info.to_caps());
        let caps = caps.map_err(|cause| cause.to_string())?;
        Encoder::new(description)?.write(path, &caps, frames.map(|frame| stamped(&frame)))
    }
}

fn image(frame: &ClipFrame) -> &Image {
    frame.kept.image.downcast_ref().expect("made by `keep`")
}

fn stamped(frame: &ClipFrame) -> gst::Buffer {
    let original = &image(frame).buffer;
    let mut stamped = original.copy();
    let own = stamped.make_mut();
    own.set_pts(output::clock_time(Some(frame.time)));
    own.set_duration(output::clock_time(frame.duration));
    own.set_dts(None);
    // Otherwise a pool would find the memory in use, and allocate more.
    gst::ParentBufferMeta::add(own, original);
    stamped
}

fn copy(buffer: &gst::BufferRef, caps: &gst::Caps) -> Result<gst::Buffer, gst::glib::BoolError> {
    let info = VideoInfo::from_caps(caps)?;
    let mut copy = gst::Buffer::with_size(info.size())?;
    let source = VideoFrameRef::from_buffer_ref_readable(buffer, &info)?;
    source.copy(&mut VideoFrameRef::from_buffer_ref_writable(copy.make_mut(), &info)?)?;
    Ok(copy)
}

/// A pipeline that takes frames to a file, on the thread that gives them.
struct Encoder {
    pipeline: gst::Pipeline,
    feed: gst::Pad,
    sink: gst::Element,
}

impl Encoder {
    fn new(description: &str) -> Result<Self, String> {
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
        build().map_err(|cause| cause.to_string())
    }

    /// Returns when the file is complete.
    fn write(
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
