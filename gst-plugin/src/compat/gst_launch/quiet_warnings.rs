//! gst-launch-1.0, seen in 1.22, prints no warning with `-q`, so a lost frame would go unseen.
//! Test: `test_a_warning_is_printed_when_gst_launch_is_quiet`.

use std::io::Write;

use gst::prelude::*;

pub(crate) fn warn_if_quiet(element: &gst::Element, text: &str) {
    // Its parser has taken the flags out of `argv`.
    let is_quiet = |line: Vec<u8>| {
        line.split(|byte| *byte == 0).any(|word| word == b"-q" || word == b"--quiet")
    };
    if super::is_gst_launch() && std::fs::read("/proc/self/cmdline").is_ok_and(is_quiet) {
        let line = format!("WARNING: {}: {text}\n", element.name());
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
