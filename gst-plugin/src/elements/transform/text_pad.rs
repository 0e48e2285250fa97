//! The `text_src` pad: a sparse stream of text, timed like the main one.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Output, TEXT_CAPS};

use crate::caps::stream::StreamCaps;
use crate::elements::hosted::Hosted;
use crate::elements::pads::Flow;
use crate::memory::output;

static TEXT: LazyLock<Arc<StreamCaps>> = LazyLock::new(|| {
    StreamCaps::new(TEXT_CAPS.parse().expect("constant caps")).expect("constant caps")
});

#[derive(Default)]
pub(super) struct TextPad {
    pad: Mutex<Option<gst::Pad>>,
    /// Spares each frame the lock.
    exists: AtomicBool,
    /// The main stream's segment, and whether this pad has sent it.
    segment: Mutex<Option<(gst::Event, bool)>>,
}

impl TextPad {
    pub(super) fn set(&self, pad: Option<gst::Pad>) {
        self.exists.store(pad.is_some(), Relaxed);
        *self.pad.lock() = pad;
    }

    fn pad(&self) -> Option<gst::Pad> {
        self.exists.load(Relaxed).then(|| self.pad.lock().clone())?
    }

    pub(super) fn is_linked(&self) -> bool {
        self.pad().is_some_and(|pad| pad.is_linked())
    }

    /// The pad, once it has sent the events that must precede data.
    fn ready(&self) -> Option<gst::Pad> {
        let pad = self.pad()?;
        let is_new = !pad.has_current_caps();
        if is_new {
            let id = gst::glib::uuid_string_random();
            pad.push_event(
                gst::event::StreamStart::builder(&id).flags(gst::StreamFlags::SPARSE).build(),
            );
            pad.push_event(gst::event::Caps::new(&TEXT.caps));
        }
        let unsent = self.segment.lock().as_mut().and_then(|(event, sent)| {
            (!std::mem::replace(sent, true) || is_new).then(|| event.clone())
        });
        if let Some(segment) = unsent {
            pad.push_event(segment);
        }
        Some(pad)
    }

    /// Repeats an event of the main stream, if it concerns this one too.
    pub(super) fn mirror(&self, event: &gst::Event) {
        let pad = match event.type_() {
            gst::EventType::Segment => {
                *self.segment.lock() = Some((event.clone(), false));
                None
            }
            gst::EventType::FlushStart | gst::EventType::FlushStop => self.pad(),
            gst::EventType::Gap | gst::EventType::Eos | gst::EventType::SegmentDone => self.ready(),
            _ => None,
        };
        if let Some(pad) = pad {
            pad.push_event(event.clone());
        }
    }

    pub(super) fn push(&self, hosted: &Hosted, output: Output) -> Flow {
        let mut buffer = hosted.check(output::from_output(&hosted.bus.element, output, &TEXT))?;
        let pad = self.ready().ok_or(gst::FlowError::NotLinked)?;
        crate::meta::send(&pad, &mut buffer);
        pad.push(buffer)
    }
}
