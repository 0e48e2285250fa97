//! gst-launch-1.0, seen in 1.22, waits for ever to stop a pipeline whose streaming thread is stuck.
//! Test: `test_ctrl_c_ends_a_stuck_hook_and_says_where_it_was`.

use gst::State::{Null, Ready};
use gst::prelude::*;

use crate::topology::pipeline_of;

/// Arms the watchdog if the pipeline is stopping, which in gst-launch means that it is exiting.
pub(crate) fn notice_end(element: &gst::Element) {
    if super::is_gst_launch() && matches!(pipeline_of(element).pending_state(), Null | Ready) {
        pyml_host::watchdog::end_soon();
    }
}
