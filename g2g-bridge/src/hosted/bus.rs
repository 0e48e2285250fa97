//! Takes the core's messages, errors and log lines to g2g.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use g2g_core::log::{self, LogLevel, LogName, LogSource};
use g2g_core::runtime::current_parse_id;
use g2g_core::{BusHandle, g2g_debug, g2g_error, g2g_log, g2g_warn};
use parking_lot::Mutex;
use pyml_host::application::{Listener, current_listener};
use pyml_host::runtime::Message;
use pyml_host::{Bus, Level};
use pyml_media::Error;

use super::message;
use crate::failure::{self, Failure, Report};

/// Errors and warnings have the element's own category. All else has this one.
pub(crate) const LOG_CATEGORY: &str = "pyml";

/// How the log and the bus know an element.
#[derive(Clone)]
pub(crate) struct Identity {
    factory: &'static str,
    pub(crate) names: LogName,
    pub(crate) bus: Option<BusHandle>,
    /// A failure from while the pipeline was parsed, which waits for the element's name.
    unreported: Option<Error>,
    /// Present in a `pyml.Pipeline`.
    listener: Option<Arc<dyn Listener>>,
}

impl Identity {
    fn name(&self) -> String {
        self.names.instance().unwrap_or(self.factory).into()
    }
}

impl LogSource for Identity {
    fn log_category(&self) -> &'static str {
        self.factory
    }

    fn log_instance(&self) -> Option<&str> {
        self.names.instance()
    }

    fn log_category_override(&self) -> Option<&str> {
        self.names.category()
    }
}

pub(crate) struct ElementBus(pub(crate) Mutex<Identity>);

impl ElementBus {
    pub(crate) fn new(factory: &'static str) -> Self {
        let (names, listener) = (LogName::new(), current_listener());
        Self(Mutex::new(Identity { factory, names, bus: None, unreported: None, listener }))
    }

    pub(crate) fn is_in_application(&self) -> bool {
        self.0.lock().listener.is_some()
    }

    pub(super) fn identity(&self) -> Identity {
        self.0.lock().clone()
    }

    pub(crate) fn set_name(&self, name: String) {
        self.0.lock().names.set_instance(name);
        self.report_held();
    }

    pub(super) fn report_held(&self) {
        let cause = self.0.lock().unreported.take();
        cause.iter().for_each(|cause| self.report(cause));
    }

    fn report(&self, cause: &Error) {
        let identity = self.identity();
        if let Some(listener) = &identity.listener {
            return listener.fail(&identity.name(), cause);
        }
        g2g_error!(identity, "{}", Report(cause));
        failure::record(Failure { element: identity.name(), error: cause.clone() });
    }
}

impl Drop for ElementBus {
    fn drop(&mut self) {
        self.report_held();
    }
}

impl Bus for ElementBus {
    fn post(&self, posted: Message) {
        let identity = self.identity();
        if let Some(listener) = &identity.listener {
            listener.post(&identity.name(), posted);
        } else if !message::post(identity.bus.clone(), || identity.name(), posted) {
            g2g_warn!(identity, "dropping a message, since the bus is full or closed");
        }
    }

    fn post_record(&self, posted: Message) -> bool {
        let identity = self.0.lock();
        if let Some(listener) = &identity.listener {
            listener.post(&identity.name(), posted);
            return true;
        }
        message::post(identity.bus.clone(), || identity.name(), posted)
    }

    fn warn(&self, cause: &Error) {
        let identity = self.identity();
        match &identity.listener {
            Some(listener) => listener.warn(&identity.name(), cause),
            None => g2g_warn!(identity, "{}", Report(cause)),
        }
    }

    fn fail(&self, cause: &Error) {
        if current_parse_id() != 0 && self.0.lock().names.instance().is_none() {
            self.0.lock().unreported.get_or_insert_with(|| cause.clone());
        } else {
            self.report(cause);
        }
    }

    fn is_logging(&self, level: Level) -> bool {
        log::enabled(
            LOG_CATEGORY,
            if level == Level::Debug { LogLevel::Debug } else { LogLevel::Log },
        )
    }

    fn log(&self, level: Level, _: &'static Location<'static>, text: fmt::Arguments) {
        let mut identity = self.identity();
        identity.names.set_category(LOG_CATEGORY.into());
        match level {
            Level::Debug => g2g_debug!(identity, "{text}"),
            Level::Frame => g2g_log!(identity, "{text}"),
        }
    }
}
