//! GStreamer 1.28 takes a reference to each mask before it refuses to turn it, and never drops that.

use std::sync::{Arc, LazyLock};

use gst::glib::translate::*;
use pyml_media::{Mask, Size};

use super::builder::Builder;
use super::{Kind, Relations};
use crate::meta::library::SEGMENTATION;
use crate::meta::{change, masks};

/// Found by trying, since a release that mends this must not lose a reference more.
static LEAKS: LazyLock<bool> = LazyLock::new(|| leaks().unwrap_or(false));

fn leaks() -> Option<bool> {
    let dot = Mask { size: Size { width: 1, height: 1 }, coverage: [0].into() };
    let picture = masks::picture(&Arc::new(dot))?;
    {
        let (mut source, mut target) = (gst::Buffer::new(), gst::Buffer::new());
        Builder::new(source.get_mut()?, 1)?.add_picture(picture.clone(), [0, 0, 1, 1])?;
        // SAFETY: the meta is the source's own, and stays there.
        unsafe { change::flip(Relations::find(&source)?.meta, &source, target.get_mut()?) };
    }
    let leaks = !picture.is_writable();
    if leaks {
        // SAFETY: both buffers are gone, so the other reference is nobody's.
        drop(unsafe { gst::Buffer::from_glib_full(picture.as_ptr()) });
    }
    Some(leaks)
}

/// Drops those references, once the relation meta of `source` has been turned onto `target`.
pub(in crate::meta) fn release_masks(
    source: &gst::BufferRef,
    target: &gst::BufferRef,
) -> Option<()> {
    // SAFETY: neither buffer changes here.
    let (old, new) = unsafe { (Relations::find(source)?, Relations::find(target)?) };
    let (library, live, new_kinds) = (SEGMENTATION.as_ref()?, old.live(), new.kinds());
    if live.len() != new_kinds.len() {
        return None;
    }
    for ((kind, id), new_kind) in live.into_iter().zip(new_kinds) {
        if kind == Kind::Mask && new_kind == Kind::Dead && *LEAKS {
            let (mut x, mut y, mut w, mut h) = Default::default();
            // SAFETY: the entry is a mask, whose getter adds one reference to the leaked one.
            unsafe {
                let picture = (library.mask)(&old.entry(id), &mut x, &mut y, &mut w, &mut h);
                drop([(); 2].map(|()| Option::<gst::Buffer>::from_glib_full(picture)));
            }
        }
    }
    Some(())
}
