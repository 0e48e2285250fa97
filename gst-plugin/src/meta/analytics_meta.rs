//! Our own meta, which holds all of a buffer's analytics.
//!
//! It has no tags, so converters, scalers and uploaders all copy it as it is.

use std::sync::{Arc, LazyLock};

use pyml_media::{Analytics, UNKNOWN_MOVER};

use super::buffer_metas::BufferMetas;
use super::info::{MetaInfo, Raw};
use super::sentinel;
use super::transform::{Mapping, Transform, Transformable};

/// The standard metas that were written with exactly what ours holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mirror {
    /// Only our elements have had the buffer.
    None,
    Regions,
    Both,
    /// A mixer gathered them from its inputs, and may have left some out.
    Mixed,
}

#[derive(Clone)]
pub(super) struct AnalyticsMeta {
    pub(super) analytics: Arc<Analytics>,
    pub(super) mirror: Mirror,
    /// Where the image began within the buffer, by its crop meta.
    pub(super) origin: [u32; 2],
}

impl AnalyticsMeta {
    pub(super) fn new(analytics: Arc<Analytics>, buffer: &gst::BufferRef) -> Self {
        let origin = crop_origin(buffer);
        Self { analytics, mirror: Mirror::None, origin }
    }

    pub(super) fn apply(&mut self, change: &Transform) {
        match &change.mapping {
            Mapping::Scaled => self.analytics.arrive(Some(change.to)),
            Mapping::Placed(placement) => self.analytics.follow(placement, change.to),
            Mapping::Warped => self.analytics.lose(UNKNOWN_MOVER, Some(change.to)),
        }
        self.origin = [0, 0];
    }
}

pub(super) fn crop_origin(buffer: &gst::BufferRef) -> [u32; 2] {
    buffer.meta::<gst_video::VideoCropMeta>().map_or([0, 0], |crop| [crop.rect().0, crop.rect().1])
}

static INFO: LazyLock<MetaInfo> =
    LazyLock::new(|| MetaInfo::register::<AnalyticsMeta>("GstPymlAnalyticsMeta", &[]));

pub(super) fn get(buffer: &gst::BufferRef) -> Option<&AnalyticsMeta> {
    // SAFETY: a meta of this kind is a `Raw`, and lives until the buffer is changed.
    unsafe { INFO.find(buffer).cast::<Raw<AnalyticsMeta>>().as_ref() }?.value.as_ref()
}

pub(super) fn set(buffer: &mut gst::BufferRef, ours: Option<AnalyticsMeta>) {
    if ours.is_none() {
        return INFO.remove(buffer);
    }
    let found = INFO.find(buffer);
    let meta = if found.is_null() { INFO.add(buffer) } else { found };
    // SAFETY: a meta of this kind is a `Raw`, and its buffer is writable.
    if let Some(meta) = unsafe { meta.cast::<Raw<AnalyticsMeta>>().as_mut() } {
        meta.value = ours;
    }
}

impl Transformable for AnalyticsMeta {
    /// This runs before the sentinel's transform.
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Transform>) {
        let metas = BufferMetas::of(source);
        let Some(change) = change else {
            // The standard metas may be about to be dropped, and others' edits with them.
            let current = metas.ours.filter(|_| !metas.lost_sentinel());
            let edited = current.and_then(|ours| metas.merge(ours.analytics.geometry));
            return set(target, edited.or_else(|| metas.ours.cloned()));
        };
        // Only a mixer runs a video transform on a meta with no tags.
        let Some(mut ours) = metas.merge(Some(change.from)) else {
            return;
        };
        ours.apply(&change);
        super::forget_meta_rects(&mut ours.analytics);
        if let Some(earlier) = get(target).filter(|earlier| earlier.mirror == Mirror::Mixed) {
            let own = std::mem::replace(&mut ours.analytics, earlier.analytics.clone());
            Arc::make_mut(&mut ours.analytics).extend(&own);
        }
        set(target, Some(AnalyticsMeta { mirror: Mirror::Mixed, ..ours }));
        sentinel::renew(target);
    }
}
