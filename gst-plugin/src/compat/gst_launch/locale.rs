//! gst-launch-1.0, seen in 1.22, gives the whole process the user's locale, although it only
//! translates its messages. With a decimal comma, C code under Python then reads "0.5" as 0.
//! Test: `test_numbers_are_read_as_in_a_script_under_any_locale`.

use std::sync::Once;

/// Must come before any element runs, since nothing may use the locale meanwhile.
pub(crate) fn use_a_scripts_locale() {
    static ONCE: Once = Once::new();
    if super::is_gst_launch() {
        ONCE.call_once(|| {
            for category in [libc::LC_NUMERIC, libc::LC_TIME, libc::LC_COLLATE, libc::LC_MONETARY] {
                // SAFETY: gst-launch is parsing its pipeline, and has no other thread at work.
                unsafe { libc::setlocale(category, c"C".as_ptr()) };
            }
        });
    }
}
