//! Finds a buffer's metas, and merges what they say.

use std::ptr;
use std::sync::Arc;

use gst::prelude::*;
use gst_video::{VideoCropMeta, VideoRegionOfInterestMeta};
use pyml_media::{Analytics, Geometry, Placement, Rect, Size};

use super::own::{self, Kept, Mirror};
use super::records::{self, Source};
use super::relations::Relations;
use super::{regions, witness};

pub(super) struct Survey<'a> {
    buffer: &'a gst::BufferRef,
    pub(super) kept: Option<&'a Kept>,
    has_witness: bool,
    /// How many of the buffer's regions of interest count.
    regions: usize,
    relations: Option<Relations<'a>>,
}

impl<'a> Survey<'a> {
    pub(super) fn of(buffer: &'a gst::BufferRef) -> Self {
        Self::new(buffer, false)
    }

    pub(super) fn before_witness(buffer: &'a gst::BufferRef) -> Self {
        Self::new(buffer, true)
    }

    fn new(buffer: &'a gst::BufferRef, ends_at_witness: bool) -> Self {
        let mut survey =
            Self { buffer, kept: None, has_witness: false, regions: 0, relations: None };
        let mut metas = buffer.iter_meta::<gst::Meta>().peekable();
        if metas.peek().is_none() {
            return survey;
        }
        survey.kept = own::get(buffer);
        let (region, witness) = (VideoRegionOfInterestMeta::meta_api(), witness::KIND.0);
        for meta in metas {
            if meta.api() == region {
                survey.regions += 1;
            // SAFETY: the meta is live.
            } else if ptr::eq(unsafe { (*meta.as_ptr()).info }, witness) {
                survey.has_witness = true;
                if ends_at_witness {
                    break;
                }
            } else if survey.relations.is_none() {
                survey.relations = Relations::of(&meta).filter(|relations| relations.len() > 0);
            }
        }
        survey
    }

    pub(super) fn has_standard_metas(&self) -> bool {
        self.regions > 0 || self.relations.is_some()
    }

    /// Whether an element has dropped the metas that depend on the picture's size and orientation.
    pub(super) fn lost_its_witness(&self) -> bool {
        !self.has_witness && self.kept.is_some_and(|kept| kept.mirror != Mirror::None)
    }

    /// Whether our meta is as an element of ours leaves it, with nothing to report or repair.
    pub(super) fn is_settled(&self) -> bool {
        let is_fresh =
            |kept: &Kept| kept.mirror != Mirror::Mixed && kept.moves == 0 && !kept.lost_boxes;
        !self.lost_its_witness() && self.kept.is_none_or(is_fresh)
    }

    /// Our meta as it would be with others' changes, for a picture of `geometry`.
    /// If our boxes are known to be stale, only what others have added since is left.
    pub(super) fn merge(&self, geometry: Option<Geometry>, is_stale: bool) -> Option<Kept> {
        let mut kept = match self.kept {
            Some(kept) => kept.clone(),
            None if self.has_standard_metas() => {
                Kept::new(Arc::new(Analytics { geometry, ..Analytics::default() }), self.buffer)
            }
            None => return None,
        };
        let mirror = if self.has_witness { kept.mirror } else { Mirror::None };
        let mut added = Vec::new();
        if self.has_standard_metas() || self.has_witness {
            let (boxes, classes) = self.relations.map(Relations::read).unwrap_or_default();
            let sources = [
                Source { records: boxes, is_mirror: mirror == Mirror::Both },
                Source {
                    records: regions::read(self.buffer, self.regions),
                    is_mirror: matches!(mirror, Mirror::Both | Mirror::Regions),
                },
            ];
            if let Some(Geometry { size, .. }) = geometry {
                added = records::merge_boxes(&mut kept.analytics, &sources, size);
            }
            records::merge_classes(&mut kept.analytics, classes, mirror == Mirror::Both);
        }

        let analytics = &mut kept.analytics;
        match geometry.zip(self.crop(kept.origin, analytics.geometry, geometry)) {
            _ if is_stale => kept.lost_boxes |= analytics.drop_boxes(geometry) > 0,
            Some((geometry, placement)) => analytics.follow(&placement, geometry),
            None => kept.lost_boxes |= analytics.arrive(geometry) > 0,
        }
        if !added.is_empty() {
            Arc::make_mut(analytics).detections.append(&mut added);
        }
        Some(Kept { origin: Kept::new(analytics.clone(), self.buffer).origin, ..kept })
    }

    /// A crop that was made by narrowing the crop meta, of which no meta is told.
    fn crop(
        &self,
        origin: [u32; 2],
        from: Option<Geometry>,
        to: Option<Geometry>,
    ) -> Option<Placement> {
        let (from, to) = (from?.size, to?.size);
        let (x, y, width, height) = self.buffer.meta::<VideoCropMeta>()?.rect();
        let (w, h) = (width as f32, height as f32);
        let part = Rect { x: x as f32 - origin[0] as f32, y: y as f32 - origin[1] as f32, w, h };
        (from != to && to == Size { width, height }).then_some(Placement {
            from: part,
            to: Rect { x: 0.0, y: 0.0, w, h },
            transposed: false,
            mirrored: [false; 2],
        })
    }
}
