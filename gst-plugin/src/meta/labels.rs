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
    // SAFETY: it is a C string, which GLib copies.
    try_quark(name).unwrap_or_else(|| unsafe { glib::ffi::g_quark_from_string(FALLBACK.as_ptr()) })
}

/// `None` for a new one, once the budget is spent.
pub(super) fn try_quark(name: &str) -> Option<Label> {
    static SPENT: AtomicUsize = AtomicUsize::new(0);
    let name = name.split('\0').next().unwrap_or_default();
    if name.is_empty() {
        return Some(0);
    }
    // SAFETY: it is a C string, which GLib copies.
    name.run_with_gstr(|name| unsafe {
        match glib::ffi::g_quark_try_string(name.as_ptr()) {
            0 if SPENT.fetch_add(name.len() + OVERHEAD, Relaxed) < BUDGET => {
                Some(glib::ffi::g_quark_from_string(name.as_ptr()))
            }
            0 => None,
            known => Some(known),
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
