//! g2g 0.12 leaves FFmpeg's log at its default level, at which each encoder fills a screen with statistics.
//! Test: `test_an_encoder_prints_no_statistics`.

use std::ffi::c_int;

const AV_LOG_ERROR: c_int = 16;

unsafe extern "C" {
    safe fn av_log_set_level(level: c_int);
}

pub(crate) fn show_only_errors() {
    av_log_set_level(AV_LOG_ERROR);
}
