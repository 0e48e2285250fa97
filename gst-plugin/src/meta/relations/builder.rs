//! Makes a relation meta, of new entries and copied ones.

use std::marker::PhantomData;

use gst::ffi::{GstMeta, GstMetaTransformCopy};
use gst::glib::translate::*;
use gst::glib::{self};
use pyml_media::Detection;

use super::{CONTAIN, IS_PART_OF, Relations};
use crate::meta::labels::Label;
use crate::meta::library::{Entry, LIBRARY, SEGMENTATION};
use crate::meta::masks;
use crate::meta::matching::{Class, Key};

const RELATE_TO: i32 = 1 << 3;
const INSTANCE_MASK: i32 = 1;
/// Room for a box's entry, which is the usual one.
const ENTRY_BYTES: usize = 64;

/// A new relation meta, which takes the place of the buffer's present one.
pub(crate) struct Builder<'a> {
    new: Relations<'a>,
    replaced: Option<Relations<'a>>,
    buffer: &'a mut gst::BufferRef,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(buffer: &'a mut gst::BufferRef, entries: usize) -> Option<Self> {
        let library = LIBRARY.as_ref()?;
        // Both are also the steps by which the meta grows.
        let mut room = [entries.max(8), entries.max(8) * ENTRY_BYTES];
        // SAFETY: the buffer is writable, `room` is the meta's argument, and `finish` consumes both metas.
        unsafe {
            let replaced = Relations::find(buffer);
            if replaced.is_some_and(|old| (*old.meta).flags & gst::ffi::GST_META_FLAG_LOCKED != 0) {
                return None;
            }
            let (info, room) = ((library.info)(), (&raw mut room).cast());
            let meta = gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), info, room);
            // It would stay on a pool's buffer, though sized for this frame.
            meta.as_mut()?.flags &= !gst::ffi::GST_META_FLAG_POOLED;
            Some(Self { new: Relations { library, meta, buffer: PhantomData }, replaced, buffer })
        }
    }

    /// Returns the id of the entry that `add` makes.
    fn add(&self, add: impl FnOnce(*mut GstMeta, *mut Entry)) -> u32 {
        let mut entry = self.new.entry(0);
        add(self.new.meta, &mut entry);
        entry.id
    }

    fn relate(&self, relation: i32, from: u32, to: u32) {
        // SAFETY: the meta is live, and checks the ids.
        unsafe { (self.new.library.relate)(self.new.meta, relation, from, to) };
    }

    /// Copies an entry of any type, as GStreamer does.
    pub(crate) fn copy(&mut self, old: Relations, id: u32) -> u32 {
        let (library, entry, target) = (old.library, old.entry(id), self.buffer.as_mut_ptr());
        // SAFETY: the entry is live. Its type's transform takes the references that the copy needs.
        self.add(|meta, copy| unsafe {
            let (type_, size) = ((library.type_of)(&entry), (library.size_of)(&entry));
            (library.add)(meta, type_, size, copy).copy_from((library.data)(old.meta, id), size);
            if let Some(transform) = (*type_).transform {
                // A mask takes no reference when its source is its target, so name another.
                let source = gst::Buffer::new();
                let kind = glib::Quark::from_static_str(glib::gstr!("gst-copy")).into_glib();
                let mut whole = GstMetaTransformCopy { region: 0, offset: 0, size: usize::MAX };
                transform(target, copy, source.as_mut_ptr(), kind, (&raw mut whole).cast());
            }
        })
    }

    pub(super) fn add_box(&self, found: &Detection, key: Key) -> u32 {
        let (add, Key { label, pixels: [x, y, w, h] }) = (self.new.library.add_box, key);
        // SAFETY: the meta is live.
        self.add(|meta, entry| _ = unsafe { add(meta, label, x, y, w, h, found.score, entry) })
    }

    pub(super) fn add_track(&self, owner: u32, track_id: u64) {
        let (add, first_seen) = (self.new.library.add_track, gst::ffi::GST_CLOCK_TIME_NONE);
        // SAFETY: the meta is live.
        let track = self.add(|meta, entry| _ = unsafe { add(meta, track_id, first_seen, entry) });
        self.relate(RELATE_TO, owner, track);
    }

    pub(super) fn add_mask(&self, owner: u32, found: &Detection, place: [u32; 4]) {
        let image = SEGMENTATION.as_ref().and(found.mask.as_ref()).and_then(masks::image);
        if let Some(mask) = image.and_then(|image| self.add_mask_image(image, place)) {
            self.relate(RELATE_TO, owner, mask);
        }
    }

    pub(crate) fn add_mask_image(&self, image: gst::Buffer, [x, y, w, h]: [u32; 4]) -> Option<u32> {
        let (add, ids) = (SEGMENTATION.as_ref()?.add_mask, &masks::REGION_IDS);
        // SAFETY: the meta is live, takes the image, and copies the ids.
        Some(self.add(|meta, entry| unsafe {
            let image = image.into_glib_ptr();
            add(meta, image, INSTANCE_MASK, ids.len(), ids.as_ptr(), x, y, w, h, entry);
        }))
    }

    pub(super) fn add_attribute(&self, owner: u32, text: Label) {
        let class = self.add_class((text, 1.0));
        self.relate(CONTAIN, owner, class);
        self.relate(IS_PART_OF, class, owner);
    }

    pub(super) fn add_parent(&self, child: u32, parent: u32) {
        self.relate(IS_PART_OF, child, parent);
        self.relate(CONTAIN, parent, child);
    }

    pub(super) fn add_class(&self, (label, score): Class) -> u32 {
        let add = self.new.library.add_class;
        // SAFETY: the meta is live.
        self.add(|meta, entry| _ = unsafe { add(meta, score, label, entry) })
    }

    /// Relates the entries that `new_ids` names as they were related in `old`.
    pub(crate) fn copy_edges(&self, old: Relations, edges: &[(u32, u32)], new_ids: &[Option<u32>]) {
        for (from, to) in edges {
            if let Some((new_from, new_to)) = new_ids[*from as usize].zip(new_ids[*to as usize]) {
                // SAFETY: the meta is live, and checks the ids.
                let relation = unsafe { (old.library.relation)(old.meta, *from, *to) };
                self.relate(relation, new_from, new_to);
            }
        }
    }

    pub(crate) fn finish(self) {
        if let Some(replaced) = self.replaced {
            // SAFETY: the buffer is writable, and has this meta.
            unsafe { gst::ffi::gst_buffer_remove_meta(self.buffer.as_mut_ptr(), replaced.meta) };
        }
    }
}
