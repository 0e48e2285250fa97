//! Boxes as region-of-interest metas.
//!
//! The meta has no place for a score or a track. They go in the parameters that
//! DL Streamer made customary: `detection, confidence=` and `object_id, id=`.

use std::iter;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use gst::buffer::BufferMetaForeachAction;
use gst::ffi::GstStructure;
use gst::glib::translate::*;
use gst::glib::{self, gobject_ffi};
use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;
use gst_video::ffi::GstVideoRegionOfInterestMeta as Region;
use pyml_media::Analytics;

use super::info::MetaInfo;
use super::matching::{self, Key, StandardBox};

/// A parameter's name and its field's, as quarks.
#[derive(Clone, Copy)]
struct Field {
    param: u32,
    field: u32,
}

impl Field {
    fn new(param: &str, field: &str) -> Self {
        let [param, field] = [param, field].map(|name| glib::Quark::from_str(name).into_glib());
        Self { param, field }
    }

    fn param(self, region: &Region) -> Option<*mut GstStructure> {
        // SAFETY: a region's parameters are a list of structures.
        unsafe {
            iter::successors(region.params.as_ref(), |link| link.next.as_ref())
                .map(|link| link.data.cast::<GstStructure>())
                .find(|param| gst::ffi::gst_structure_get_name_id(*param) == self.param)
        }
    }

    /// The field as a `T`, whatever kind of number it is.
    fn get<T: for<'a> glib::value::FromValue<'a> + ValueType>(self, region: &Region) -> Option<T> {
        // SAFETY: the structure is live, and a `Value` is a `GValue`.
        let value = unsafe {
            gst::ffi::gst_structure_id_get_value(self.param(region)?, self.field)
                .cast::<glib::Value>()
                .as_ref()
        }?;
        value.get().ok().or_else(|| value.transform::<T>().ok()?.get().ok())
    }

    fn set(self, region: &mut Region, value: glib::Value) {
        // SAFETY: the region's buffer is writable. The region takes a new structure, and that the value.
        unsafe {
            let param = self.param(region).unwrap_or_else(|| {
                let new = gst::ffi::gst_structure_new_id_empty(self.param);
                region.params = glib::ffi::g_list_append(region.params, new.cast());
                new
            });
            let mut value: gobject_ffi::GValue = value.into_raw();
            gst::ffi::gst_structure_id_take_value(param, self.field, &raw mut value);
        }
    }

    fn remove(self, region: &mut Region) {
        if let Some(param) = self.param(region) {
            // SAFETY: the region's buffer is writable, and the region owned the structure.
            unsafe {
                region.params = glib::ffi::g_list_remove(region.params, param.cast());
                gst::ffi::gst_structure_free(param);
            }
        }
    }
}

static SCORE: LazyLock<Field> = LazyLock::new(|| Field::new("detection", "confidence"));
static TRACK: LazyLock<Field> = LazyLock::new(|| Field::new("object_id", "id"));

fn all(buffer: &gst::BufferRef) -> impl Iterator<Item = *mut Region> {
    buffer.iter_meta::<VideoRegionOfInterestMeta>().map(|meta| meta.as_ptr().cast_mut())
}

/// The first `count` of them.
pub(super) fn read(buffer: &gst::BufferRef, count: usize) -> Vec<StandardBox> {
    let record = |region: &Region| StandardBox {
        label: region.roi_type,
        // A box that sticks out at the left or the top has wrapped round.
        rect: matching::rect([region.x, region.y, region.w, region.h].map(u32::cast_signed)),
        score: SCORE.get::<f64>(region).map(|score| score as f32).filter(|score| score.is_finite()),
        track_id: TRACK.get(region),
        mask: None,
    };
    // SAFETY: each is a live meta of the buffer.
    all(buffer).take(count).map(|region| record(unsafe { &*region })).collect()
}

/// Leaves one region for each box. One that was there keeps its id and other parameters.
pub(super) fn write(buffer: &mut gst::BufferRef, analytics: &Analytics, keys: &[Key]) {
    let Some(geometry) = analytics.geometry else { return };
    let regions: Vec<_> = all(buffer).collect();
    let records = read(buffer, regions.len());
    let pairs = matching::pair(keys, &records, geometry.size, true);
    // SAFETY: each is a live meta of the buffer.
    let last_id = regions.iter().map(|region| unsafe { (**region).id }).max();
    let mut next_id = last_id.map_or(0, |id| id.wrapping_add(1));
    if pairs.is_taken.contains(&false) {
        let mut is_taken = pairs.is_taken.iter();
        buffer.foreach_meta_mut(|meta| {
            let is_gone = meta.api() == VideoRegionOfInterestMeta::meta_api()
                && is_taken.next() == Some(&false);
            ControlFlow::Continue(match is_gone {
                true => BufferMetaForeachAction::Remove,
                false => BufferMetaForeachAction::Keep,
            })
        });
    }

    let (score, track) = (*SCORE, *TRACK);
    // SAFETY: it only registers the meta.
    let kind = MetaInfo(unsafe { gst_video::ffi::gst_video_region_of_interest_meta_get_info() });
    for ((found, key), paired) in analytics.detections.iter().zip(keys).zip(pairs.of_box) {
        let region = paired.map_or_else(|| kind.add(buffer).cast(), |index| regions[index]);
        // SAFETY: the buffer is writable, and a paired region was not removed.
        let region = unsafe { &mut *region };
        let old = paired.map(|index| &records[index]);
        if old.is_none() {
            (region.id, region.parent_id, next_id) = (next_id, -1, next_id.wrapping_add(1));
        }
        region.roi_type = key.label;
        [region.x, region.y, region.w, region.h] = key.pixels;
        if old.and_then(|old| old.score) != Some(found.score) {
            score.set(region, f64::from(found.score).to_value());
        }
        match found.track_id {
            same if same == old.and_then(|old| old.track_id) => {}
            Some(id) => {
                track.set(region, i32::try_from(id).map_or(id.to_value(), glib::Value::from))
            }
            None => track.remove(region),
        }
    }
}
