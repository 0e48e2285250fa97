//! How an element reaches the application and its framework's log.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use pyml_media::Error;

use crate::runtime::Message;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Decisions and events: level 5 in GStreamer and in g2g.
    Debug,
    /// Each frame: level 6.
    Frame,
}

/// A backend has one for each element. The core calls it from any thread, without the GIL.
pub trait Bus: Send + Sync {
    /// Posts a class's message.
    fn post(&self, message: Message);

    /// Posts one of the messages that come with every frame. Returns `false`, and posts
    /// nothing, while the application is too far behind with them.
    fn post_record(&self, message: Message) -> bool {
        self.post(message);
        true
    }

    /// Reports trouble that the stream outlives.
    fn warn(&self, cause: &Error);

    /// Reports the error that ends the stream.
    fn fail(&self, cause: &Error);

    /// Has the pipeline ask for the element's latency again. By default it does not.
    fn latency_changed(&self) {}

    /// From now on frames are held until `time` more of their stream has come.
    fn hold_time_changed(&self, _time: Duration) {}

    /// Asked before a line is formatted, so it must be cheap. By default nothing is logged.
    fn is_logging(&self, _level: Level) -> bool {
        false
    }

    fn log(&self, _level: Level, _location: &'static Location<'static>, _text: fmt::Arguments) {}
}

/// Logs a line on a [`Bus`] at a [`Level`]. Its arguments are evaluated only if that level is on.
#[macro_export]
macro_rules! log {
    ($bus:expr, $level:ident, $($text:tt)+) => {
        if $crate::Bus::is_logging(&*$bus, $crate::Level::$level) {
            let location = std::panic::Location::caller();
            $crate::Bus::log(&*$bus, $crate::Level::$level, location, format_args!($($text)+));
        }
    };
}
