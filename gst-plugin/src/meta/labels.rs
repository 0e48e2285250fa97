//! Labels as the standard metas hold them: quarks, which GLib never frees.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gst::glib::{self, IntoGStr};
use smol_str::SmolStr;

/// A quark, or 0 for no label.
pub(super) type Label = u32;

/// The memory that new labels may take. Labels such as OCR text never repeat.
const BUDGET: usize = 8 << 20;
/// What GLib spends on a quark besides its text.
const OVERHEAD: usize = 48;
/// Replaces each new label once the budget is spent. Our own meta still has the real one.
const FALLBACK: &CStr = c"object";

pub(super) fn quark(name: &str) -> Label {
    static SPENT: AtomicUsize = AtomicUsize::new(0);
    let name = name.split('\0').next().unwrap_or_default();
    if name.is_empty() {
        return 0;
    }
    // SAFETY: both are C strings, and GLib copies the one that it keeps.
    name.run_with_gstr(|name| unsafe {
        match glib::ffi::g_quark_try_string(name.as_ptr()) {
            0 if SPENT.fetch_add(name.len() + OVERHEAD, Relaxed) < BUDGET => {
                glib::ffi::g_quark_from_string(name.as_ptr())
            }
            0 => glib::ffi::g_quark_from_string(FALLBACK.as_ptr()),
            known => known,
        }
    })
}

pub(super) fn name(label: Label) -> SmolStr {
    // SAFETY: GLib gives null for what is not a quark, and otherwise a string that it never frees.
    unsafe {
        let name = glib::ffi::g_quark_to_string(label);
        if name.is_null() {
            SmolStr::default()
        } else {
            CStr::from_ptr(name).to_string_lossy().into()
        }
    }
}
