//! Keeps the score parameters of freed regions for new ones.
//!
//! Making and freeing them would cost more than the regions themselves. So our regions are a
//! second implementation of GStreamer's API, which differs from the first only in how it is freed.

use std::ffi::c_double;
use std::sync::LazyLock;

use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo};
use gst::glib::ffi::GList;
use gst::glib::gobject_ffi::G_TYPE_DOUBLE;
use gst::glib::{self};
use gst_video::ffi::{self, GstVideoRegionOfInterestMeta as Region};
use parking_lot::Mutex;

use super::kind::Kind;
use super::regions::SCORE;

/// About a megabyte of them.
const MOST: usize = 4096;

/// A list of one parameter that holds only a score.
pub(super) struct Spare {
    list: *mut GList,
    score: *mut c_double,
}

// SAFETY: nothing else refers to the list.
unsafe impl Send for Spare {}

static SPARES: Mutex<Vec<Spare>> = Mutex::new(Vec::new());

impl Spare {
    /// Takes a region's first parameter, unless somebody has made more of it.
    fn detach(region: &mut Region) -> Option<Self> {
        let list = region.params;
        // SAFETY: a region's parameters are a list of structures, and the value's type is checked.
        unsafe {
            let param = list.as_ref()?.data.cast();
            let is_plain = gst::ffi::gst_structure_get_name_id(param) == SCORE.param
                && gst::ffi::gst_structure_n_fields(param) == 1;
            let value =
                gst::ffi::gst_structure_id_get_value(param, SCORE.field).cast_mut().as_mut();
            let value = value.filter(|value| is_plain && value.g_type == G_TYPE_DOUBLE)?;
            region.params = glib::ffi::g_list_remove_link(list, list);
            Some(Self { list, score: &raw mut value.data[0].v_double })
        }
    }

    /// The parameters for a region that has none.
    pub(super) fn with_score(self, score: f64) -> *mut GList {
        // SAFETY: the value lives as long as the list.
        unsafe { self.score.write(score) };
        self.list
    }
}

/// Up to `count` of them, each of which must be used.
pub(super) fn take(count: usize) -> Vec<Spare> {
    let mut spares = SPARES.lock();
    let rest = spares.len().saturating_sub(count);
    spares.split_off(rest)
}

fn stock() -> &'static GstMetaInfo {
    // SAFETY: GStreamer never frees a meta's info.
    unsafe { &*ffi::gst_video_region_of_interest_meta_get_info() }
}

pub(super) static REGION: LazyLock<Kind> = LazyLock::new(|| {
    unsafe extern "C" fn free(meta: *mut GstMeta, buffer: *mut GstBuffer) {
        // SAFETY: the meta is a region, which is being freed.
        unsafe {
            let (region, mut spares) = (&mut *meta.cast::<Region>(), SPARES.lock());
            if spares.len() < MOST {
                spares.extend(Spare::detach(region));
            }
            drop(spares);
            if !region.params.is_null()
                && let Some(free) = stock().free_func
            {
                free(meta, buffer);
            }
        }
    }
    let GstMetaInfo { api, size, init_func, transform_func, .. } = *stock();
    let name = c"GstPymlRegionOfInterestMeta".as_ptr();
    // SAFETY: the functions are those of a meta of this size.
    Kind(unsafe {
        gst::ffi::gst_meta_register(api, name, size, init_func, Some(free), transform_func)
    })
});
