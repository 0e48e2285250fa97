//! Bounds the messages that wait on a bus, whose queue has no limit of its own.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const LIMIT_MIB: usize = 64;

/// About what a message takes besides its text.
const OVERHEAD: usize = 512;

/// The bytes of the messages that are yet to be freed.
#[derive(Default)]
pub(super) struct Backlog(Arc<AtomicUsize>);

struct Share(Arc<AtomicUsize>, usize);

impl Backlog {
    pub(super) fn is_full(&self) -> bool {
        self.0.load(Ordering::Relaxed) >= LIMIT_MIB << 20
    }

    /// Counts a message with `len` bytes of text for as long as it lives.
    pub(super) fn add(&self, message: &gst::Message, len: usize) {
        unsafe extern "C" fn freed(share: *mut c_void, _: *mut gst::ffi::GstMiniObject) {
            // SAFETY: this is the box made below, and a message is freed once.
            let share = unsafe { Box::from_raw(share.cast::<Share>()) };
            share.0.fetch_sub(share.1, Ordering::Relaxed);
        }
        let share = Box::new(Share(self.0.clone(), len + OVERHEAD));
        self.0.fetch_add(share.1, Ordering::Relaxed);
        // SAFETY: the message is live, and `freed` expects this argument.
        unsafe {
            gst::ffi::gst_mini_object_weak_ref(
                message.as_mut_ptr().cast(),
                Some(freed),
                Box::into_raw(share).cast(),
            );
        }
    }
}
