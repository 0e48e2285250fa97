//! Copies a frame between two views.

use std::ptr;

use super::{Shape, View, device_copy};
use crate::Result;

impl View {
    /// Copies every row into `target`, which has the same shapes. Either may be
    /// on a device, and the copy has finished when this returns.
    ///
    /// # Safety
    ///
    /// Both views must describe live memory that does not overlap, and nothing
    /// else may use the target's meanwhile.
    pub unsafe fn copy_to(&self, target: &Self) -> Result<()> {
        assert!(self.shapes().eq(target.shapes()), "a copy keeps its shape");
        if self.device().or(target.device()).is_some() {
            // SAFETY: the caller vouches for both views.
            return unsafe { device_copy::copy(self, target) };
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
