//! The ways in which `gst-launch-1.0` would hang or say nothing. An application is not affected.

mod early_error;
mod failed_link;
mod locale;
mod lost_eos;
mod quiet_warnings;
mod segv_handler;
pub(crate) mod sigterm;
mod stuck_hook;

pub(crate) use self::early_error::wait_for_main_loop;
pub(crate) use self::failed_link::fail_if_a_link_does;
pub(crate) use self::locale::use_a_scripts_locale;
pub(crate) use self::lost_eos::see_that_eos_is_heard;
pub(crate) use self::quiet_warnings::warn_if_quiet;
pub(crate) use self::segv_handler::let_crashes_end_the_process;
pub(crate) use self::stuck_hook::notice_end;

pub(crate) fn is_gst_launch() -> bool {
    gst::glib::prgname().is_some_and(|program| program.starts_with("gst-launch"))
}
