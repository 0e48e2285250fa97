//! Makes a model's input from an image, in one pass.
//!
//! The result is what converting to RGB, resizing and normalising would give in
//! sequence. Only the rows that the result samples are read, and few are held at a time.

mod antialias;
mod device;
mod fast_paths;
mod mapping;
mod prefetch;
mod resize;
mod rows;
mod spec;
mod writer;

use fearless_simd::{Level, Simd, dispatch};
use pyml_media::{PixelFormat, Result, Size, View, YuvConversion, error};

use self::mapping::Tap;
pub use self::mapping::{TensorMapping, Window};
use self::resize::{Resampler, ResizedRow};
use self::rows::Rows;
pub use self::spec::{TensorLayout, TensorSpec};
use self::writer::TensorWriter;
use crate::encoding::Encoding;

/// A frame of raw video, in system memory or on a device.
#[derive(Debug, Clone, Copy)]
pub struct SourceImage {
    view: View,
    pixel: &'static PixelFormat,
    encoding: Encoding,
    size: Size,
    yuv: YuvConversion,
}

impl SourceImage {
    pub fn new(
        view: View,
        pixel: &'static PixelFormat,
        size: Size,
        yuv: YuvConversion,
    ) -> Result<Self> {
        assert!(view.shapes().eq(pixel.shapes(size)), "the view is of such an image");
        let encoding = Encoding::of(pixel, size).filter(|_| view.bytes() > 0).ok_or_else(|| {
            let Size { width, height } = size;
            error!(Caps, "a tensor cannot be made from {} at {width}×{height}", pixel.name)
        })?;
        Ok(Self { view, pixel, encoding, size, yuv })
    }

    /// Writes a tensor of each window, one after another. They are complete when this returns,
    /// on a device too.
    ///
    /// # Safety
    ///
    /// The image's memory must be live. `target` must have [`TensorSpec::bytes`] aligned bytes for
    /// each window, in the same kind of memory, which nothing else uses meanwhile.
    pub unsafe fn write_tensors(
        &self,
        spec: &TensorSpec,
        windows: &[Window],
        target: &View,
    ) -> Result<()> {
        assert!(windows.iter().all(|window| window.is_inside(self.size)));
        if self.view.device().is_some() {
            // SAFETY: the caller guarantees both.
            return unsafe { device::write_tensors(self, spec, windows, target) };
        }
        let level = Level::new();
        windows.iter().enumerate().try_for_each(|(index, window)| {
            let (mapping, address) =
                (spec.mapping(*window), target.address() + index * spec.bytes());
            // SAFETY: the caller guarantees both.
            let (rows, mut writer) =
                unsafe { (Rows::new(self, *window), TensorWriter::new(address, spec, mapping)) };
            writer.fill_margins();
            let (from, to) = (window.size, mapping.inner);
            // Where nothing shrinks, the filter is the same with and without.
            match spec.antialias && (from.width > to.width || from.height > to.height) {
                true => dispatch!(level, simd => antialias::paint(simd, rows, writer, from, to)),
                false => dispatch!(level, simd => paint(simd, rows, writer, from, to)),
            }
        })
    }
}

#[inline(always)]
fn paint<S: Simd>(
    simd: S,
    mut rows: Rows,
    mut writer: TensorWriter,
    frame: Size,
    inner: Size,
) -> Result<()> {
    if let Some(order) = rows.byte_order().filter(|_| writer.is_interleaved()) {
        let height = frame.height as usize;
        if frame == inner {
            rows.expect(0..height);
            for y in 0..inner.height as usize {
                let row = rows.packed(y)?;
                writer.write_bytes(
                    y,
                    #[inline(always)]
                    |rgb| fast_paths::repack(simd, row, order, rgb),
                );
            }
            return Ok(());
        }
        if (frame.width, frame.height) == (2 * inner.width, 2 * inner.height) {
            let mut odd_rows = rows.clone();
            rows.expect((0..height).step_by(2));
            odd_rows.expect((1..height).step_by(2));
            for y in 0..inner.height as usize {
                let pair = [rows.packed(2 * y)?, odd_rows.packed(2 * y + 1)?];
                writer.write_bytes(
                    y,
                    #[inline(always)]
                    |rgb| fast_paths::halve(simd, pair, order, rgb),
                );
            }
            return Ok(());
        }
    }

    let resampler = Resampler::new(&rows, frame.width, inner.width);
    // The two rows of a tap are neighbours, so one is even and the other odd.
    let mut lines = [ResizedRow::new(&rows, inner.width), ResizedRow::new(&rows, inner.width)];
    let taps = Vec::from_iter(Tap::all(frame.height, inner.height));
    rows.expect(taps.iter().flat_map(Tap::both));
    for (y, tap) in taps.iter().enumerate() {
        let pair = tap.both();
        for row in pair {
            resampler.resample(simd, &mut rows, row, &mut lines[row % 2])?;
        }
        writer.blend(simd, y, [&lines[pair[0] % 2], &lines[pair[1] % 2]], tap.weight);
    }
    Ok(())
}
