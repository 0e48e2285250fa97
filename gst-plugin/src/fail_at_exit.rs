//! `gst-launch-1.0` stops reading its bus before it stops the pipeline, so it
//! would neither show an error in a `stop` hook nor exit with a failure.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::glib;
use pyml_host::Error;

static ARMED: AtomicBool = AtomicBool::new(false);

/// Must run before Python starts, so that the handler runs after Python's end.
pub(crate) fn prepare() {
    extern "C" fn exit_if_armed() {
        if ARMED.load(Ordering::Relaxed) {
            // SAFETY: the process is exiting, and its streams are flushed first.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(1);
            }
        }
    }
    static REGISTER: Once = Once::new();
    // SAFETY: GStreamer never unloads a plugin, so the handler stays valid.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(exit_if_armed) });
}

pub(crate) fn arm(cause: &Error) {
    if glib::prgname().is_some_and(|program| program.starts_with("gst-launch")) {
        eprintln!("ERROR: {cause}\n{}", cause.traceback().unwrap_or_default());
        ARMED.store(true, Ordering::Relaxed);
    }
}
