//! g2g's log, less the address that its `analyticsalert` quotes when a webhook fails.

use g2g_core::log::{self, LogRecord, LogSink, StderrSink};
use pyml_companions::alerts::without_secrets;

struct Discreet;

impl LogSink for Discreet {
    fn emit(&self, record: &LogRecord<'_>) {
        let mut message = record.message.to_string();
        if let Some((before, rest)) = message.split_once(" for url (") {
            let address = without_secrets(rest.strip_suffix(')').unwrap_or(rest));
            message = format!("{before} for url ({address})");
        }
        StderrSink.emit(&LogRecord { message: format_args!("{message}"), ..*record });
    }
}

pub(crate) fn start() {
    log::init_from_env();
    log::set_sink(Box::new(Discreet));
}
