//! Sizes and rectangles, in pixels.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// An image's size, and the shape of its pixels.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub size: Size,
    /// A pixel's width over its height.
    pub pixel_aspect: f32,
}

/// How far rounding can take a scaled image from its exact shape, in pixels.
const SCALING_SLACK: f32 = 2.0;

impl Geometry {
    /// Whether the one is the other scaled, as they are displayed.
    pub fn has_shape_of(self, other: Self) -> bool {
        let Size { width, height } = self.size;
        let ratio = width as f32 * self.pixel_aspect / height as f32 / other.pixel_aspect;
        let width_error = (other.size.height as f32 * ratio - other.size.width as f32).abs();
        self.size == other.size || width_error <= SCALING_SLACK * ratio.max(1.0)
    }
}

/// A box in pixels. Fractions are kept, so that scaling twice does not drift.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

/// The longest side of a box from 0 to 1, since models overshoot the image a little.
const LONGEST_NORMALISED_SIDE: f32 = 1.25;

/// Refuses boxes, each `[x, y, w, h]`, that all run from 0 to 1. A stray one among others is let
/// through. Only `are_integers` tells the first pixel from the whole image.
#[inline]
pub fn check_pixels(boxes: &[[f32; 4]], are_integers: impl Fn() -> bool) -> Result<(), String> {
    let is_normalised = |found @ &&[x, y, w, h]: &&[f32; 4]| {
        let is_small = x.abs().max(y.abs()) <= 1.0 && w.max(h) <= LONGEST_NORMALISED_SIDE;
        let has_fraction = found.iter().any(|number| number.fract() != 0.0);
        let is_image = || **found == [0.0, 0.0, 1.0, 1.0] && !are_integers();
        is_small && w.min(h) > 0.0 && (has_fraction || is_image())
    };
    let are_small = boxes.iter().flatten().all(|number| number.abs() < 2.0);
    match are_small.then(|| boxes.iter().find(is_normalised)).flatten() {
        None => Ok(()),
        Some([x, y, w, h]) => Err(format!(
            "boxes are in pixels, but x={x}, y={y}, w={w}, h={h} seems to run from 0 to 1; \
             scale it: multiply x and w by the image's width, and y and h by its height"
        )),
    }
}

impl Rect {
    /// `[x, y, w, h]` as records and alerts give them.
    pub fn rounded(self) -> [i64; 4] {
        [self.x, self.y, self.w, self.h].map(|pixels| pixels.round() as i64)
    }

    /// Equal for boxes in exactly the same place, and fit for a key.
    pub fn bits(self) -> [u32; 4] {
        [self.x, self.y, self.w, self.h].map(f32::to_bits)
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
    pub(crate) fn inside(self, bounds: Self) -> Option<Self> {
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
