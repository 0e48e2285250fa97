//! Gives Python a script's locale, in an application that has chosen another for itself.
//!
//! A script has the user's character set and the C locale for all else, so that C code reads
//! `0.5` as a half wherever it runs.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Null while the process's own locale will do.
static SCRIPT_LOCALE: AtomicPtr<libc::c_void> = AtomicPtr::new(ptr::null_mut());

/// Call it once, when this library has started Python.
pub(super) fn choose() {
    const GLOBAL: libc::locale_t = -1_isize as _;
    // SAFETY: these only read the process's locale. The new one is never freed.
    unsafe {
        let is_plain = |category| {
            let name = CStr::from_ptr(libc::setlocale(category, ptr::null())).to_bytes();
            name == b"C" || name.starts_with(b"C.")
        };
        if ![libc::LC_NUMERIC, libc::LC_TIME].into_iter().all(is_plain) {
            let categories = libc::LC_ALL_MASK & !libc::LC_CTYPE_MASK;
            let locale = libc::newlocale(categories, c"C".as_ptr(), libc::duplocale(GLOBAL));
            SCRIPT_LOCALE.store(locale, Ordering::Release);
        }
    }
}

/// Gives the thread its own locale back when dropped.
pub(super) struct LocaleGuard(libc::locale_t);

#[inline]
pub(super) fn for_python() -> Option<LocaleGuard> {
    let locale = SCRIPT_LOCALE.load(Ordering::Acquire);
    // SAFETY: the locale is valid for ever.
    (!locale.is_null()).then(|| LocaleGuard(unsafe { libc::uselocale(locale) }))
}

impl Drop for LocaleGuard {
    fn drop(&mut self) {
        // SAFETY: it is the locale that this thread had.
        unsafe { libc::uselocale(self.0) };
    }
}
