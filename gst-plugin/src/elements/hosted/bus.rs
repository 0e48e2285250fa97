//! Takes the core's messages, errors and log lines to GStreamer.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use gst::glib;
use gst::prelude::*;
use pyml_catalogue::Value;
use pyml_host::application::{Listener, current_listener};
use pyml_host::runtime::{Field, Message};
use pyml_host::{Bus, Level};
use pyml_media::Error;

use super::backlog::Backlog;
use super::{message, parallel_queues};
use crate::compat::gst_launch;
use crate::report;

pub(crate) struct ElementBus {
    /// Empty once the element is being destroyed.
    pub(crate) element: glib::WeakRef<gst::Element>,
    category: gst::DebugCategory,
    backlog: Backlog,
    /// Present in a `pyml.Pipeline`.
    listener: Option<Arc<dyn Listener>>,
}

fn debug_level(level: Level) -> gst::DebugLevel {
    match level {
        Level::Debug => gst::DebugLevel::Debug,
        Level::Frame => gst::DebugLevel::Log,
    }
}

impl ElementBus {
    pub(crate) fn new(element: Option<&gst::Element>, category: gst::DebugCategory) -> Self {
        let element = element.map(ObjectExt::downgrade).unwrap_or_default();
        Self { element, category, backlog: Backlog::default(), listener: current_listener() }
    }

    fn name(&self) -> String {
        self.element.upgrade().map(|element| element.name().into()).unwrap_or_default()
    }

    /// Posts an error at once, as a state change must.
    pub(super) fn report(&self, cause: &Error) {
        self.listener.iter().for_each(|listener| listener.fail(&self.name(), cause));
        self.element.upgrade().iter().for_each(|element| report::failure(element, cause));
    }
}

impl Bus for ElementBus {
    fn post(&self, posted: Message) {
        if let Some(listener) = &self.listener {
            listener.post(&self.name(), posted);
        } else if let Some(element) = self.element.upgrade() {
            let message = gst::message::Element::builder(message::structure(posted));
            report::post(&element, message.src(&element).build());
        }
    }

    fn post_record(&self, posted: Message) -> bool {
        if self.listener.is_some() {
            self.post(posted);
            return true;
        }
        let has_room = !self.backlog.is_full();
        if let Some(element) = self.element.upgrade().filter(|_| has_room) {
            let len = |(_, field): &(_, Field)| match field {
                Field::Value(Value::Str(text)) => text.len(),
                _ => 0,
            };
            let len = posted.fields.iter().map(len).sum();
            let message = gst::message::Application::builder(message::structure(posted));
            let message = message.src(&element).build();
            self.backlog.add(&message, len);
            report::post(&element, message);
        }
        has_room
    }

    fn warn(&self, cause: &Error) {
        if let Some(listener) = &self.listener {
            return listener.warn(&self.name(), cause);
        }
        self.element.upgrade().iter().for_each(|element| report::forgiven(element, cause));
    }

    fn fail(&self, cause: &Error) {
        gst_launch::wait_for_main_loop();
        self.report(cause);
    }

    fn latency_changed(&self) {
        if let Some(element) = self.element.upgrade() {
            report::post(&element, gst::message::Latency::builder().src(&element).build());
        }
    }

    fn hold_time_changed(&self, time: Duration) {
        self.element.upgrade().iter().for_each(|element| parallel_queues::enlarge(element, time));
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
