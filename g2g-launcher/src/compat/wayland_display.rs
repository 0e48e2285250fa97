//! g2g 0.12's `waylandsink` fails when no display is named, where libwayland tries the first.
//! Test: `test_g2g_tries_the_first_wayland_display_when_none_is_named`.

/// An environment variable, and its value if it has none.
pub(crate) const DEFAULT: (&str, &str) = ("WAYLAND_DISPLAY", "wayland-0");
