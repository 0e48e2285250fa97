//! Writes rows into a tensor in system memory, in its layout and type.

use std::ops::Range;
use std::slice;

use fearless_simd::prelude::*;
use half::f16;
use half::slice::HalfFloatSliceExt;
use pyml_media::{RgbLayout, Sample};

use super::fast_paths::repack;
use super::prefetch::prefetch;
use super::resize::{ResizedRow, UNIT};
use super::rows::SLACK;
use super::{TensorLayout, TensorMapping, TensorSpec};

/// How many numbers ahead of its writes a large tensor is fetched, so that resizing never waits.
const AHEAD: usize = 1024;

enum Numbers<'a> {
    F32(&'a mut [f32]),
    /// With room for a row before it is narrowed.
    F16(&'a mut [f16], Vec<f32>),
    U8(&'a mut [u8]),
}

pub(super) struct TensorWriter<'a> {
    numbers: Numbers<'a>,
    /// Room for a row of RGBA.
    bytes: Vec<u8>,
    spec: &'a TensorSpec,
    mapping: TensorMapping,
}

/// One colour of a row of the tensor, as the two resized rows that it lies between.
#[derive(Clone, Copy)]
struct Blend<'a> {
    lines: [&'a [f32]; 2],
    gains: [f32; 2],
    offset: f32,
}

impl Blend<'_> {
    #[inline(always)]
    fn values(self) -> impl Iterator<Item = f32> {
        let Self { lines: [above, below], gains: [upper, lower], offset } = self;
        above.iter().zip(below).map(move |(above, below)| above * upper + below * lower + offset)
    }

    /// Each value of 0 to 255, rounded, in the low byte of a word whose next is 0.
    #[inline(always)]
    fn levels(self) -> impl Iterator<Item = u32> {
        // From here on floats are whole numbers. A cast would also check the range.
        const WHOLE: f32 = (1 << 23) as f32;
        Self { offset: WHOLE, ..self }.values().map(f32::to_bits)
    }
}

impl<'a> TensorWriter<'a> {
    /// # Safety
    ///
    /// `address` must have [`TensorSpec::bytes`] aligned bytes that nothing else uses during `'a`.
    pub(super) unsafe fn new(address: usize, spec: &'a TensorSpec, mapping: TensorMapping) -> Self {
        let (len, width) = (spec.shape().iter().product(), mapping.inner.width as usize);
        // SAFETY: the caller guarantees the memory.
        let numbers = unsafe {
            match spec.sample {
                Sample::F32 => Numbers::F32(slice::from_raw_parts_mut(address as _, len)),
                Sample::F16 => {
                    Numbers::F16(slice::from_raw_parts_mut(address as _, len), vec![0.0; 3 * width])
                }
                _ => Numbers::U8(slice::from_raw_parts_mut(address as _, len)),
            }
        };
        Self { numbers, bytes: vec![0; 4 * width + SLACK], spec, mapping }
    }

    pub(super) fn is_interleaved(&self) -> bool {
        self.spec.layout == TensorLayout::Hwc
    }

    /// Writes the image's row `y` of an interleaved tensor, which `make` gives as RGB bytes.
    #[inline(always)]
    pub(super) fn write_bytes(&mut self, y: usize, make: impl FnOnce(&mut [u8])) {
        let (span, spec) = (self.span(0, y), self.spec);
        let levels = &mut self.bytes[..span.len()];
        make(match &mut self.numbers {
            Numbers::U8(all) => &mut all[span.clone()],
            _ => levels,
        });
        match &mut self.numbers {
            Numbers::F32(all) => normalise(levels, spec, &mut all[span]),
            Numbers::F16(all, wide) => {
                normalise(levels, spec, wide);
                all[span].convert_from_f32_slice(wide);
            }
            Numbers::U8(_) => {}
        }
    }

    /// Where a colour of the image's row is. With HWC, that of red has all three.
    #[inline(always)]
    fn span(&self, colour: usize, y: usize) -> Range<usize> {
        let (TensorMapping { left, top, inner, .. }, strides) = (self.mapping, self.spec.strides());
        let start =
            colour * strides[0] + (top as usize + y) * strides[1] + left as usize * strides[2];
        start..start + inner.width as usize * strides[2]
    }

    pub(super) fn fill_margins(&mut self) {
        let TensorSpec { margin: Some(level), gain, offset, layout, .. } = *self.spec else {
            return;
        };
        let values: [f32; 3] = std::array::from_fn(|at| f32::from(level) * gain[at] + offset[at]);
        let runs = if layout == TensorLayout::Chw { 3 } else { 1 };
        let run_len = self.spec.shape().iter().product::<usize>() / runs;
        for run in 0..runs {
            let pixel = if layout == TensorLayout::Chw { [values[run]; 3] } else { values };
            let (rows, end) = (self.mapping.inner.height as usize, (run + 1) * run_len);
            let mut start = run * run_len;
            for y in 0..=rows {
                let shown = if y < rows { self.span(run, y) } else { end..end };
                let gap = start..shown.start;
                start = shown.end;
                match &mut self.numbers {
                    _ if gap.is_empty() => {}
                    Numbers::F32(all) => repeat(&mut all[gap], pixel),
                    Numbers::F16(all, _) => repeat(&mut all[gap], pixel.map(f16::from_f32)),
                    Numbers::U8(all) => all[gap].fill(level),
                }
            }
        }
    }

    /// Writes the image's row `y`, which lies `weight` of the way between two resized rows.
    #[inline(always)]
    pub(super) fn blend<S: Simd>(
        &mut self,
        simd: S,
        y: usize,
        lines: [&ResizedRow; 2],
        weight: f32,
    ) {
        let TensorSpec { gain, offset, layout, .. } = self.spec;
        let blend = |colour: usize| {
            let gain = gain[colour] / f32::from(UNIT);
            Blend {
                lines: [lines[0].colour(colour), lines[1].colour(colour)],
                gains: [gain * (1.0 - weight), gain * weight],
                offset: offset[colour],
            }
        };
        match layout {
            TensorLayout::Chw => {
                for colour in 0..3 {
                    self.write_colour(self.span(colour, y), blend(colour));
                }
            }
            TensorLayout::Hwc => {
                self.write_pixels(simd, self.span(0, y), [blend(0), blend(1), blend(2)])
            }
        }
    }

    #[inline(always)]
    fn write_colour(&mut self, span: Range<usize>, blend: Blend) {
        match &mut self.numbers {
            Numbers::F32(all) => {
                prefetch(all.get(span.start + AHEAD..span.end + AHEAD).unwrap_or_default());
                store(&mut all[span], blend.values());
            }
            Numbers::F16(all, wide) => {
                let wide = &mut wide[..span.len()];
                store(wide, blend.values());
                all[span].convert_from_f32_slice(wide);
            }
            Numbers::U8(all) => store(&mut all[span], blend.levels().map(|level| level as u8)),
        }
    }

    #[inline(always)]
    fn write_pixels<S: Simd>(&mut self, simd: S, span: Range<usize>, [r, g, b]: [Blend; 3]) {
        let pixels = r.values().zip(g.values()).zip(b.values()).map(|((r, g), b)| [r, g, b]);
        match &mut self.numbers {
            Numbers::F32(all) => store(all[span].as_chunks_mut().0, pixels),
            Numbers::F16(all, wide) => {
                store(wide.as_chunks_mut().0, pixels);
                all[span].convert_from_f32_slice(wide);
            }
            Numbers::U8(all) => {
                let levels = r.levels().zip(g.levels()).zip(b.levels());
                let words = levels.map(|((r, g), b)| (r | g << 8 | b << 16).to_le_bytes());
                store(self.bytes.as_chunks_mut().0, words);
                repack(simd, &self.bytes, RgbLayout::RGBA, &mut all[span]);
            }
        }
    }
}

#[inline(always)]
fn store<T>(places: &mut [T], values: impl Iterator<Item = T>) {
    for (place, value) in places.iter_mut().zip(values) {
        *place = value;
    }
}

/// Fills `gap` with a pixel, or with as much of it as fits at the end.
fn repeat<T: Copy>(gap: &mut [T], pixel: [T; 3]) {
    let many: [T; 48] = std::array::from_fn(|index| pixel[index % 3]);
    let (whole, rest) = gap.as_chunks_mut();
    whole.fill(many);
    rest.copy_from_slice(&many[..rest.len()]);
}

#[inline(always)]
fn normalise(rgb: &[u8], spec: &TensorSpec, values: &mut [f32]) {
    // Whole pixels, and whole vectors.
    const RUN: usize = 48;
    let [gains, offsets]: [[f32; RUN]; 2] =
        [spec.gain, spec.offset].map(|terms| std::array::from_fn(|index| terms[index % 3]));
    let ((runs, rest), (places, last)) = (rgb.as_chunks::<RUN>(), values.as_chunks_mut::<RUN>());
    for (levels, places) in runs.iter().zip(places) {
        for index in 0..RUN {
            places[index] = f32::from(levels[index]) * gains[index] + offsets[index];
        }
    }
    store(
        last,
        rest.iter().zip(gains).zip(offsets).map(|((level, a), b)| f32::from(*level) * a + b),
    );
}
