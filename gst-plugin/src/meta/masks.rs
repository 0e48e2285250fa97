//! Masks as the relation meta has them: grey images of region ids, where 0 is the background.

use std::ffi::c_void;
use std::sync::{Arc, LazyLock};

use gst::glib::translate::*;
use gst::glib::{self};
use gst_video::{VideoFormat, VideoFrameFlags, VideoMeta};
use pyml_media::{Mask, Rect, Size};

use crate::compat::mask_stride;

pub(super) const REGION_IDS: [u32; 2] = [0, 1];

/// Under this, an image of ours holds the mask that it was made from, with its soft edges.
static ORIGINAL: LazyLock<u32> = LazyLock::new(|| glib::Quark::from_str("pyml-mask").into_glib());

pub(crate) fn image(mask: &Arc<Mask>) -> Option<gst::Buffer> {
    unsafe extern "C" fn release(mask: *mut c_void) {
        // SAFETY: this came from `Arc::into_raw`, and is released once.
        drop(unsafe { Arc::from_raw(mask.cast::<Mask>()) });
    }
    let ids: Vec<_> = mask.coverage.iter().map(|coverage| coverage >> 7).collect();
    let mut image = gst::Buffer::from_slice(ids);
    let (buffer, Size { width, height }) = (image.get_mut()?, mask.size);
    let (flags, format) = (VideoFrameFlags::empty(), VideoFormat::Gray8);
    // SAFETY: the buffer is writable and holds these rows. `release` suits the pointer.
    unsafe {
        gst_video::ffi::gst_buffer_add_video_meta_full(
            buffer.as_mut_ptr(),
            flags.into_glib(),
            format.into_glib(),
            width,
            height,
            1,
            &[0; 4],
            &[width as i32, 0, 0, 0],
        );
        let original = Arc::into_raw(mask.clone()).cast_mut().cast();
        gst::ffi::gst_mini_object_set_qdata(
            buffer.as_mut_ptr().cast(),
            *ORIGINAL,
            original,
            Some(release),
        );
    }
    Some(image)
}

/// The part over the box `rect` of an image that lies on `place`.
pub(super) fn read(image: &gst::Buffer, place: Rect, rect: Rect) -> Option<Arc<Mask>> {
    // SAFETY: only `image` sets this key, to an `Arc` that lives as long as the buffer.
    unsafe {
        let object = image.as_ptr().cast_mut().cast();
        let original = gst::ffi::gst_mini_object_get_qdata(object, *ORIGINAL).cast::<Mask>();
        if !original.is_null() {
            Arc::increment_strong_count(original);
            return Some(Arc::from_raw(original));
        }
    }
    let (meta, bytes) = (image.meta::<VideoMeta>()?, image.map_readable().ok()?);
    let (width, height) = (meta.width() as usize, meta.height() as usize);
    let depth = if meta.format() == VideoFormat::Gray8 { 1 } else { 2 };
    let stride = mask_stride::actual(&meta, width * depth, bytes.len());
    if width * height == 0 || bytes.len() < stride * height || place.w * place.h == 0.0 {
        return None;
    }

    // For each of the box's cells along one side, the image's cell under it.
    let cells = |start: f32, len: f32, whole_start: f32, whole_len: f32, count: usize| {
        let step = whole_len / count as f32;
        let (first, own) = ((start - whole_start) / step, (len / step).round().max(1.0) as usize);
        let (own, span) = (own.min(2 * count), len / step);
        let under = move |cell| (first + (cell as f32 + 0.5) * span / own as f32).floor();
        (0..own).map(under).map(move |at| (0.0..count as f32).contains(&at).then_some(at as usize))
    };
    let columns: Vec<_> = cells(rect.x, rect.w, place.x, place.w, width).collect();
    let rows = cells(rect.y, rect.h, place.y, place.h, height);
    let size = Size { width: columns.len() as u32, height: rows.len() as u32 };
    let coverage = |row: Option<usize>, column: Option<usize>| {
        let id =
            row.zip(column).map(|(row, column)| &bytes[row * stride + column * depth..][..depth]);
        if id.is_some_and(|id| id.iter().any(|byte| *byte != 0)) { u8::MAX } else { 0 }
    };
    let coverage = rows.flat_map(|row| columns.iter().map(move |column| coverage(row, *column)));
    Some(Arc::new(Mask { size, coverage: coverage.collect() }))
}
