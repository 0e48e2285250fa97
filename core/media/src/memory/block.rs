//! Memory that pyml allocates itself.

use super::{Shape, View};
use crate::Result;
use crate::cuda::{Allocation, Device};

/// Memory of our own, for one frame with no padding.
#[derive(Debug)]
pub struct Block {
    view: View,
    // Whole words, so that any sample type is aligned.
    _words: Vec<u64>,
    _allocation: Option<Allocation>,
}

/// Panics if the size overflows, which would leave the planes larger than their memory.
fn extent(shapes: impl IntoIterator<Item = Shape>) -> View {
    let extent = View::tight(0, shapes);
    let add = |sum: usize, shape: Shape| sum.checked_add(shape.rows.checked_mul(shape.row_bytes)?);
    extent.shapes().try_fold(0, add).map(|_| extent).expect("a frame fits in memory")
}

impl Block {
    /// Cleared system memory.
    pub fn new(shapes: impl IntoIterator<Item = Shape>) -> Self {
        let extent = extent(shapes);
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
        let extent = extent(shapes);
        let ordinal = |device: Option<Device>| device.map(|device| device.ordinal);
        let suits = |spare: &Self| {
            spare.view.shapes().eq(extent.shapes())
                && ordinal(spare.view.device()) == ordinal(device)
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
