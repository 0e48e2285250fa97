//! GStreamer 1.28.0 to 1.28.2 leave the boxes out when they copy a relation meta.
//! Test: `test_what_others_related_to_a_box_stays_with_it`, on those versions.

use crate::meta::relations::{EntryKind, Relations};

/// Copies the relation meta of `source` again, if its copy on `target` has lost entries.
pub(crate) fn restore_boxes(source: &gst::BufferRef, target: &mut gst::BufferRef) -> Option<()> {
    // SAFETY: neither is used after `finish`.
    let (old, copy) = unsafe { (Relations::find(source)?, Relations::find(target)?) };
    if !copy.kinds().contains(&EntryKind::Dead) || copy.len() != old.live().len() {
        return None;
    }
    old.copy_to(target)
}
