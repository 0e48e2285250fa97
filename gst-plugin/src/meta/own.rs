//! Our own meta, which holds all of a buffer's analytics.
//!
//! The meta has no tags, so converters, scalers and uploaders all copy it as it
//! is. It knows the size that its boxes were made for, and the next host rescales them.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, LazyLock};

use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo};
use gst::glib::{self, translate::*};
use gst::prelude::*;
use pyml_host::Analytics;

#[repr(C)]
struct Raw {
    parent: GstMeta,
    analytics: Arc<Analytics>,
}

#[repr(transparent)]
struct AnalyticsMeta(Raw);

// SAFETY: the header is never changed, and the analytics are `Send`.
unsafe impl Send for AnalyticsMeta {}
// SAFETY: the header is never changed, and the analytics are `Sync`.
unsafe impl Sync for AnalyticsMeta {}

// SAFETY: `Raw` starts with a `GstMeta`, and is what `INFO` registers for this API.
unsafe impl MetaAPI for AnalyticsMeta {
    type GstType = Raw;

    fn meta_api() -> glib::Type {
        static API: LazyLock<glib::Type> = LazyLock::new(|| {
            // SAFETY: the name is a C string, and the list of tags is empty.
            unsafe {
                from_glib(gst::ffi::gst_meta_api_type_register(
                    c"GstPymlAnalyticsMetaAPI".as_ptr(),
                    [ptr::null()].as_mut_ptr(),
                ))
            }
        });
        *API
    }
}

fn info() -> *const GstMetaInfo {
    unsafe extern "C" fn init(
        meta: *mut GstMeta,
        analytics: *mut c_void,
        _: *mut GstBuffer,
    ) -> glib::ffi::gboolean {
        // SAFETY: `set` passes a pointer to an `Arc`, and the meta has room for one.
        unsafe {
            (&raw mut (*meta.cast::<Raw>()).analytics)
                .write((*analytics.cast::<Arc<Analytics>>()).clone())
        };
        glib::ffi::GTRUE
    }
    unsafe extern "C" fn free(meta: *mut GstMeta, _: *mut GstBuffer) {
        // SAFETY: `init` wrote the field, and a meta is freed once.
        unsafe { (&raw mut (*meta.cast::<Raw>()).analytics).drop_in_place() };
    }
    unsafe extern "C" fn copy(
        target: *mut GstBuffer,
        meta: *mut GstMeta,
        _: *mut GstBuffer,
        _: u32,
        _: *mut c_void,
    ) -> glib::ffi::gboolean {
        // SAFETY: GStreamer passes a writable target and one of our metas.
        unsafe {
            set(gst::BufferRef::from_mut_ptr(target), Some((*meta.cast::<Raw>()).analytics.clone()))
        };
        glib::ffi::GTRUE
    }
    static INFO: LazyLock<usize> = LazyLock::new(|| {
        let (api, name) = (AnalyticsMeta::meta_api().into_glib(), c"GstPymlAnalyticsMeta".as_ptr());
        // SAFETY: the functions treat the meta as a `Raw`, which is the size given.
        unsafe {
            gst::ffi::gst_meta_register(
                api,
                name,
                size_of::<Raw>(),
                Some(init),
                Some(free),
                Some(copy),
            ) as usize
        }
    });
    *INFO as _
}

pub(crate) fn get(buffer: &gst::BufferRef) -> Option<Arc<Analytics>> {
    buffer.meta::<AnalyticsMeta>().map(|meta| meta.0.analytics.clone())
}

pub(super) fn set(buffer: &mut gst::BufferRef, analytics: Option<Arc<Analytics>>) {
    match (buffer.meta_mut::<AnalyticsMeta>(), analytics) {
        (Some(mut meta), Some(analytics)) => meta.0.analytics = analytics,
        (Some(meta), None) => meta.remove().expect("ours is never locked"),
        (None, Some(mut analytics)) => {
            // SAFETY: the buffer is writable, and `init` expects this argument.
            unsafe {
                gst::ffi::gst_buffer_add_meta(
                    buffer.as_mut_ptr(),
                    info(),
                    (&raw mut analytics).cast(),
                )
            };
        }
        (None, None) => {}
    }
}
