//! Finds a buffer's metas, and merges what they say.

use std::ptr;
use std::sync::Arc;

use gst::prelude::*;
use gst_video::{VideoCropMeta, VideoRegionOfInterestMeta};
use pyml_media::{Analytics, Geometry, Orientation, Placement, Rect, Size};

use super::analytics_meta::{self, AnalyticsMeta, Mirror};
use super::matching::{self, Source};
use super::relations::Relations;
use super::{regions, sentinel};

pub(super) struct BufferMetas<'a> {
    buffer: &'a gst::BufferRef,
    pub(super) ours: Option<&'a AnalyticsMeta>,
    has_sentinel: bool,
    /// How many of the buffer's regions of interest count.
    regions: usize,
    relations: Option<Relations<'a>>,
}

impl<'a> BufferMetas<'a> {
    pub(super) fn of(buffer: &'a gst::BufferRef) -> Self {
        Self::new(buffer, false)
    }

    pub(super) fn before_sentinel(buffer: &'a gst::BufferRef) -> Self {
        Self::new(buffer, true)
    }

    fn new(buffer: &'a gst::BufferRef, ends_at_sentinel: bool) -> Self {
        let mut metas =
            Self { buffer, ours: None, has_sentinel: false, regions: 0, relations: None };
        let mut all = buffer.iter_meta::<gst::Meta>().peekable();
        if all.peek().is_none() {
            return metas;
        }
        metas.ours = analytics_meta::get(buffer);
        let (region, sentinel) = (VideoRegionOfInterestMeta::meta_api(), sentinel::INFO.0);
        for meta in all {
            if meta.api() == region {
                metas.regions += 1;
            // SAFETY: the meta is live.
            } else if ptr::eq(unsafe { (*meta.as_ptr()).info }, sentinel) {
                metas.has_sentinel = true;
                if ends_at_sentinel {
                    break;
                }
            } else if metas.relations.is_none() {
                metas.relations = Relations::of(&meta).filter(|relations| relations.len() > 0);
            }
        }
        metas
    }

    pub(super) fn has_standard_metas(&self) -> bool {
        self.regions > 0 || self.relations.is_some()
    }

    /// Whether an element has dropped the metas that depend on the image's size and orientation.
    pub(super) fn lost_sentinel(&self) -> bool {
        !self.has_sentinel && self.ours.is_some_and(|ours| ours.mirror != Mirror::None)
    }

    pub(super) fn has_any(&self) -> bool {
        self.ours.is_some() || self.has_standard_metas()
    }

    pub(super) fn has_boxes(&self) -> bool {
        self.has_standard_metas() || self.ours.is_some_and(|it| !it.analytics.detections.is_empty())
    }

    /// Whether our meta needs no merging.
    pub(super) fn is_up_to_date(&self) -> bool {
        !self.lost_sentinel() && self.ours.is_none_or(|ours| ours.mirror != Mirror::Mixed)
    }

    /// Replaces the regions of `target` with these, as they are.
    pub(super) fn copy_regions(&self, target: &mut gst::BufferRef) {
        regions::copy(self.buffer, self.regions, target);
    }

    /// The same for the relation meta, if there is one.
    pub(super) fn copy_relations(&self, target: &mut gst::BufferRef) {
        self.relations.and_then(|relations| relations.copy_to(target));
    }

    /// Our meta as it would be with others' changes, for an image of `geometry`.
    pub(super) fn merge(&self, geometry: Option<Geometry>) -> Option<AnalyticsMeta> {
        let empty = || Arc::new(Analytics { geometry, ..Analytics::default() });
        let mut ours = match self.ours {
            Some(ours) => ours.clone(),
            None if self.has_standard_metas() => AnalyticsMeta::new(empty(), self.buffer),
            None => return None,
        };
        let mirror = if self.has_sentinel { ours.mirror } else { Mirror::None };
        let mut added = Vec::new();
        if self.has_standard_metas() || self.has_sentinel {
            let (boxes, classes) = self.relations.map(Relations::read).unwrap_or_default();
            let sources = [
                Source { records: boxes, is_mirror: mirror == Mirror::Both },
                Source {
                    records: regions::read(self.buffer, self.regions),
                    is_mirror: matches!(mirror, Mirror::Both | Mirror::Regions),
                },
            ];
            if let Some(Geometry { size, .. }) = geometry {
                added = matching::merge_boxes(&mut ours.analytics, &sources, size);
            }
            matching::merge_classes(&mut ours.analytics, classes, mirror == Mirror::Both);
        }

        let analytics = &mut ours.analytics;
        match geometry.zip(self.crop(ours.origin, analytics.geometry, geometry)) {
            Some((geometry, placement)) => analytics.follow(&placement, geometry),
            None => analytics.arrive(geometry),
        }
        if !added.is_empty() {
            Arc::make_mut(analytics).detections.append(&mut added);
        }
        Some(AnalyticsMeta { origin: analytics_meta::crop_origin(self.buffer), ..ours })
    }

    /// A crop that was made by narrowing the crop meta, which runs no meta transform.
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
            orientation: Orientation::IDENTITY,
        })
    }
}
