//! What has been found in a frame. One model serves both backends and both
//! calling conventions, and travels between elements as shared metadata.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Geometry, Placement, Size};

/// What an element says when it first drops stale detections.
pub const STALE_WARNING: &str =
    "dropping detections that were made before the picture was cropped, turned or given borders";

/// The `only-on` value that asks for any detection rather than for a blob.
const ANY_DETECTION: &str = "detections";

/// How far rounding can take a scaled picture from its exact shape, in pixels.
const SCALING_SLACK: f32 = 2.0;

/// A box in pixels. Fractions are kept, so that scaling twice does not drift.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

impl Rect {
    /// `[x, y, w, h]` as records and alerts give them.
    pub(crate) fn rounded(self) -> [i64; 4] {
        [self.x, self.y, self.w, self.h].map(|pixels| pixels.round() as i64)
    }

    /// Refuses, with the reason, numbers that are not a box.
    #[inline]
    pub fn new(x: f32, y: f32, w: f32, h: f32) -> Result<Self, String> {
        if (x + w).is_finite() && (y + h).is_finite() && w >= 0.0 && h >= 0.0 {
            return Ok(Self { x, y, w, h });
        }
        Err(Self { x, y, w, h }.complaint())
    }

    #[cold]
    fn complaint(self) -> String {
        let Self { x, y, w, h } = self;
        format!(
            "a box needs finite numbers and a size that is not negative, not x={x}, y={y}, w={w}, h={h}"
        )
    }

    #[inline]
    pub fn whole(frame: Size) -> Self {
        Self { x: 0.0, y: 0.0, w: frame.width as f32, h: frame.height as f32 }
    }

    /// The part inside a frame, if there is one.
    #[inline]
    pub fn clipped(self, frame: Size) -> Option<Self> {
        self.inside(Self::whole(frame))
    }

    #[inline]
    fn inside(self, bounds: Self) -> Option<Self> {
        let clip = |start: f32, len: f32, first: f32, room: f32| {
            let (end, limit) = (start + len, first + room);
            if start >= first && end <= limit {
                return Some((start, len));
            }
            let (start, end) = (start.max(first), end.min(limit));
            (end > start).then_some((start, end - start))
        };
        let (x, w) = clip(self.x, self.w, bounds.x, bounds.w)?;
        let (y, h) = clip(self.y, self.h, bounds.y, bounds.h)?;
        Some(Self { x, y, w, h })
    }

    /// Intersection over union. A box counts as a pixel at least, since a tracker rounds to those.
    #[inline]
    pub fn overlap(self, other: Self) -> f32 {
        let [one, other] =
            [self, other].map(|rect| Self { w: rect.w.max(1.0), h: rect.h.max(1.0), ..rect });
        let across = (one.x + one.w).min(other.x + other.w) - one.x.max(other.x);
        let down = (one.y + one.h).min(other.y + other.h) - one.y.max(other.y);
        let shared = across.max(0.0) * down.max(0.0);
        shared / (one.w * one.h + other.w * other.h - shared)
    }

    /// `[x, y, w, h]` in whole pixels, inside the frame.
    pub fn pixels(self, frame: Size) -> [u32; 4] {
        let inside = self.clipped(frame).unwrap_or(Self { w: 0.0, h: 0.0, ..self });
        let whole = |value: f32, limit: u32| ((value + 0.5) as u32).min(limit);
        let (x, y) = (whole(inside.x, frame.width), whole(inside.y, frame.height));
        [x, y, whole(inside.w, frame.width - x), whole(inside.h, frame.height - y)]
    }
}

/// A grid of coverage from 0 to 255, stretched over a detection's box.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub size: Size,
    pub coverage: Vec<u8>,
}

impl Mask {
    /// The cells that cover `part` of the box `whole`.
    fn cut(&self, whole: Rect, part: Rect) -> Self {
        let cells = |offset: f32, len: f32, of: f32, count: u32| {
            let cell = |distance: f32| (distance / of * count as f32).round() as usize;
            let first = cell(offset).min(count as usize - 1);
            first..cell(offset + len).clamp(first + 1, count as usize)
        };
        let columns = cells(part.x - whole.x, part.w, whole.w, self.size.width);
        let rows = cells(part.y - whole.y, part.h, whole.h, self.size.height);
        let kept = self.coverage.chunks(self.size.width as usize).take(rows.end).skip(rows.start);
        Self {
            size: Size { width: columns.len() as u32, height: rows.len() as u32 },
            coverage: kept.flat_map(|row| &row[columns.clone()]).copied().collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    pub label: SmolStr,
    pub rect: Rect,
    pub score: f32,
    pub track_id: Option<u64>,
    /// `[x, y, score]` each, in pixels of the frame.
    pub keypoints: Option<Arc<[[f32; 3]]>>,
    pub mask: Option<Arc<Mask>>,
}

impl Detection {
    #[inline]
    pub fn new(label: SmolStr, rect: Rect, score: f32) -> Self {
        Self { label, rect, score, track_id: None, keypoints: None, mask: None }
    }

    /// The part inside a frame, if there is one. A mask is cut with its box.
    #[inline]
    pub fn clipped(self, frame: Size) -> Option<Self> {
        self.inside(Rect::whole(frame))
    }

    #[inline]
    pub(crate) fn inside(mut self, bounds: Rect) -> Option<Self> {
        let inside = self.rect.inside(bounds)?;
        if let Some(mask) = self.mask.as_mut().filter(|_| inside != self.rect) {
            *mask = Arc::new(mask.cut(self.rect, inside));
        }
        self.rect = inside;
        Some(self)
    }

    fn scale(&mut self, across: f32, down: f32) {
        let Rect { x, y, w, h } = &mut self.rect;
        (*x, *y, *w, *h) = (*x * across, *y * down, *w * across, *h * down);
        if let Some(points) = &mut self.keypoints {
            *points = points.iter().map(|[x, y, score]| [x * across, y * down, *score]).collect();
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Classification {
    pub label: SmolStr,
    pub score: f32,
}

/// Shared through an [`Arc`], and copied by the first element that changes it.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Analytics {
    /// The picture whose pixels the detections are counted in.
    pub geometry: Option<Geometry>,
    pub detections: Vec<Detection>,
    pub classifications: Vec<Classification>,
    pub blobs: BTreeMap<SmolStr, Arc<[u8]>>,
}

impl Analytics {
    pub fn is_empty(&self) -> bool {
        self.detections.is_empty() && self.classifications.is_empty() && self.blobs.is_empty()
    }

    /// The test behind `only-on`.
    pub fn carries(&self, name: &str) -> bool {
        if name == ANY_DETECTION {
            return !self.detections.is_empty();
        }
        self.blobs.contains_key(name) || self.blobs.contains_key(&blob_name(name))
    }

    /// Follows the whole picture being stretched onto `target`.
    pub fn stretch(self: &mut Arc<Self>, target: Option<Geometry>) {
        if self.geometry == target {
            return;
        }
        let this = Arc::make_mut(self);
        match (std::mem::replace(&mut this.geometry, target), target) {
            (Some(Geometry { size: from, .. }), Some(Geometry { size: to, .. })) => {
                let across = to.width as f32 / from.width as f32;
                let down = to.height as f32 / from.height as f32;
                this.detections.iter_mut().for_each(|found| found.scale(across, down));
            }
            _ => this.detections.clear(),
        }
    }

    /// Follows what other elements did to the picture since these were made.
    ///
    /// A picture that is displayed in the same shape was scaled, and the boxes
    /// scale too. Any other was cropped, turned or given borders in a way that
    /// nobody reported, so its boxes are dropped. Returns how many were.
    pub fn arrive(self: &mut Arc<Self>, target: Option<Geometry>) -> usize {
        if let (Some(from), Some(to)) = (self.geometry, target)
            && from.size != to.size
            && !same_shape(from, to)
        {
            return self.drop_boxes(target);
        }
        self.stretch(target);
        0
    }

    /// Goes on to a picture on which the boxes cannot be placed. Returns how many there were.
    pub fn drop_boxes(self: &mut Arc<Self>, target: Option<Geometry>) -> usize {
        let this = Arc::make_mut(self);
        this.geometry = target;
        std::mem::take(&mut this.detections).len()
    }

    /// Follows a change that the element which made it has reported.
    pub fn follow(self: &mut Arc<Self>, placement: &Placement, target: Geometry) {
        let this = Arc::make_mut(self);
        this.geometry = Some(target);
        let before = std::mem::take(&mut this.detections).into_iter();
        this.detections = before.filter_map(|found| placement.apply(found, target.size)).collect();
    }

    /// Adds what was found in another part of the same picture.
    pub fn extend(&mut self, other: &Self) {
        self.detections.extend_from_slice(&other.detections);
        self.classifications.extend_from_slice(&other.classifications);
        self.blobs.extend(other.blobs.clone());
    }
}

fn same_shape(from: Geometry, to: Geometry) -> bool {
    let ratio =
        from.size.width as f32 * from.pixel_aspect / from.size.height as f32 / to.pixel_aspect;
    let width_error = (to.size.height as f32 * ratio - to.size.width as f32).abs();
    width_error <= SCALING_SLACK * ratio.max(1.0)
}

/// The name and the track in `cat_id_3`, which is how a `g2g_*` tracker labels its boxes.
pub fn split_track(label: &str) -> Option<(&str, u64)> {
    let rest = label.trim_end_matches(|last: char| last.is_ascii_digit());
    Some((rest.strip_suffix("_id_")?, label[rest.len()..].parse().ok()?))
}

/// The name that a `g2g_*` blob header stands for: `GST-OCR:` is `ocr`.
pub fn blob_name(header: &str) -> SmolStr {
    let name = header.trim().trim_end_matches(':').to_ascii_lowercase();
    name.strip_prefix("gst-").unwrap_or(&name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn geometry(width: u32, height: u32, pixel_aspect: f32) -> Option<Geometry> {
        let size = Size { width, height };
        Some(Geometry { size, pixel_aspect })
    }

    fn arrives_as(target: Option<Geometry>) -> Option<[u32; 4]> {
        let rect = Rect::new(40.0, 40.0, 80.0, 80.0).unwrap();
        let mut analytics = Arc::new(Analytics {
            geometry: geometry(320, 240, 1.0),
            detections: vec![Detection::new("cat".into(), rect, 0.5)],
            ..Analytics::default()
        });
        analytics.arrive(target);
        Some(analytics.detections.first()?.rect.pixels(target?.size))
    }

    #[test]
    fn boxes_follow_a_scaled_picture() {
        assert_eq!(arrives_as(geometry(160, 120, 1.0)), Some([20, 20, 40, 40]));
        assert_eq!(arrives_as(geometry(160, 240, 2.0)), Some([20, 40, 40, 80]));
        assert_eq!(arrives_as(geometry(101, 76, 1.0)), Some([13, 13, 25, 25]));
    }

    #[test]
    fn boxes_of_a_reshaped_picture_are_dropped() {
        assert_eq!(arrives_as(geometry(240, 240, 1.0)), None);
        assert_eq!(arrives_as(geometry(240, 320, 1.0)), None);
    }

    #[test]
    fn whole_pixels_never_leave_the_frame() {
        let frame = Size { width: 33, height: 17 };
        let steps = || (-30..120).map(|step| step as f32 / 2.0);
        for (start, len) in steps().flat_map(|start| steps().map(move |len| (start, len.abs()))) {
            let [x, y, w, h] = Rect::new(start, start, len, len).unwrap().pixels(frame);
            assert!(x + w <= frame.width && y + h <= frame.height, "{start} {len}");
        }
    }
}
