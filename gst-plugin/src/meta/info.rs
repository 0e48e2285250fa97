//! Registers a type of meta, and finds, adds and removes one on a buffer.

use std::ffi::{CStr, c_void};
use std::ptr;

use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo};
use gst::glib::ffi::gboolean;
use gst::glib::{self};

use super::transform::{Transformable, transform};

#[repr(C)]
pub(super) struct Raw<T> {
    parent: GstMeta,
    pub(super) value: Option<T>,
}

/// A registered type of meta.
#[derive(Clone, Copy)]
pub(super) struct MetaInfo(pub(super) *const GstMetaInfo);

// SAFETY: GStreamer never changes or frees a meta's info.
unsafe impl Send for MetaInfo {}
// SAFETY: as above.
unsafe impl Sync for MetaInfo {}

impl MetaInfo {
    /// Metas of the kind are each a `Raw<T>`.
    pub(super) fn register<T: Transformable>(name: &str, tags: &[&CStr]) -> Self {
        unsafe extern "C" fn init<T>(
            meta: *mut GstMeta,
            _: *mut c_void,
            _: *mut GstBuffer,
        ) -> gboolean {
            // SAFETY: the meta has the size of a `Raw`.
            unsafe { (&raw mut (*meta.cast::<Raw<T>>()).value).write(None) };
            glib::ffi::GTRUE
        }
        unsafe extern "C" fn free<T>(meta: *mut GstMeta, _: *mut GstBuffer) {
            // SAFETY: `init` wrote the field, and a meta is freed once.
            unsafe { (&raw mut (*meta.cast::<Raw<T>>()).value).drop_in_place() };
        }
        let [name, api] = [name.into(), format!("{name}API")].map(glib::GString::from);
        let mut tags: Vec<_> = tags.iter().map(|tag| tag.as_ptr()).chain([ptr::null()]).collect();
        // SAFETY: GStreamer copies the names and tags, and the functions suit the size given.
        Self(unsafe {
            let api = gst::ffi::gst_meta_api_type_register(api.as_ptr(), tags.as_mut_ptr());
            let size = size_of::<Raw<T>>();
            gst::ffi::gst_meta_register(
                api,
                name.as_ptr(),
                size,
                Some(init::<T>),
                Some(free::<T>),
                Some(transform::<T>),
            )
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
