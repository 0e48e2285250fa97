//! g2g 0.12's network sources fail with an error that has no cause, so a wrong password looks
//! like a camera that is down. They log the cause, and a camera's thread reads it from there.
//!
//! Test: `test_a_wrong_password_is_reported_as_such_and_never_shown` in tests/camera/test_camera.py.

use std::cell::{Cell, RefCell};
use std::sync::Once;

use g2g_core::log::{self, LogLevel, LogRecord, LogSink};

thread_local! {
    static IS_COLLECTING: Cell<bool> = const { Cell::new(false) };
    static FIRST: RefCell<Option<String>> = const { RefCell::new(None) };
}

struct Collector;

impl LogSink for Collector {
    fn emit(&self, record: &LogRecord<'_>) {
        // The runner only repeats the error's name.
        if is_reported_by_camera(record) && record.category != "runtime" {
            FIRST.with_borrow_mut(|first| {
                first.get_or_insert_with(|| {
                    record.message.to_string().lines().next().unwrap_or_default().into()
                });
            });
        }
    }
}

/// Whether `record`, which is being logged, is a source's complaint that `pyml_camera` reports
/// in its own words. A log sink may leave it out, since it comes again with every attempt.
pub fn is_reported_by_camera(record: &LogRecord<'_>) -> bool {
    IS_COLLECTING.get()
        && matches!(record.level, LogLevel::Error | LogLevel::Warn)
        && record.category != "pyml_camera"
}

pub(crate) fn collect_on_this_thread() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = log::add_sink(Box::new(Collector)));
    IS_COLLECTING.set(true);
}

/// The first complaint on this thread.
pub(crate) fn take() -> Option<String> {
    FIRST.take()
}
