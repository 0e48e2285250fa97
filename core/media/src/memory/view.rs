//! Where a frame's rows are in memory.

use serde::{Deserialize, Serialize};

use crate::cuda::Device;

const MAX_PLANES: usize = 3;

/// The extent of a plane, without its padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Shape {
    pub rows: usize,
    pub row_bytes: usize,
}

impl Shape {
    #[inline]
    pub fn bytes(self) -> usize {
        self.rows * self.row_bytes
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Plane {
    /// The address of the first row.
    pub address: usize,
    /// The distance from each row to the next.
    pub stride: isize,
    pub shape: Shape,
}

impl Plane {
    pub(super) fn is_tight(&self) -> bool {
        self.stride == self.shape.row_bytes as isize || self.shape.rows <= 1
    }

    pub fn row(&self, index: usize) -> *mut u8 {
        self.address.wrapping_add_signed(index as isize * self.stride) as *mut u8
    }
}

/// The planes of one frame. Anything but raw video is one plane of one row.
///
/// A view only describes memory. Whoever hands one out says how long it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct View {
    planes: [Plane; MAX_PLANES],
    count: usize,
    device: Option<Device>,
}

impl View {
    #[inline]
    pub fn new(planes: impl IntoIterator<Item = Plane>) -> Self {
        let mut view = Self::default();
        for plane in planes {
            view.planes[view.count] = plane;
            view.count += 1;
        }
        view
    }

    /// Planes that follow one another from `address`, with no padding.
    #[inline]
    pub fn tight(mut address: usize, shapes: impl IntoIterator<Item = Shape>) -> Self {
        Self::new(shapes.into_iter().map(|shape| {
            let start = address;
            address += shape.bytes();
            Plane { address: start, stride: shape.row_bytes as isize, shape }
        }))
    }

    #[inline]
    pub fn flat(address: usize, len: usize) -> Self {
        Self::tight(address, [Shape { rows: 1, row_bytes: len }])
    }

    /// The same addresses, as those of a device or else of the system.
    #[must_use]
    #[inline]
    pub fn on(self, device: Option<Device>) -> Self {
        Self { device, ..self }
    }

    /// `None` for system memory.
    #[inline]
    pub fn device(&self) -> Option<Device> {
        self.device
    }

    #[inline]
    pub fn planes(&self) -> &[Plane] {
        &self.planes[..self.count]
    }

    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.planes().iter().map(|plane| plane.shape)
    }

    /// The address of the first byte.
    #[inline]
    pub fn address(&self) -> usize {
        self.planes[0].address
    }

    /// The length without padding.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.shapes().map(Shape::bytes).sum()
    }

    /// Whether the frame is one run of [`bytes`](Self::bytes) bytes.
    #[inline]
    pub fn is_tight(&self) -> bool {
        let mut next = self.address();
        self.planes().iter().all(|plane| {
            let follows = plane.address == next;
            next += plane.shape.bytes();
            follows && plane.is_tight()
        })
    }
}
