//! GStreamer 1.28.0 to 1.28.2 leave the boxes out when they copy a relation meta.
//! Test: `test_what_others_related_to_a_box_stays_with_it`, on those versions.

use crate::meta::relations::{Builder, EntryKind, Relations};

/// Copies the relation meta of `source` again, if its copy on `target` has lost entries.
pub(crate) fn restore_boxes(source: &gst::BufferRef, target: &mut gst::BufferRef) -> Option<()> {
    // SAFETY: neither is used after `finish`.
    let (old, copy) = unsafe { (Relations::find(source)?, Relations::find(target)?) };
    if !copy.kinds().contains(&EntryKind::Dead) || copy.len() != old.live().len() {
        return None;
    }
    let (mut builder, mut new_ids) = (Builder::new(target, old.len())?, vec![None; old.len()]);
    for (_, id) in old.live() {
        new_ids[id as usize] = Some(builder.copy(old, id));
    }
    builder.copy_edges(old, &old.graph().edges, &new_ids);
    builder.finish();
    Some(())
}
