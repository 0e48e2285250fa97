//! Video that is stored on its side, with a tag that says how to show it.

use std::sync::Arc;

use crate::{Analytics, Format, Geometry, Orientation, Placement, Rect, Size};

/// How the image that a class is told of differs from the one that was stored.
#[derive(Debug, Clone, Default)]
pub struct Rotation {
    /// What takes the stored image to the upright one.
    pub orientation: Orientation,
    /// The upright format, if the pixels are still as they were stored.
    pub upright: Option<Arc<Format>>,
}

impl Orientation {
    #[must_use]
    pub fn inverse(self) -> Self {
        let [across, down] = self.mirrored;
        Self { mirrored: if self.transposed { [down, across] } else { self.mirrored }, ..self }
    }

    /// Whether it does more than mirror an image.
    pub fn rotates(self) -> bool {
        self.transposed || self.mirrored == [true; 2]
    }

    pub fn apply_to(self, geometry: Geometry) -> Geometry {
        let Geometry { size: Size { width, height }, pixel_aspect } = geometry;
        let size = Size { width: height, height: width };
        if self.transposed {
            Geometry { size, pixel_aspect: pixel_aspect.recip() }
        } else {
            geometry
        }
    }
}

impl Analytics {
    /// Follows the whole image being rotated.
    pub fn rotate(self: &mut Arc<Self>, orientation: Orientation) {
        if let Some(geometry) = self.geometry.filter(|_| orientation != Orientation::IDENTITY) {
            let target = orientation.apply_to(geometry);
            let (from, to) = (Rect::whole(geometry.size), Rect::whole(target.size));
            self.follow(&Placement { from, to, orientation }, target);
        }
    }
}
