//! Our own meta, which holds all of a buffer's analytics.
//!
//! It has no tags, so converters, scalers and uploaders all copy it as it is.

use std::sync::{Arc, LazyLock};

use pyml_media::Analytics;

use super::change::{self, Change, Follower, How};
use super::kind::{Kind, Raw};
use super::survey::Survey;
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

    pub(super) fn apply(&mut self, change: &Change) {
        let analytics = &mut self.analytics;
        self.lost_boxes |= match &change.how {
            How::Scaled => analytics.arrive(Some(change.to)) > 0,
            How::Placed(placement) => {
                self.moves += usize::from(!placement.only_scales(change.from.size, change.to.size));
                analytics.follow(placement, change.to);
                false
            }
            How::Warped => analytics.drop_boxes(Some(change.to)) > 0,
        };
        self.origin = [0, 0];
    }
}

static KIND: LazyLock<Kind> = LazyLock::new(|| {
    Kind::register::<Kept>("GstPymlAnalyticsMeta", &[], Some(change::transform::<Kept>))
});

pub(super) fn get(buffer: &gst::BufferRef) -> Option<&Kept> {
    // SAFETY: a meta of this kind is a `Raw`, and lives until the buffer is changed.
    unsafe { KIND.find(buffer).cast::<Raw<Kept>>().as_ref() }?.value.as_ref()
}

pub(super) fn set(buffer: &mut gst::BufferRef, kept: Option<Kept>) {
    if kept.is_none() {
        return KIND.remove(buffer);
    }
    let found = KIND.find(buffer);
    let meta = if found.is_null() { KIND.add(buffer) } else { found };
    // SAFETY: a meta of this kind is a `Raw`, and its buffer is writable.
    if let Some(meta) = unsafe { meta.cast::<Raw<Kept>>().as_mut() } {
        meta.value = kept;
    }
}

impl Follower for Kept {
    /// It comes before the witness's.
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Change>) {
        let survey = Survey::of(source);
        let Some(change) = change else {
            // The standard metas may be about to be dropped, and others' edits with them.
            let witnessed = survey.kept.filter(|_| !survey.lost_its_witness());
            let edited = witnessed.and_then(|kept| survey.merge(kept.analytics.geometry, false));
            return set(target, edited.or_else(|| survey.kept.cloned()));
        };
        // Only a mixer tells a meta with no tags where its picture went.
        let Some(mut kept) = survey.merge(Some(change.from), survey.lost_its_witness()) else {
            return;
        };
        kept.apply(&change);
        if let Some(earlier) = get(target).filter(|earlier| earlier.mirror == Mirror::Mixed) {
            let mut all = earlier.analytics.clone();
            Arc::make_mut(&mut all).extend(&kept.analytics);
            kept =
                Kept { analytics: all, lost_boxes: kept.lost_boxes || earlier.lost_boxes, ..kept };
        }
        set(target, Some(Kept { mirror: Mirror::Mixed, ..kept }));
        witness::renew(target);
    }
}
