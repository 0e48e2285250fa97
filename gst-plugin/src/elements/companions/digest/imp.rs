use std::fmt::Write;
use std::sync::Arc;

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;

use crate::caps::stream::StreamCaps;
use crate::elements::companions::base;
use crate::elements::utf8::Utf8Joiner;
use crate::memory::output;
use crate::report;

/// A window closes early at this many bytes, since text with no times would never close it.
const LIMIT: usize = 16 << 20;

struct Window {
    start: gst::ClockTime,
    /// Where its texts end.
    end: gst::ClockTime,
    text: String,
}

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct Digest {
    #[property(get, set, minimum = 0.0, default = 60.0, blurb = "How much time one digest covers")]
    window_seconds: std::sync::Mutex<f64>,
    window: Mutex<Option<Window>>,
    stream: Mutex<Option<Arc<StreamCaps>>>,
    utf8: Utf8Joiner,
}

impl Digest {
    /// The open window's digest, if that is over by `now`.
    fn close(&self, now: gst::ClockTime) -> Option<gst::Buffer> {
        let length = self.obj().window_seconds();
        let is_cut = now == gst::ClockTime::MAX;
        let has_run =
            |start: gst::ClockTime| !is_cut && now.seconds_f64() >= start.seconds_f64() + length;
        let Window { start, end, text } = self
            .window
            .lock()
            .take_if(|window| is_cut || has_run(window.start) || window.text.len() >= LIMIT)?;
        gst::debug!(CAT, imp = self, "closing the window from {start}, with {} bytes", text.len());
        let whole = (length * 1e9) as u64;
        // A sink that keeps time would wait out the rest of a window that closed early.
        let covered = (end > start).then(|| whole.min((end - start).nseconds()));
        let duration = if has_run(start) { Some(whole) } else { covered };
        let mut digest = gst::Buffer::from_mut_slice(text.into_bytes());
        digest.make_mut().set_pts(start);
        digest.make_mut().set_duration(output::clock_time(duration));
        Some(digest)
    }

    fn add(&self, buffer: &gst::Buffer) -> Result<(), gst::FlowError> {
        let bytes = buffer
            .map_readable()
            .map_err(|cause| report::fail(&*self.obj(), gst::ResourceError::Read, cause))?;
        let start = buffer.pts().unwrap_or_default();
        let mut window = self.window.lock();
        let Window { end, text, .. } =
            window.get_or_insert(Window { start, end: start, text: String::new() });
        *end = start.saturating_add(buffer.duration().unwrap_or_default()).max(*end);
        let separator = if text.is_empty() { "" } else { "\n" };
        let added = String::from_utf8_lossy(&bytes);
        write!(text, "{separator}At {:.1}s: {}", start.seconds_f64(), added.trim())
            .expect("a string takes any text");
        Ok(())
    }

    /// Stands in for a text that is held back, so that a sink can preroll.
    fn push_gap(&self, text: &gst::Buffer) {
        let element = self.obj();
        let time =
            text.pts().or_else(|| element.segment().downcast_ref::<gst::ClockTime>()?.start());
        let gap = gst::event::Gap::builder(time.unwrap_or_default()).duration(text.duration());
        element.src_pad().push_event(gap.build());
    }

    /// Sends a digest ahead of an event.
    fn push_by(&self, now: gst::ClockTime) {
        // Whoever refuses it reports why, and refuses what follows too.
        let _ = self.close(now).map(|digest| self.obj().src_pad().push(digest));
    }
}

base::companion! {
    type: Digest extends gst_base::BaseTransform,
    category: "pymldigest",
    name: "Text digest",
    class: "Filter/Text",
    description: "Gathers the texts of a stretch of time into one, each with its time",
    pads: base::filter_pads(gst::Caps::new_empty_simple("text/x-raw")),
}

impl BaseTransformImpl for Digest {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.window.lock() = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        *self.stream.lock() = StreamCaps::new(caps.clone()).ok();
        Ok(())
    }

    fn generate_output(&self) -> Result<base::Output, gst::FlowError> {
        let stream = self.stream.lock().clone().ok_or(gst::FlowError::NotNegotiated)?;
        let queued = self.take_queued_buffer();
        let Some(text) = queued.and_then(|block| self.utf8.complete(&stream, block)) else {
            return Ok(base::Output::NoOutput);
        };
        let digest = self.close(text.pts().unwrap_or_default());
        self.add(&text)?;
        if digest.is_none() {
            self.push_gap(&text);
        }
        Ok(digest.map_or(base::Output::NoOutput, base::Output::Buffer))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.view() {
            // During a gap, a digest need not wait for the next text.
            gst::EventView::Gap(gap) => self.push_by(gap.get().0),
            gst::EventView::Segment(segment) => {
                self.push_by(gst::ClockTime::MAX);
                self.utf8.begin(segment.segment());
            }
            gst::EventView::Eos(_) => {
                let _ = self.utf8.end().map(|rest| self.add(&rest));
                self.push_by(gst::ClockTime::MAX);
            }
            gst::EventView::FlushStop(_) => *self.window.lock() = None,
            _ => {}
        }
        self.parent_sink_event(event)
    }
}
