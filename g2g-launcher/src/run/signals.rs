//! Ends the run on Ctrl-C or SIGTERM, so that classes stop and files are finished.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;
use std::time::Duration;

use g2g_core::log::{self, LogLevel};

use crate::interrupt::Ending;

const POLL: Duration = Duration::from_millis(50);
const SIGNALS: [libc::c_int; 2] = [libc::SIGINT, libc::SIGTERM];

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The signal that is ending the run.
pub(crate) fn received() -> Option<libc::c_int> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|signal| *signal != 0)
}

fn handle_with(handler: libc::sighandler_t) {
    for signal in SIGNALS {
        // SAFETY: `signal` may be called in a handler, and ours does only what a handler may.
        unsafe { libc::signal(signal, handler) };
    }
}

/// The first signal from now on ends the run, and a second ends the process.
/// If `ends_stream` says so then, the elements get an end of stream, so that classes drain.
pub(super) fn end_run_on_signal(
    ending: Arc<Ending>,
    ends_stream: impl FnOnce() -> bool + Send + 'static,
) {
    extern "C" fn note(signal: libc::c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
        handle_with(libc::SIG_DFL);
    }

    // No element can do this, since a stuck hook may have any of their threads.
    thread::spawn(move || {
        while received().is_none() {
            thread::sleep(POLL);
        }
        if ends_stream() {
            pyml_host::watchdog::explain_slow_end();
            return ending.end_streams();
        }
        // Only an error ends a run with no end of stream, and the runner would log it.
        log::set_category_level("runtime", LogLevel::Off);
        ending.abort();
        pyml_host::watchdog::end_soon();
    });
    handle_with(note as *const () as libc::sighandler_t);
}
