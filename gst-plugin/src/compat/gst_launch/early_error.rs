//! gst-launch-1.0, seen in 1.22, quits its main loop on an error. If the loop has yet to start,
//! as when the first frame fails, it then runs for ever.
//! Test: `test_gst_launch_ends_after_an_error_that_comes_before_its_main_loop`.

use std::sync::mpsc;
use std::time::Duration;

/// Call before posting an error. It times out if the loop has ended already.
pub(crate) fn wait_for_main_loop() {
    if super::is_gst_launch() {
        let (running, waiting) = mpsc::channel();
        gst::glib::idle_add_once(move || _ = running.send(()));
        let _ = waiting.recv_timeout(Duration::from_secs(1));
    }
}
