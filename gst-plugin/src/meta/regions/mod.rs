//! Boxes as region-of-interest metas.
//!
//! The meta has no place for a score or a track. They go in the parameters that
//! DL Streamer made customary: `detection, confidence=` and `object_id, id=`. It also
//! takes a region for the entry of the relation meta that has the same id.

mod attributes;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use gst::buffer::BufferMetaForeachAction;
use gst::ffi::GstStructure;
use gst::glib::translate::*;
use gst::glib::{self, gobject_ffi};
use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;
use gst_video::ffi::GstVideoRegionOfInterestMeta as Region;
use pyml_media::{Analytics, Detection, Parents, Size};

use super::info::MetaInfo;
use super::labels::{self, Label};
use super::matching::{self, Key, StandardBox};
use super::relations::EntryId;

const NO_PARENT: i32 = -1;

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
        // SAFETY: each is a live structure.
        attributes::params(region)
            .find(|param| unsafe { gst::ffi::gst_structure_get_name_id(*param) } == self.param)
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
/// DL Streamer's copy of the box, in fractions of the frame.
static EDGES: LazyLock<[Field; 4]> = LazyLock::new(|| {
    ["x_min", "y_min", "x_max", "y_max"].map(|name| Field::new("detection", name))
});

/// Brings them into line with the region. Those of one that has not moved may be finer than pixels.
fn set_edges(region: &mut Region, frame: Size, has_moved: bool) {
    let pixels = [region.x, region.y, region.x + region.w, region.y + region.h];
    for ((field, pixels), side) in
        EDGES.iter().zip(pixels).zip([frame.width, frame.height].repeat(2))
    {
        let (pixels, side) = (f64::from(pixels), f64::from(side));
        if has_moved || field.get::<f64>(region).is_none_or(|old| (old * side - pixels).abs() > 1.5)
        {
            field.set(region, (pixels / side).to_value());
        }
    }
}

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
        attributes: attributes::read(region),
        classes: Vec::new(),
        parent: None,
    };
    // SAFETY: each is a live meta of the buffer.
    let regions = || all(buffer).take(count).map(|region| unsafe { &*region });
    let mut has_parents = false;
    let noted = regions().inspect(|region| has_parents |= names_parent(region));
    let mut records = Vec::from_iter(noted.map(record));
    if has_parents {
        let mut places = HashMap::new();
        regions().zip(0..).for_each(|(region, index)| _ = places.entry(region.id).or_insert(index));
        for (index, region) in regions().enumerate().filter(|(_, region)| names_parent(region)) {
            // A writer that knows nothing of parents leaves 0, which may be some region's id.
            records[index].parent =
                places.get(&region.parent_id).copied().filter(|parent: &usize| {
                    region.parent_id != 0
                        || records[index].rect.overlap(records[*parent].rect) > 0.0
                });
        }
    }
    records
}

/// The text attributes that the regions have, each with its box.
pub(super) fn texts(buffer: &gst::BufferRef, frame: Size) -> HashSet<(Key, Label)> {
    let mut texts = HashSet::new();
    for record in read(buffer, usize::MAX) {
        let labels = record.attributes.texts().filter_map(labels::try_quark);
        texts.extend(labels.map(|label| (record.key(frame), label)));
    }
    texts
}

fn names_parent(region: &Region) -> bool {
    region.parent_id != NO_PARENT && region.parent_id != region.id
}

/// `is_gone` is asked of each region in turn.
fn remove(buffer: &mut gst::BufferRef, mut is_gone: impl FnMut() -> bool) {
    buffer.foreach_meta_mut(|meta| {
        ControlFlow::Continue(
            match meta.api() == VideoRegionOfInterestMeta::meta_api() && is_gone() {
                true => BufferMetaForeachAction::Remove,
                false => BufferMetaForeachAction::Keep,
            },
        )
    });
}

/// Replaces the regions of `target` with the first `count` of `source`, parameters and all.
pub(super) fn copy(source: &gst::BufferRef, count: usize, target: &mut gst::BufferRef) {
    if count > 0 {
        remove(target, || true);
    }
    for region in source.iter_meta::<VideoRegionOfInterestMeta>().take(count) {
        // Copying a region cannot fail.
        let _ = region.transform(target, &gst::meta::MetaTransformCopy::new(..));
    }
}

/// Leaves one region for each box. One that was there keeps its other parameters.
/// `entry_ids` are the boxes' ids in the relation meta.
pub(super) fn write(
    buffer: &mut gst::BufferRef,
    analytics: &Analytics,
    keys: &[Key],
    entry_ids: Option<&[EntryId]>,
) {
    let Some(geometry) = analytics.geometry else { return };
    let regions: Vec<_> = all(buffer).collect();
    let records = read(buffer, regions.len());
    let pairs = matching::pair_with_origins(&analytics.detections, keys, &records, geometry.size);
    // SAFETY: each is a live meta of the buffer, and none of these is used after a change.
    let old = || regions.iter().map(|region| unsafe { &**region });
    let mut next_id = old().map(|region| region.id).max().map_or(0, |id| id.wrapping_add(1));
    let has_edges = old().any(|region| EDGES[0].get::<f64>(region).is_some());
    // What each id becomes, where it does not stay.
    let gone = old().zip(&pairs.is_taken).filter(|(_, is_taken)| !**is_taken);
    let mut new_ids: HashMap<_, _> = gone.map(|(region, _)| (region.id, NO_PARENT)).collect();
    if !new_ids.is_empty() {
        let mut is_taken = pairs.is_taken.iter();
        remove(buffer, || is_taken.next() == Some(&false));
    }

    let has_parents = analytics.detections.iter().any(|found| found.parent.is_some());
    let mut written = Vec::new();
    let (score, track) = (*SCORE, *TRACK);
    // SAFETY: it only registers the meta.
    let kind = MetaInfo(unsafe { gst_video::ffi::gst_video_region_of_interest_meta_get_info() });
    for (index, ((found, key), paired)) in
        analytics.detections.iter().zip(keys).zip(pairs.of_box).enumerate()
    {
        let region = paired.map_or_else(|| kind.add(buffer).cast(), |index| regions[index]);
        // SAFETY: the buffer is writable, and a paired region was not removed.
        let region = unsafe { &mut *region };
        let old = paired.map(|index| &records[index]);
        let entry = entry_ids.map(|ids| ids[index]);
        if old.is_none() {
            region.id = entry.map_or(next_id, |entry| entry.new.cast_signed());
            (region.parent_id, next_id) = (NO_PARENT, next_id.wrapping_add(1));
        } else if let Some(EntryId { old, new }) = entry {
            // An id that names no entry, and cannot be taken for one, means something else to its writer.
            let id = region.id.cast_unsigned();
            if id != new && (old == Some(id) || (id as usize) < keys.len()) {
                new_ids.insert(region.id, new.cast_signed());
                region.id = new.cast_signed();
            }
        }
        if old.is_some_and(|old| old.parent.is_some()) {
            region.parent_id = NO_PARENT;
        }
        if has_parents {
            written.push(&raw mut *region);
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
        if old.map_or(!found.attributes.is_empty(), |old| old.attributes != found.attributes) {
            attributes::write(region, &found.attributes);
        }
        if has_edges {
            set_edges(region, geometry.size, old.is_none_or(|old| old.rect != key.rect()));
        }
    }
    if !new_ids.is_empty() {
        // SAFETY: the buffer is writable, and each is a live meta of it.
        for region in all(buffer).map(|region| unsafe { &mut *region }) {
            if region.parent_id != NO_PARENT {
                region.parent_id = *new_ids.get(&region.parent_id).unwrap_or(&region.parent_id);
            }
        }
    }
    // SAFETY: the buffer is writable, and each is a live meta of it.
    unsafe { link(&written, &analytics.detections) };
}

/// Gives each region its parent's id, and a parent that shares its id one of its own.
///
/// # Safety
///
/// The regions, one for each box or else none, must be live and writable.
unsafe fn link(regions: &[*mut Region], boxes: &[Detection]) {
    if regions.is_empty() {
        return;
    }
    let (parents, mut counts) = (Parents::among(boxes), HashMap::<i32, usize>::new());
    // SAFETY: the caller guarantees the regions.
    unsafe {
        regions.iter().for_each(|region| *counts.entry((**region).id).or_default() += 1);
        let mut last_id = counts.keys().copied().max().unwrap_or(0);
        for (region, found) in regions.iter().zip(boxes) {
            let Some(parent) = parents.index_for(found).map(|index| regions[index]) else {
                continue;
            };
            if counts.get(&(*parent).id).is_some_and(|count| *count > 1) {
                last_id = last_id.wrapping_add(1);
                (*parent).id = last_id;
            }
            (**region).parent_id = (*parent).id;
        }
    }
}
