//! g2g 0.12 logs the whole address of a webhook or a camera that fails, secrets included.
//! Test: `test_the_launcher_logs_no_secret_on_either_backend`.

use g2g_core::log::{LogRecord, LogSink, StderrSink};
use pyml_companions::alerts::without_secrets;

use crate::run_log::RunLog;

pub(crate) struct RedactingSink;

impl LogSink for RedactingSink {
    fn emit(&self, record: &LogRecord<'_>) {
        if pyml_g2g_bridge::is_reported_by_camera(record) {
            return;
        }
        let mut message = pyml_companions::without_passwords(&record.message.to_string());
        if let Some((before, rest)) = message.split_once(" for url (") {
            let address = without_secrets(rest.strip_suffix(')').unwrap_or(rest));
            message = format!("{before} for url ({address})");
        }
        let read = RunLog::with_current(|log| log.read(record, message.clone()));
        if let Some(message) = read.unwrap_or(Some(message)) {
            StderrSink.emit(&LogRecord { message: format_args!("{message}"), ..*record });
        }
    }
}
