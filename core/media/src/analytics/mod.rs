//! What has been found in a frame. One model serves both backends and both
//! calling conventions, and travels between elements as shared metadata.

mod attributes;
mod detection;
mod drawing;
mod history;
mod movement;
mod parents;
mod placement;
mod skip;
mod tensor;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::attributes::{Attribute, Attributes};
pub use self::detection::{Detection, Mask};
pub use self::drawing::Drawing;
pub use self::history::History;
pub use self::movement::{Inset, Movement, Orientation};
pub use self::parents::{BoxId, Parents};
pub use self::placement::Placement;
pub use self::skip::{Producer, Skip, Stage};
pub use self::tensor::{Tensor, TensorType};
use crate::{Geometry, Result, error};

/// In [`Analytics::lost_at`], stands for an element whose name is not known.
pub const UNKNOWN_MOVER: &str = "an element that changed its shape";

/// The `only-on` value that asks for any detection rather than for a blob.
pub const ANY_DETECTION: &str = "detections";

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
    pub tensors: BTreeMap<SmolStr, Tensor>,
    pub shapes: Vec<Drawing>,
    /// One for each element whose class did not see the frame, in the order of the pipeline.
    pub skips: Vec<Skip>,
    /// What moved the image in a way that its boxes could not follow, such as an element's name.
    pub lost_at: Option<SmolStr>,
}

impl Analytics {
    /// A frame's analytics for changing, which are new ones if it had none.
    pub fn edit(analytics: &mut Option<Arc<Self>>, geometry: Option<Geometry>) -> &mut Self {
        Arc::make_mut(analytics.get_or_insert_with(|| Self { geometry, ..Self::default() }.into()))
    }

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
        self.detections.is_empty()
            && self.classifications.is_empty()
            && self.blobs.is_empty()
            && self.tensors.is_empty()
            && self.shapes.is_empty()
            && self.skips.is_empty()
            && self.lost_at.is_none()
    }

    /// Whether there are boxes, or were until they got lost.
    pub fn had_boxes(&self) -> bool {
        !self.detections.is_empty() || self.lost_at.is_some()
    }

    /// The test behind `only-on`.
    pub fn carries(&self, name: &str) -> Result<bool> {
        if name == ANY_DETECTION {
            return Ok(!self.boxes()?.is_empty());
        }
        Ok(self.blobs.contains_key(name) || self.blobs.contains_key(&blob_name(name)))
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
                let scale = |[x, y]: [f32; 2]| [x * across, y * down];
                this.shapes.iter_mut().for_each(|shape| shape.move_points(scale));
            }
            // What is no image has no boxes to miss.
            (_, None) => (this.detections, this.shapes, this.lost_at) = Default::default(),
            (None, _) => (this.detections, this.shapes) = Default::default(),
        }
    }

    /// Follows what other elements did to the image since these were made.
    ///
    /// An image that is displayed in the same shape was scaled, and the boxes scale too. Any other
    /// was cropped, rotated or given borders in a way that nobody reported, so its boxes are lost.
    pub fn arrive(self: &mut Arc<Self>, target: Option<Geometry>) {
        match self.geometry.zip(target) {
            Some((from, to)) if !from.has_shape_of(to) => self.lose(UNKNOWN_MOVER, target),
            _ => self.stretch(target),
        }
    }

    /// Moves to an image on which the boxes cannot be placed, because of `mover`.
    pub fn lose(self: &mut Arc<Self>, mover: &str, target: Option<Geometry>) {
        let this = Arc::make_mut(self);
        this.geometry = target;
        this.shapes.clear();
        if !std::mem::take(&mut this.detections).is_empty() {
            this.lost_at.get_or_insert_with(|| mover.into());
        }
    }

    /// Follows the image to its place in `target`.
    pub fn follow(self: &mut Arc<Self>, placement: &Placement, target: Geometry) {
        let this = Arc::make_mut(self);
        this.geometry = Some(target);
        let before = std::mem::take(&mut this.detections).into_iter();
        this.detections = before.filter_map(|found| placement.apply(found, target.size)).collect();
        this.shapes.iter_mut().for_each(|it| it.move_points(|[x, y]| placement.point(x, y)));
    }

    /// Adds what was found in another part of the same image.
    pub fn extend(&mut self, other: &Self) {
        let first = self.detections.len();
        self.detections.extend_from_slice(&other.detections);
        parents::renew_ids(&mut self.detections[first..]);
        self.classifications.extend_from_slice(&other.classifications);
        self.blobs.extend(other.blobs.clone());
        self.shapes.extend_from_slice(&other.shapes);
        self.skips.extend_from_slice(&other.skips);
        self.tensors.extend(other.tensors.clone());
        self.lost_at = self.lost_at.take().or_else(|| other.lost_at.clone());
    }

    /// Whether a box of `before` is gone from its place, and one with its label is at a new place.
    pub fn has_moved_boxes_of(&self, before: &Self) -> bool {
        fn places(analytics: &Analytics) -> HashSet<(&str, [u32; 4])> {
            analytics.detections.iter().map(|found| (&*found.label, found.rect.bits())).collect()
        }
        let (old, new) = (places(before), places(self));
        let gone: HashSet<_> = old.difference(&new).map(|(label, _)| label).collect();
        new.difference(&old).any(|(label, _)| gone.contains(label))
    }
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
    fn boxes_of_a_reshaped_picture_are_lost() {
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
