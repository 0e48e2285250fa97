//! GStreamer 1.28 takes a reference to each mask before it refuses to rotate or flip it, and never
//! drops that reference.
//! Test: `test_a_turned_mask_is_not_leaked`.

use std::sync::{Arc, LazyLock};

use gst::glib::Quark;
use gst::glib::translate::*;
use gst_video::ffi::GstVideoRectangle;
use gst_video::{VideoFormat, VideoInfo};
use pyml_media::{Mask, Size};

use crate::meta::masks;
use crate::meta::relations::{Builder, EntryKind, Relations};
use crate::meta::transform::{MATRIX, Matrix};

/// Found by trying, since on a fixed version the same release would free a mask that is in use.
static LEAKS: LazyLock<bool> = LazyLock::new(|| leaks().unwrap_or(false));

/// Flips a relation meta with one mask, as `videoflip` does.
fn leaks() -> Option<bool> {
    let dot = Mask { size: Size { width: 1, height: 1 }, coverage: [0].into() };
    let image = masks::image(&Arc::new(dot))?;
    let (mut source, target) = (gst::Buffer::new(), gst::Buffer::new());
    Builder::new(source.get_mut()?, 1)?.add_mask_image(image.clone(), [0, 0, 1, 1])?;
    let format = VideoInfo::builder(VideoFormat::Gray8, 2, 2).build().ok()?;
    let (info, whole) = (format.to_glib_none().0, GstVideoRectangle { x: 0, y: 0, w: 2, h: 2 });
    let mut flip = Matrix {
        in_info: info,
        in_rectangle: whole,
        out_info: info,
        out_rectangle: whole,
        matrix: [[-1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
    };
    let (kind, data) = (Quark::from_str(MATRIX).into_glib(), (&raw mut flip).cast());
    // SAFETY: the meta is the source's, the target is writable, and the data suits the kind.
    unsafe {
        let meta = Relations::find(&source)?.meta;
        (*(*meta).info).transform_func?(target.as_mut_ptr(), meta, source.as_mut_ptr(), kind, data);
    }
    drop((source, target));
    let leaks = !image.is_writable();
    if leaks {
        // SAFETY: both buffers are gone, so the other reference is nobody's.
        drop(unsafe { gst::Buffer::from_glib_full(image.as_ptr()) });
    }
    Some(leaks)
}

/// Drops those references, once the relation meta of `source` has been rotated onto `target`.
pub(crate) fn release(source: &gst::BufferRef, target: &gst::BufferRef) -> Option<()> {
    // SAFETY: neither buffer changes here.
    let (old, new) = unsafe { (Relations::find(source)?, Relations::find(target)?) };
    let (live, new_kinds) = (old.live(), new.kinds());
    if live.len() != new_kinds.len() {
        return None;
    }
    for ((kind, id), new_kind) in live.into_iter().zip(new_kinds) {
        if kind == EntryKind::Mask && new_kind == EntryKind::Dead && *LEAKS {
            // SAFETY: the entry is a mask, and the leaked reference is nobody's.
            unsafe { old.mask(id).map(|(leaked, _)| gst::Buffer::from_glib_full(leaked.as_ptr())) };
        }
    }
    Some(())
}
