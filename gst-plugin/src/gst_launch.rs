//! Makes up for the ways in which `gst-launch-1.0` would hang or say nothing.

use std::io::Write;
use std::sync::{Once, mpsc};
use std::time::Duration;

use gst::glib;
use gst::prelude::*;

/// For a loop that has ended already.
const PATIENCE: Duration = Duration::from_secs(1);

fn is_gst_launch() -> bool {
    glib::prgname().is_some_and(|program| program.starts_with("gst-launch"))
}

/// It quits its main loop on an error. If the loop has yet to start, as when the very
/// first frame fails, it then runs for ever. So this holds the error back until it has.
pub(crate) fn wait_for_main_loop() {
    if is_gst_launch() {
        let (running, waiting) = mpsc::channel();
        glib::idle_add_once(move || _ = running.send(()));
        let _ = waiting.recv_timeout(PATIENCE);
    }
}

/// Its own handler waits for a debugger, for ever. Must come before Python installs one.
pub(crate) fn let_crashes_end_the_process() {
    static ONCE: Once = Once::new();
    if is_gst_launch() {
        // SAFETY: the default action is always valid.
        ONCE.call_once(|| _ = unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) });
    }
}

/// It stops its pipeline only on its way out, and would wait for ever for a stuck hook.
pub(crate) fn notice_end(element: &gst::Element) {
    let parent = |child: &gst::Element| child.parent().and_downcast();
    let pipeline = std::iter::successors(Some(element.clone()), parent).last();
    let is_stopping =
        |top: gst::Element| matches!(top.pending_state(), gst::State::Null | gst::State::Ready);
    if is_gst_launch() && pipeline.is_some_and(is_stopping) {
        pyml_host::stuck::end_soon();
    }
}

/// With `-q` it prints no warning, but a lost frame or a refused edit must be seen.
pub(crate) fn warn_if_quiet(element: &gst::Element, text: &str) {
    // Its parser has taken the flags out of `argv`.
    let is_quiet = |line: Vec<u8>| {
        line.split(|byte| *byte == 0).any(|word| word == b"-q" || word == b"--quiet")
    };
    if is_gst_launch() && std::fs::read("/proc/self/cmdline").is_ok_and(is_quiet) {
        // There is nowhere else to say it.
        let _ = std::io::stderr()
            .write_all(format!("WARNING: {}: {text}\n", element.name()).as_bytes());
    }
}
