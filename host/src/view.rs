//! Where a frame's rows are in memory, and how to copy them.

use std::ptr;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cuda::{self, Allocation, Device};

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
    fn is_tight(&self) -> bool {
        self.stride == self.shape.row_bytes as isize || self.shape.rows <= 1
    }

    pub(crate) fn row(&self, index: usize) -> *mut u8 {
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

    /// Copies every row into `target`, which has the same shapes. Either may be
    /// on a device, and the copy has finished when this returns.
    ///
    /// # Safety
    ///
    /// Both views must describe live memory that does not overlap, and nothing
    /// else may use the target's meanwhile.
    pub unsafe fn copy_to(&self, target: &Self) -> Result<()> {
        assert!(self.shapes().eq(target.shapes()), "a copy keeps its shape");
        if self.device.or(target.device).is_some() {
            // SAFETY: the caller vouches for both views.
            return unsafe { cuda::copy(self, target) };
        }
        for (from, to) in self.planes().iter().zip(target.planes()) {
            let Shape { rows, row_bytes } = from.shape;
            let (runs, len) = if from.is_tight() && to.is_tight() {
                (rows.min(1), rows * row_bytes)
            } else {
                (rows, row_bytes)
            };
            for run in 0..runs {
                // SAFETY: the run lies inside both planes, for which the caller vouches.
                unsafe { ptr::copy_nonoverlapping(from.row(run), to.row(run), len) };
            }
        }
        Ok(())
    }
}

/// Memory of our own, for one frame with no padding.
#[derive(Debug)]
pub struct Block {
    view: View,
    // Whole words, so that any sample type is aligned.
    _words: Vec<u64>,
    _allocation: Option<Allocation>,
}

impl Block {
    /// Cleared system memory.
    pub fn new(shapes: impl IntoIterator<Item = Shape>) -> Self {
        let extent = View::tight(0, shapes);
        let mut words = vec![0; extent.bytes().div_ceil(size_of::<u64>())];
        let view = View::tight(words.as_mut_ptr() as usize, extent.shapes());
        Self { view, _words: words, _allocation: None }
    }

    /// `spare` if it suits, or else a new block. One for a device is in its primary context.
    pub fn reuse(
        spare: Option<Self>,
        shapes: impl IntoIterator<Item = Shape>,
        device: Option<Device>,
    ) -> Result<Self> {
        let extent = View::tight(0, shapes);
        let ordinal = |device: Option<Device>| device.map(|device| device.ordinal);
        let suits = |spare: &Self| {
            spare.view.shapes().eq(extent.shapes()) && ordinal(spare.view.device) == ordinal(device)
        };
        Ok(match (spare.filter(suits), device) {
            (Some(spare), _) => spare,
            (None, None) => Self::new(extent.shapes()),
            (None, Some(device)) => {
                let allocation = Allocation::new(device.ordinal, extent.bytes())?;
                let view =
                    View::tight(allocation.address, extent.shapes()).on(Some(allocation.device));
                Self { view, _words: Vec::new(), _allocation: Some(allocation) }
            }
        })
    }

    /// Holds as long as the block.
    pub fn view(&self) -> &View {
        &self.view
    }
}
