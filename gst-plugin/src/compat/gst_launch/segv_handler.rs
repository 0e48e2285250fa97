//! gst-launch-1.0, seen in 1.22, has a SIGSEGV handler that waits for ever for a debugger.
//! Test: `test_a_crash_in_the_pipelines_process_prints_the_stack_and_ends_it`.

use std::sync::Once;

/// Must come before Python installs its own handler.
pub(crate) fn let_crashes_end_the_process() {
    static ONCE: Once = Once::new();
    if super::is_gst_launch() {
        // SAFETY: the default action is always valid.
        ONCE.call_once(|| _ = unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) });
    }
}
