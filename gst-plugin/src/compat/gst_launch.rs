//! Makes up for the ways in which `gst-launch-1.0` would hang or say nothing.

use std::io::Write;
use std::sync::{Once, mpsc};
use std::time::Duration;

use gst::glib;
use gst::prelude::*;

use crate::report;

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
    let is_stopping =
        || matches!(pipeline_of(element).pending_state(), gst::State::Null | gst::State::Ready);
    if is_gst_launch() && is_stopping() {
        pyml_host::watchdog::end_soon();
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

/// For a sink that does not preroll. gst-launch starts to play as soon as it hears that the pipeline
/// has paused, which can be before the thread that said so has noted it. That late note has the
/// pipeline hold its end of stream back until it next says that it plays, so this says so again.
pub(crate) fn see_that_eos_is_heard(sink: &gst::Element) {
    let Some(pad) = sink.static_pad("sink").filter(|_| is_gst_launch()) else { return };
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
        let is_end = info.event().is_some_and(|event| event.type_() == gst::EventType::Eos);
        if let Some(pipeline) = pad.parent_element().filter(|_| is_end).as_ref().map(pipeline_of) {
            // The main loop has ended by then, unless this has happened or other sinks go on.
            glib::timeout_add_once(PATIENCE / 10, move || {
                use gst::State::{Playing, VoidPending};
                if (pipeline.current_state(), pipeline.pending_state()) == (Playing, VoidPending) {
                    let message =
                        gst::message::StateChanged::builder(Playing, Playing, VoidPending);
                    report::post(&pipeline, message.src(&pipeline).build());
                }
            });
        }
        gst::PadProbeReturn::Ok
    });
}

fn pipeline_of(element: &gst::Element) -> gst::Element {
    element.parent().and_downcast().map_or_else(|| element.clone(), |parent| pipeline_of(&parent))
}
