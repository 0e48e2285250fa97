//! Our own meta, which holds all of a buffer's analytics.
//!
//! It has no tags, so converters, scalers and uploaders all copy it as it is.

use std::ffi::c_void;
use std::sync::{Arc, LazyLock};
use std::{iter, ptr};

use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo, GstMetaTransformFunction};
use gst::glib::{self, ffi::gboolean};
use pyml_host::Analytics;

use super::witness;

/// The standard metas that were written with exactly what ours holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mirror {
    /// No other element has had the buffer yet.
    None,
    Regions,
    Both,
    /// A mixer gathered them from its inputs, and may have left some out.
    Mixed,
}

#[derive(Clone)]
pub(super) struct Kept {
    pub(super) analytics: Arc<Analytics>,
    pub(super) mirror: Mirror,
    /// Where the picture began within the buffer, by its crop meta.
    pub(super) origin: [u32; 2],
    /// How many crops and turns the boxes have followed since they were written.
    pub(super) moves: usize,
    /// Whether stale boxes were dropped, and no element has said so yet.
    pub(super) lost_boxes: bool,
}

impl Kept {
    pub(super) fn new(analytics: Arc<Analytics>, buffer: &gst::BufferRef) -> Self {
        let crop = buffer.meta::<gst_video::VideoCropMeta>().map(|crop| crop.rect());
        let origin = crop.map_or([0, 0], |(x, y, ..)| [x, y]);
        Self { analytics, mirror: Mirror::None, origin, moves: 0, lost_boxes: false }
    }
}

#[repr(C)]
struct Raw {
    parent: GstMeta,
    kept: Option<Kept>,
}

/// A registered kind of meta.
#[derive(Clone, Copy)]
pub(super) struct Kind(pub(super) *const GstMetaInfo);

// SAFETY: GStreamer never changes or frees a meta's info.
unsafe impl Send for Kind {}
// SAFETY: as above.
unsafe impl Sync for Kind {}

impl Kind {
    /// Metas of the kind are each a `Raw`.
    pub(super) fn register(
        name: &str,
        tags: &[&'static glib::GStr],
        transform: GstMetaTransformFunction,
    ) -> Self {
        unsafe extern "C" fn init(
            meta: *mut GstMeta,
            _: *mut c_void,
            _: *mut GstBuffer,
        ) -> gboolean {
            // SAFETY: the meta has the size of a `Raw`.
            unsafe { (&raw mut (*meta.cast::<Raw>()).kept).write(None) };
            glib::ffi::GTRUE
        }
        unsafe extern "C" fn free(meta: *mut GstMeta, _: *mut GstBuffer) {
            // SAFETY: `init` wrote the field, and a meta is freed once.
            unsafe { (&raw mut (*meta.cast::<Raw>()).kept).drop_in_place() };
        }
        let [name, api] = [name.into(), format!("{name}API")].map(glib::GString::from);
        let mut tags: Vec<_> =
            tags.iter().map(|tag| tag.as_ptr()).chain(iter::once(ptr::null())).collect();
        // SAFETY: GStreamer copies the names and tags, and the functions suit the size given.
        Self(unsafe {
            let api = gst::ffi::gst_meta_api_type_register(api.as_ptr(), tags.as_mut_ptr());
            let size = size_of::<Raw>();
            gst::ffi::gst_meta_register(api, name.as_ptr(), size, Some(init), Some(free), transform)
        })
    }

    /// The buffer's meta of this kind, or null.
    pub(super) fn find(self, buffer: &gst::BufferRef) -> *mut GstMeta {
        // SAFETY: the info is registered, and the buffer is only read.
        unsafe { gst::ffi::gst_buffer_get_meta(buffer.as_ptr().cast_mut(), (*self.0).api) }
    }

    pub(super) fn add(self, buffer: &mut gst::BufferRef) -> *mut GstMeta {
        // SAFETY: the buffer is writable, and `init` takes no argument.
        unsafe { gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), self.0, ptr::null_mut()) }
    }

    pub(super) fn remove(self, buffer: &mut gst::BufferRef) {
        let meta = self.find(buffer);
        if !meta.is_null() {
            // SAFETY: the buffer is writable, and has this meta.
            unsafe { gst::ffi::gst_buffer_remove_meta(buffer.as_mut_ptr(), meta) };
        }
    }
}

static KIND: LazyLock<Kind> = LazyLock::new(|| {
    Kind::register("GstPymlAnalyticsMeta", &[], Some(witness::transform::<false>))
});

pub(super) fn get(buffer: &gst::BufferRef) -> Option<&Kept> {
    // SAFETY: a meta of this kind is a `Raw`, and lives until the buffer is changed.
    unsafe { KIND.find(buffer).cast::<Raw>().as_ref() }?.kept.as_ref()
}

pub(super) fn set(buffer: &mut gst::BufferRef, kept: Option<Kept>) {
    if kept.is_none() {
        return KIND.remove(buffer);
    }
    let found = KIND.find(buffer);
    let meta = if found.is_null() { KIND.add(buffer) } else { found };
    // SAFETY: a meta of this kind is a `Raw`, and its buffer is writable.
    if let Some(meta) = unsafe { meta.cast::<Raw>().as_mut() } {
        meta.kept = kept;
    }
}
