//! What has been found in a frame. One model serves both backends and both
//! calling conventions, and travels between elements as shared metadata.

mod detection;
mod placement;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::detection::{Detection, Mask};
pub use self::placement::Placement;
use crate::{Geometry, Result, error};

/// What an element says when it first drops stale detections.
pub const STALE_WARNING: &str =
    "dropping detections that were made before the image was cropped, rotated or given borders";

/// The `only-on` value that asks for any detection rather than for a blob.
const ANY_DETECTION: &str = "detections";

/// How far rounding can take a scaled image from its exact shape, in pixels.
const SCALING_SLACK: f32 = 2.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Classification {
    pub label: SmolStr,
    pub score: f32,
}

/// Shared through an [`Arc`], and copied by the first element that changes it.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Analytics {
    /// The image whose pixels the detections are counted in.
    pub geometry: Option<Geometry>,
    pub detections: Vec<Detection>,
    pub classifications: Vec<Classification>,
    pub blobs: BTreeMap<SmolStr, Arc<[u8]>>,
    /// What moved the image in a way that its boxes could not follow, such as an element's name.
    pub lost_at: Option<SmolStr>,
}

impl Analytics {
    /// The detections, for an element that reads them. Fails if some were lost upstream.
    pub fn boxes(&self) -> Result<&[Detection]> {
        match &self.lost_at {
            None => Ok(&self.detections),
            Some(mover) => Err(error!(
                Hook,
                "the boxes could not follow the image through {mover}. Move it ahead of the \
                 element that makes them, or set on-lost-boxes=drop to continue without them"
            )),
        }
    }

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

    /// Follows the whole image being stretched onto `target`.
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

    /// Follows what other elements did to the image since these were made.
    ///
    /// An image that is displayed in the same shape was scaled, and the boxes
    /// scale too. Any other was cropped, rotated or given borders in a way that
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

    /// Moves to an image on which the boxes cannot be placed. Returns how many there were.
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

    /// Adds what was found in another part of the same image.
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
    use crate::{Rect, Size};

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
