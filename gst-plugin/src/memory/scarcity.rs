//! Tells the buffers that their source needs back soon.

use gst::glib::translate::from_glib_none;
use gst::prelude::*;

use super::shared;

/// True for cameras, hardware decoders and shmsrc, whose pools are bounded.
pub(crate) fn is_scarce(buffer: &gst::BufferRef) -> bool {
    // SAFETY: a buffer holds a reference to its pool, which does not change while it is in use.
    let pool: Option<gst::BufferPool> = unsafe { from_glib_none((*buffer.as_ptr()).pool) };
    let is_bounded =
        |pool: &gst::BufferPool| pool.config().params().is_none_or(|(.., max)| max > 0);
    // Without its pool, memory is known to be plentiful only if it is the system's or ours.
    let is_own = |memory: &gst::MemoryRef| {
        // A part of any memory is read-only.
        let whole = memory.parent().unwrap_or(memory);
        (pool.is_some() || whole.is_type("SystemMemory") || shared::is_ours(whole))
            && !whole.flags().contains(gst::MemoryFlags::READONLY)
    };
    !buffer.iter_memories().all(is_own)
        || pool.as_ref().is_some_and(is_bounded)
        || buffer.iter_meta::<gst::ParentBufferMeta>().any(|meta| is_scarce(meta.parent()))
}
