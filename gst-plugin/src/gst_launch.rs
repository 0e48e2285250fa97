//! `gst-launch-1.0` quits its main loop on an error. If the loop has yet to
//! start, as when the very first frame fails, it then runs for ever.

use std::sync::mpsc;
use std::time::Duration;

use gst::glib;

/// For a loop that has ended already.
const PATIENCE: Duration = Duration::from_secs(1);

/// Holds a streaming thread's error back until that loop runs.
pub(crate) fn wait_for_main_loop() {
    if glib::prgname().is_some_and(|program| program.starts_with("gst-launch")) {
        let (running, waiting) = mpsc::channel();
        glib::idle_add_once(move || _ = running.send(()));
        let _ = waiting.recv_timeout(PATIENCE);
    }
}
