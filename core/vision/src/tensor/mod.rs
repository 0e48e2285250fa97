//! Makes a model's input from a picture, in one pass.
//!
//! The result is what converting to RGB, resizing and normalising would give in
//! turn. Only the rows that the result samples are read, and no more than two
//! are held at a time.

mod across;
mod device;
mod encoding;
mod placement;
mod recipe;
mod rows;
mod shortcuts;
mod writer;

use fearless_simd::{Level, Simd, dispatch};
use pyml_media::{PixelFormat, Result, Size, View, YuvConversion, error};

use self::across::{Line, Resampler};
use self::encoding::Encoding;
pub use self::placement::Placement;
use self::placement::Tap;
pub use self::recipe::{Layout, Recipe};
use self::rows::Rows;
use self::writer::Writer;

/// A frame of raw video, in system memory or on a device.
#[derive(Debug, Clone, Copy)]
pub struct Picture {
    view: View,
    pixel: &'static PixelFormat,
    encoding: Encoding,
    size: Size,
    yuv: YuvConversion,
}

impl Picture {
    pub fn new(
        view: View,
        pixel: &'static PixelFormat,
        size: Size,
        yuv: YuvConversion,
    ) -> Result<Self> {
        assert!(view.shapes().eq(pixel.shapes(size)), "the view is of such a picture");
        let encoding = Encoding::of(pixel, size).filter(|_| view.bytes() > 0).ok_or_else(|| {
            let Size { width, height } = size;
            error!(Caps, "a tensor cannot be made from {} at {width}×{height}", pixel.name)
        })?;
        Ok(Self { view, pixel, encoding, size, yuv })
    }

    /// Writes the tensor. It is complete when this returns, on a device too.
    ///
    /// # Safety
    ///
    /// The picture's memory must be live. `target` must be [`Recipe::bytes`] aligned bytes
    /// in the same kind of memory, which nothing else uses meanwhile.
    pub unsafe fn write_tensor(&self, recipe: &Recipe, target: &View) -> Result<()> {
        if self.view.device().is_some() {
            // SAFETY: the caller vouches for both.
            return unsafe { device::write_tensor(self, recipe, target) };
        }
        let placement = recipe.placement(self.size);
        // SAFETY: the caller vouches for both.
        let (rows, writer) =
            unsafe { (Rows::new(self), Writer::new(target.address(), recipe, placement)) };
        dispatch!(Level::new(), simd => paint(simd, rows, writer, placement))
    }
}

#[inline(always)]
fn paint<S: Simd>(simd: S, mut rows: Rows, mut writer: Writer, placement: Placement) -> Result<()> {
    let Placement { frame, inner, .. } = placement;
    writer.fill_margins();
    if let Some(order) = rows.byte_order().filter(|_| writer.is_interleaved()) {
        if frame == inner {
            for y in 0..inner.height as usize {
                let row = rows.packed(y)?;
                writer.write_bytes(
                    y,
                    #[inline(always)]
                    |rgb| shortcuts::repack(simd, row, order, rgb),
                );
            }
            return Ok(());
        }
        if (frame.width, frame.height) == (2 * inner.width, 2 * inner.height) {
            let mut odd_rows = rows.clone();
            for y in 0..inner.height as usize {
                let pair = [rows.packed(2 * y)?, odd_rows.packed(2 * y + 1)?];
                writer.write_bytes(
                    y,
                    #[inline(always)]
                    |rgb| shortcuts::halve(simd, pair, order, rgb),
                );
            }
            return Ok(());
        }
    }

    let resampler = Resampler::new(&rows, frame.width, inner.width);
    // The two rows of a tap are neighbours, so one is even and the other odd.
    let mut lines = [Line::new(&resampler), Line::new(&resampler)];
    for (y, Tap { first, weight }) in Tap::all(frame.height, inner.height).enumerate() {
        let pair = [first, first + usize::from(weight > 0.0)];
        for row in pair {
            resampler.resample(simd, &mut rows, row, &mut lines[row % 2])?;
        }
        writer.blend(simd, y, [&lines[pair[0] % 2], &lines[pair[1] % 2]], weight);
    }
    Ok(())
}
