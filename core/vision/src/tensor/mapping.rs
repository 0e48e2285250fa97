//! Where a frame's pixels are in a tensor, and the way back.

use pyml_media::Size;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorMapping {
    pub frame: Size,
    pub tensor: Size,
    /// The part of the tensor that shows the frame.
    pub(crate) inner: Size,
    pub(crate) left: u32,
    pub(crate) top: u32,
}

impl TensorMapping {
    pub(super) fn new(frame: Size, tensor: Size, letterbox: bool) -> Self {
        let ratio = |side: fn(Size) -> u32| f64::from(side(tensor)) / f64::from(side(frame));
        let scale = ratio(|size| size.width).min(ratio(|size| size.height));
        let scaled = |side: u32| (f64::from(side) * scale).round_ties_even().max(1.0) as u32;
        let inner = match letterbox {
            true => Size { width: scaled(frame.width), height: scaled(frame.height) },
            false => tensor,
        };
        let (left, top) = ((tensor.width - inner.width) / 2, (tensor.height - inner.height) / 2);
        Self { frame, tensor, inner, left, top }
    }

    /// The frame's pixels for each of the tensor's, across and down.
    pub fn scale(&self) -> [f32; 2] {
        [
            self.frame.width as f32 / self.inner.width as f32,
            self.frame.height as f32 / self.inner.height as f32,
        ]
    }

    /// Where a point of the tensor is in the frame. One in a margin is outside it.
    pub fn point_in_frame(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [across, down] = self.scale();
        [(x - self.left as f32) * across, (y - self.top as f32) * down]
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
