//! Takes the core's messages, errors and log lines to GStreamer.

use std::fmt;
use std::panic::Location;

use gst::glib;
use pyml_host::runtime::Message;
use pyml_host::{Bus, Level};
use pyml_media::Error;

use super::message;
use crate::compat::gst_launch;
use crate::report;

pub(crate) struct ElementBus {
    /// Empty once the element is being destroyed.
    pub(crate) element: glib::WeakRef<gst::Element>,
    pub(super) category: gst::DebugCategory,
}

fn debug_level(level: Level) -> gst::DebugLevel {
    match level {
        Level::Debug => gst::DebugLevel::Debug,
        Level::Frame => gst::DebugLevel::Log,
    }
}

impl ElementBus {
    /// Posts an error at once, as a state change must.
    pub(super) fn report(&self, cause: &Error) {
        self.element.upgrade().iter().for_each(|element| report::failure(element, cause));
    }
}

impl Bus for ElementBus {
    fn post(&self, posted: Message) {
        if let Some(element) = self.element.upgrade() {
            let message = gst::message::Element::builder(message::structure(posted));
            report::post(&element, message.src(&element).build());
        }
    }

    fn warn(&self, cause: &Error) {
        self.element.upgrade().iter().for_each(|element| report::forgiven(element, cause));
    }

    fn fail(&self, cause: &Error) {
        gst_launch::wait_for_main_loop();
        self.report(cause);
    }

    fn is_logging(&self, level: Level) -> bool {
        self.category.threshold() >= debug_level(level)
    }

    fn log(&self, level: Level, location: &'static Location<'static>, text: fmt::Arguments) {
        let (element, file) = (self.element.upgrade(), glib::GString::from(location.file()));
        self.category.log(
            element.as_ref(),
            debug_level(level),
            file.as_gstr(),
            "",
            location.line(),
            text,
        );
    }
}
