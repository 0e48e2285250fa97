//! Analytics as buffer metadata. Every element of this plugin uses the same three calls:
//!
//! 1. [`publish`], once, on each source pad that it makes;
//! 2. [`read`], on a buffer that arrives;
//! 3. [`write`] or [`update`], on a buffer that leaves with other analytics than it came with.
//!
//! Our own meta holds everything. The standard metas mirror it for other people's
//! elements, so where they differ from it, somebody has made a change.

mod analytics_meta;
mod buffer_metas;
pub(crate) mod capture_time;
mod info;
mod labels;
mod library;
pub(crate) mod masks;
mod matching;
mod probes;
mod regions;
pub(crate) mod relations;
mod sentinel;
pub(crate) mod tensors;
pub(crate) mod transform;

use std::sync::Arc;

use analytics_meta::{AnalyticsMeta, Mirror};
use buffer_metas::BufferMetas;
use gst::prelude::*;
use pyml_media::{Analytics, Geometry, UNKNOWN_MOVER};

pub(crate) use self::probes::add_upstream as probe_upstream;
use crate::compat::relation_copy;
use crate::topology;

/// All that is known of a buffer that came in on `pad`, from our meta and the standard ones,
/// each thing once. Boxes are in pixels of `geometry`, which is that of the buffer's caps
/// (`stream.format.geometry()`, and `None` unless they are video).
pub(crate) fn read(
    pad: &gst::Pad,
    buffer: &gst::BufferRef,
    geometry: Option<Geometry>,
) -> Option<Arc<Analytics>> {
    let mut analytics = BufferMetas::of(buffer).merge(geometry).map(|ours| ours.analytics);
    tensors::read(buffer, &mut analytics, geometry);
    analytics.iter_mut().for_each(|analytics| name_mover(pad, analytics));
    analytics
}

/// Looks upstream of `pad` for the element that lost the boxes, if its name is not known.
fn name_mover(pad: &gst::Pad, analytics: &mut Arc<Analytics>) {
    if analytics.lost_at.as_deref() == Some(UNKNOWN_MOVER)
        && let Some(mover) = probes::reshaper(pad)
    {
        Arc::make_mut(analytics).lost_at = Some(mover);
    }
}

/// [`read`] and [`update`] at once, so that [`get`] has the answer wherever the buffer is taken.
pub(crate) fn receive(pad: &gst::Pad, buffer: &mut gst::Buffer, geometry: Option<Geometry>) {
    if let Some(analytics) = read(pad, buffer, geometry) {
        update(buffer, Some(analytics));
    }
}

/// The analytics of a buffer that has been written or [`receive`]d, and has not left since.
pub(crate) fn get(buffer: &gst::BufferRef) -> Option<Arc<Analytics>> {
    analytics_meta::get(buffer).map(|ours| ours.analytics.clone())
}

/// The same, if they have tensors and this GStreamer has a meta for those.
#[inline]
pub(crate) fn with_tensors(buffer: &gst::BufferRef) -> Option<Arc<Analytics>> {
    let ours = tensors::are_supported().then(|| analytics_meta::get(buffer))??;
    (!ours.analytics.tensors.is_empty()).then(|| ours.analytics.clone())
}

/// Makes `analytics` all that the buffer carries: a box that is not among them leaves the
/// standard metas too. So to add to what is there, start from [`read`]. New analytics
/// need their `geometry` set.
pub(crate) fn write(buffer: &mut gst::BufferRef, analytics: Option<Arc<Analytics>>) {
    tensors::remove_stale(buffer, analytics.as_deref());
    let metas = BufferMetas::of(buffer);
    if metas.has_standard_metas() {
        let geometry = metas.ours.map_or(Some(NO_PIXELS), |ours| ours.analytics.geometry);
        let nothing = || Arc::new(Analytics { geometry, ..Analytics::default() });
        mirror(buffer, AnalyticsMeta::new(analytics.unwrap_or_else(nothing), buffer));
    } else {
        sentinel::INFO.remove(buffer);
        analytics_meta::set(
            buffer,
            analytics.map(|analytics| AnalyticsMeta::new(analytics, buffer)),
        );
    }
}

/// Gives a new image the standard metas of the one that it replaces, for [`write`] to revise.
pub(crate) fn inherit(input: &gst::BufferRef, output: &mut gst::BufferRef) {
    let metas = BufferMetas::of(input);
    metas.copy_regions(output);
    metas.copy_relations(output);
}

/// The geometry of a frame that has no boxes left.
const NO_PIXELS: Geometry =
    Geometry { size: pyml_media::Size { width: 0, height: 0 }, pixel_aspect: 1.0 };

/// [`write`] for a buffer that may be shared. It is left alone if it has these analytics
/// already, and otherwise made writable, which copies no pixels.
pub(crate) fn update(buffer: &mut gst::Buffer, analytics: Option<Arc<Analytics>>) {
    let metas = BufferMetas::of(buffer);
    let is_current = match (metas.ours, &analytics) {
        (Some(ours), Some(analytics)) => {
            Arc::ptr_eq(&ours.analytics, analytics) && metas.is_up_to_date()
        }
        (None, None) => !metas.has_standard_metas(),
        _ => false,
    };
    if !is_current {
        write(make_writable(buffer), analytics);
    }
}

/// Has every buffer that leaves `src` carry the standard metas, unless the next element is
/// one of ours. A passthrough element needs this too, since one of ours upstream has skipped
/// the work. It adds a probe, so it suits a base class's pad.
pub(crate) fn publish(src: &gst::Pad) {
    src.add_probe(gst::PadProbeType::BUFFER, |src, info| {
        if let Some(buffer) = info.buffer_mut() {
            send(src, buffer);
        }
        gst::PadProbeReturn::Ok
    });
}

/// What [`publish`] does to each buffer, without the cost of a probe.
pub(crate) fn send(src: &gst::Pad, buffer: &mut gst::Buffer) {
    if analytics_meta::get(buffer).is_none() {
        return;
    }
    probes::add_downstream(src);
    if !BufferMetas::of(buffer).is_up_to_date() {
        receive(src, buffer, topology::geometry(src));
    }
    let is_next_ours =
        || src.peer().and_then(|peer| peer.parent_element()).is_some_and(|next| is_ours(&next));
    if let Some(analytics) = with_tensors(buffer).filter(|_| !is_next_ours()) {
        tensors::publish(make_writable(buffer), &analytics, &[]);
    }
    let metas = BufferMetas::of(buffer);
    let is_due = |ours: &&AnalyticsMeta| {
        let Analytics { detections, classifications, .. } = &*ours.analytics;
        ours.mirror == Mirror::None
            && !(detections.is_empty() && classifications.is_empty())
            && !is_next_ours()
    };
    let due = metas.ours.filter(is_due);
    if let Some(ours) = due.and_then(|ours| metas.merge(ours.analytics.geometry)) {
        mirror(make_writable(buffer), ours);
    }
}

/// Writes our meta, and brings the standard ones into line with it.
fn mirror(buffer: &mut gst::BufferRef, mut ours: AnalyticsMeta) {
    let keys = matching::keys(&ours.analytics);
    let entry_ids = relations::write(buffer, &ours.analytics, &keys, regions::texts);
    regions::write(buffer, &ours.analytics, &keys, entry_ids.as_deref());
    ours.mirror = if entry_ids.is_some() { Mirror::Both } else { Mirror::Regions };
    set_meta_rects(
        &mut ours.analytics,
        keys.iter().map(|key| Some(matching::meta_rect(key.rect()))),
    );
    analytics_meta::set(buffer, Some(ours));
    sentinel::renew(buffer);
}

fn set_meta_rects(
    analytics: &mut Arc<Analytics>,
    rects: impl Iterator<Item = Option<[i16; 4]>> + Clone,
) {
    if analytics.detections.iter().zip(rects.clone()).any(|(found, rect)| found.meta_rect != rect) {
        for (found, rect) in Arc::make_mut(analytics).detections.iter_mut().zip(rects) {
            found.meta_rect = rect;
        }
    }
}

/// For when GStreamer has moved the standard metas, so that boxes are paired by their new places.
fn forget_meta_rects(analytics: &mut Arc<Analytics>) {
    set_meta_rects(analytics, std::iter::repeat(None));
}

/// `make_mut`, which on some versions of GStreamer would lose other elements' boxes.
pub(crate) fn make_writable(buffer: &mut gst::Buffer) -> &mut gst::BufferRef {
    let original = (!buffer.is_writable()).then(|| buffer.clone());
    let copy = buffer.make_mut();
    if let Some(original) = original {
        relation_copy::restore_boxes(&original, copy);
    }
    copy
}

fn is_ours(element: &gst::Element) -> bool {
    element.factory().and_then(|factory| factory.plugin_name()).is_some_and(|name| name == "pyml")
}
