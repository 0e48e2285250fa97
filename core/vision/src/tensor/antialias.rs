//! Shrinks an image with a triangle filter as wide as the scale, as Pillow's bilinear resize does.
//!
//! Rows are summed first, which takes whole vectors. Only the sums are then filtered across.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use pyml_media::{Result, Sample, Size};

use super::resize::{ResizedRow, UNIT};
use super::rows::Rows;
use super::writer::TensorWriter;

/// How many rows, or how many of the tensor's pixels, are summed at once.
const GROUP: usize = 4;
/// The most converted rows that are kept for the tensor's next row.
const MOST_KEPT: usize = 64;

/// The weights along one axis.
struct Filter {
    /// For each of the tensor's pixels, the first of the image's that counts, and how many do.
    spans: Vec<(usize, usize)>,
    /// `taps` for each of the tensor's pixels, of which the last may be 0.
    weights: Vec<f32>,
    taps: usize,
}

impl Filter {
    /// Each pixel's weights add up to `total`.
    fn new(from: u32, to: u32, total: f64) -> Self {
        let scale = f64::from(from) / f64::from(to);
        let (radius, centre) = (scale.max(1.0), |index: usize| (index as f64 + 0.5) * scale);
        let span = |index| {
            let first = (centre(index) - radius + 0.5) as usize;
            (first, ((centre(index) + radius + 0.5) as usize).min(from as usize) - first)
        };
        let spans = Vec::from_iter((0..to as usize).map(span));
        let taps = spans.iter().map(|span| span.1).max().unwrap_or(1);
        let mut weights = vec![0.0; spans.len().next_multiple_of(GROUP) * taps];
        for (index, (own, (first, count))) in weights.chunks_mut(taps).zip(&spans).enumerate() {
            let start = *first as f64 + 0.5 - centre(index);
            let height = |tap: usize| radius - (start + tap as f64).abs();
            let gain = total / (0..*count).map(height).sum::<f64>();
            for (tap, weight) in own[..*count].iter_mut().enumerate() {
                *weight = (height(tap) * gain) as f32;
            }
        }
        Self { spans, weights, taps }
    }
}

/// A row's plane and number.
type RowName = (usize, usize);

/// The latest rows that had to be converted or copied.
struct KeptRows(Vec<(Option<RowName>, Vec<u8>)>);

impl KeptRows {
    #[inline(always)]
    fn fetch(&mut self, rows: &mut Rows, plane: usize, y: usize) -> Result<()> {
        let count = self.0.len();
        let (known, bytes) = &mut self.0[y % count];
        if rows.in_place(plane, y).is_none() && known.replace((plane, y)) != Some((plane, y)) {
            let row =
                if rows.packing().is_some() { rows.packed(y)? } else { rows.stored(plane, y) };
            row.clone_into(bytes);
        }
        Ok(())
    }

    #[inline(always)]
    fn get<'a>(&'a self, rows: &Rows<'a>, plane: usize, y: usize) -> &'a [u8] {
        rows.in_place(plane, y).unwrap_or(&self.0[y % self.0.len()].1)
    }
}

#[inline(always)]
pub(super) fn paint<S: Simd>(
    simd: S,
    mut rows: Rows,
    mut writer: TensorWriter,
    from: Size,
    to: Size,
) -> Result<()> {
    let (order, sample) = (rows.packing(), rows.sample());
    let (step, planes, sample) = match order {
        Some(order) => (order.step as usize, 1, Sample::U8),
        None => (1, rows.planes(), sample),
    };
    rows.expect(0..from.height as usize);
    let level = if sample == Sample::U8 { 1.0 } else { 1.0 / 257.0 };
    let down = Filter::new(from.height, to.height, level);
    let across = Filter::new(from.width, to.width, UNIT.into());
    let mut kept = KeptRows(vec![(None, Vec::new()); down.taps.clamp(GROUP, MOST_KEPT)]);
    // Whole vectors are summed, into the rows' slack. Taps of no weight reach further still.
    let len = (from.width as usize * step).next_multiple_of(16);
    let mut sums = vec![0.0; len + across.taps * step + GROUP];
    let mut pixels = vec![[0.0; 4]; across.spans.len().next_multiple_of(GROUP)];
    let mut line = ResizedRow::new(&rows, to.width);
    for (y, (&(first, count), weights)) in
        down.spans.iter().zip(down.weights.chunks(down.taps)).enumerate()
    {
        for plane in 0..planes {
            sums[..len].fill(0.0);
            for (group, weights) in weights[..count].chunks(GROUP).enumerate() {
                let (mut sources, mut shares) = ([&[][..]; GROUP], [0.0; GROUP]);
                let row = |tap: usize| first + GROUP * group + tap.min(weights.len() - 1);
                for tap in 0..weights.len() {
                    kept.fetch(&mut rows, plane, row(tap))?;
                    shares[tap] = weights[tap];
                }
                for (tap, source) in sources.iter_mut().enumerate() {
                    *source = kept.get(&rows, plane, row(tap));
                }
                let sums = &mut sums[..len];
                match sample {
                    Sample::U8 => add_rows(sums, sources, shares, u8::from_le_bytes),
                    Sample::U16Be => add_rows(sums, sources, shares, u16::from_be_bytes),
                    _ => add_rows(sums, sources, shares, u16::from_le_bytes),
                }
            }
            filter_across(simd, &across, &sums, step, &mut pixels);
            let lanes = order.as_ref().map_or(&[0][..], |order| &order.offsets);
            for (colour, lane) in lanes.iter().enumerate() {
                for (level, pixel) in line.colour_mut(plane + colour).iter_mut().zip(&pixels) {
                    *level = pixel[*lane as usize % 4];
                }
            }
        }
        writer.blend(simd, y, [&line, &line], 0.0);
    }
    Ok(())
}

#[inline(always)]
fn add_rows<T: Into<f32>, const N: usize>(
    sums: &mut [f32],
    [a, b, c, d]: [&[u8]; GROUP],
    weights: [f32; GROUP],
    read: impl Fn([u8; N]) -> T,
) {
    let len = sums.len();
    let (a, b) = (&a.as_chunks().0[..len], &b.as_chunks().0[..len]);
    let (c, d) = (&c.as_chunks().0[..len], &d.as_chunks().0[..len]);
    for at in 0..len {
        sums[at] += (read(a[at]).into() * weights[0] + read(b[at]).into() * weights[1])
            + (read(c[at]).into() * weights[2] + read(d[at]).into() * weights[3]);
    }
}

/// Each of `pixels` gets the four numbers that start at a pixel of `sums`, filtered.
#[inline(always)]
fn filter_across<S: Simd>(
    simd: S,
    filter: &Filter,
    sums: &[f32],
    step: usize,
    pixels: &mut [[f32; 4]],
) {
    let Filter { spans, weights, taps } = filter;
    let reach = (taps - 1) * step + 4;
    let groups = spans.chunks(GROUP).zip(weights.chunks_exact(GROUP * taps));
    for ((spans, weights), pixels) in groups.zip(pixels.as_chunks_mut::<GROUP>().0) {
        let mut sources = [sums; GROUP];
        for (index, source) in sources.iter_mut().enumerate() {
            *source = &sums[spans.get(index).map_or(0, |span| span.0) * step..][..reach];
        }
        let mut totals = [f32x4::splat(simd, 0.0); GROUP];
        for tap in 0..*taps {
            for (index, total) in totals.iter_mut().enumerate() {
                // SAFETY: each source has `reach` numbers, and each pixel of the group `taps` weights.
                let (pixel, weight) = unsafe {
                    let pixel = sources[index].as_ptr().add(tap * step).cast::<[f32; 4]>().read();
                    (pixel, *weights.get_unchecked(index * taps + tap))
                };
                *total = f32x4::load_array(simd, pixel).mul_add(weight, *total);
            }
        }
        for (pixel, total) in pixels.iter_mut().zip(totals) {
            *pixel = total.to_array();
        }
    }
}
