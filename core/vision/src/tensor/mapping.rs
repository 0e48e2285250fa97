//! Where a frame's pixels are in a tensor, and the way back.

use pyml_media::{Rect, Size};

/// The whole pixels of a frame that a tensor shows. There is at least one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub(crate) x: u32,
    pub(crate) y: u32,
    pub(crate) size: Size,
}

impl Window {
    pub fn whole(size: Size) -> Self {
        Self { x: 0, y: 0, size }
    }

    /// The pixels of a box, as a detection gives them. `None` if it is outside the frame.
    pub fn of_box(rect: Rect, frame: Size) -> Option<Self> {
        let [x, y, w, h] = rect.clipped(frame)?.pixels(frame);
        let (x, y) = (x.min(frame.width.checked_sub(1)?), y.min(frame.height.checked_sub(1)?));
        Some(Self { x, y, size: Size { width: w.max(1), height: h.max(1) } })
    }

    pub(super) fn is_inside(self, frame: Size) -> bool {
        self.x + self.size.width <= frame.width && self.y + self.size.height <= frame.height
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorMapping {
    pub(crate) window: Window,
    pub tensor: Size,
    /// The part of the tensor that shows the window.
    pub(crate) inner: Size,
    pub(crate) left: u32,
    pub(crate) top: u32,
}

impl TensorMapping {
    pub(super) fn new(window: Window, tensor: Size, letterbox: bool) -> Self {
        let frame = window.size;
        let ratio = |side: fn(Size) -> u32| f64::from(side(tensor)) / f64::from(side(frame));
        let scale = ratio(|size| size.width).min(ratio(|size| size.height));
        let scaled = |side: u32| (f64::from(side) * scale).round_ties_even().max(1.0) as u32;
        let inner = match letterbox {
            true => Size { width: scaled(frame.width), height: scaled(frame.height) },
            false => tensor,
        };
        let (left, top) = ((tensor.width - inner.width) / 2, (tensor.height - inner.height) / 2);
        Self { window, tensor, inner, left, top }
    }

    /// The frame's pixels for each of the tensor's, across and down.
    pub fn scale(&self) -> [f32; 2] {
        [
            self.window.size.width as f32 / self.inner.width as f32,
            self.window.size.height as f32 / self.inner.height as f32,
        ]
    }

    /// Where a point of the tensor is in the frame. One in a margin is outside it.
    pub fn point_in_frame(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [across, down] = self.scale();
        [
            self.window.x as f32 + (x - self.left as f32) * across,
            self.window.y as f32 + (y - self.top as f32) * down,
        ]
    }
}

/// The two neighbouring rows or columns of a frame that make one of a tensor.
#[derive(Clone, Copy)]
pub(super) struct Tap {
    pub(super) first: usize,
    /// The share of the second. It is 0 where there is no second.
    pub(super) weight: f32,
}

impl Tap {
    /// The first twice, if the second has no share.
    pub(super) fn both(&self) -> [usize; 2] {
        [self.first, self.first + usize::from(self.weight > 0.0)]
    }

    /// Pixel centres line up, as with OpenCV's `INTER_LINEAR`.
    pub(super) fn all(from: u32, to: u32) -> impl Iterator<Item = Self> {
        let (scale, last) = (f64::from(from) / f64::from(to), f64::from(from - 1));
        (0..to).map(move |index| {
            let place = ((f64::from(index) + 0.5) * scale - 0.5).clamp(0.0, last);
            let first = place as u32;
            Self { first: first as usize, weight: (place - f64::from(first)) as f32 }
        })
    }
}
