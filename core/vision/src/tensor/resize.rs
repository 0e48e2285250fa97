//! Resizes one row to the tensor's width.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, u8x32, u16x16, u32x8, u64x4};
use pyml_media::{Result, RgbLayout, Sample};

use super::mapping::Tap;
use super::rows::Rows;

/// What the two weights of a pixel add up to, and so one level in a [`ResizedRow`].
pub(super) const UNIT: i16 = 1 << 14;
const LANES: usize = 8;

/// A resized row, with one run of numbers for each colour, or one for grey.
pub(super) struct ResizedRow {
    row: Option<usize>,
    numbers: Vec<f32>,
    /// Where each colour's run is. They start on cache lines.
    runs: [Range<usize>; 3],
}

impl ResizedRow {
    pub(super) fn new(rows: &Rows, width: u32) -> Self {
        const LINE: usize = 16;
        let is_grey = rows.packing().is_none() && rows.planes() == 1;
        let len = (width as usize).next_multiple_of(LINE);
        let numbers = vec![0.0; 3 * len + LINE];
        let first = numbers.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        let starts = if is_grey { [first; 3] } else { [first, first + len, first + 2 * len] };
        Self { row: None, numbers, runs: starts.map(|start| start..start + len) }
    }

    #[inline(always)]
    pub(super) fn colour(&self, index: usize) -> &[f32] {
        &self.numbers[self.runs[index].clone()]
    }

    #[inline(always)]
    pub(super) fn colour_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.numbers[self.runs[index].clone()]
    }
}

/// How one vector of pixels is made.
#[derive(Clone, Default)]
#[repr(align(32))]
struct Group {
    /// Those of the left and the right source pixel, in turn.
    weights: [i16; 2 * LANES],
    /// Where each left source pixel starts in the row.
    starts: [u32; LANES],
}

pub(super) struct Resampler {
    groups: Vec<Group>,
    /// The length that a row needs for eight bytes to be read at each start.
    reach: usize,
}

impl Resampler {
    pub(super) fn new(rows: &Rows, from: u32, to: u32) -> Self {
        let step = rows.packing().map_or(rows.sample().bytes(), |order| order.step as usize);
        let mut groups = vec![Group::default(); (to as usize).div_ceil(LANES)];
        let mut reach = 0;
        for (x, Tap { first, weight }) in Tap::all(from, to).enumerate() {
            let (group, lane) = (&mut groups[x / LANES], x % LANES);
            let right = (weight * f32::from(UNIT) + 0.5) as i16;
            group.weights[2 * lane..][..2].copy_from_slice(&[UNIT - right, right]);
            group.starts[lane] = (first * step) as u32;
            reach = reach.max(first * step + size_of::<u64>());
        }
        Self { groups, reach }
    }

    /// Makes `line` hold the image's row `y`, unless it does.
    #[inline(always)]
    pub(super) fn resample<S: Simd>(
        &self,
        simd: S,
        rows: &mut Rows,
        y: usize,
        line: &mut ResizedRow,
    ) -> Result<()> {
        if line.row.replace(y) == Some(y) {
            return Ok(());
        }
        if let Some(order) = rows.packing() {
            let len = line.runs[0].len();
            let (red, rest) = line.numbers[line.runs[0].start..].split_at_mut(len);
            let (green, blue) = rest.split_at_mut(len);
            let runs = [red.as_chunks_mut().0, green.as_chunks_mut().0, blue.as_chunks_mut().0];
            self.packed(simd, rows.packed(y)?, order, runs);
            return Ok(());
        }
        for plane in 0..rows.planes() {
            let (sample, run) = (rows.sample(), line.colour_mut(plane).as_chunks_mut().0);
            self.plane(simd, rows.stored(plane, y), sample, run);
        }
        Ok(())
    }

    #[inline(always)]
    fn packed<S: Simd>(
        &self,
        simd: S,
        row: &[u8],
        order: RgbLayout,
        [red, green, blue]: [&mut [[f32; LANES]]; 3],
    ) {
        assert!(row.len() >= self.reach);
        let ([r, g, b], next) = (order.offsets.map(|at| at as u8), order.step as u8);
        let pairs = each_half(simd, [r, g, r + next, g + next, b, b, b + next, b + next]);
        for (((group, red), green), blue) in self.groups.iter().zip(red).zip(green).zip(blue) {
            // SAFETY: the row is at least `reach` long.
            let [red_green, blues] = unsafe { group.gather(simd, row, pairs) };
            *red = group.weigh(simd, red_green & 0xff).to_array();
            *green = group.weigh(simd, red_green >> 8).to_array();
            *blue = group.weigh(simd, blues >> 8).to_array();
        }
    }

    #[inline(always)]
    fn plane<S: Simd>(&self, simd: S, row: &[u8], sample: Sample, run: &mut [[f32; LANES]]) {
        assert!(row.len() >= self.reach);
        let pairs = match sample {
            Sample::U8 => [0, 0, 1, 1],
            Sample::U16Be => [1, 0, 3, 2],
            _ => [0, 1, 2, 3],
        };
        let pairs = each_half(simd, std::array::from_fn(|index| pairs[index % 4]));
        for (group, levels) in self.groups.iter().zip(run) {
            // SAFETY: the row is at least `reach` long.
            let [deep, _] = unsafe { group.gather(simd, row, pairs) };
            // Samples now run to 65535, and are signed for the multiplication.
            let centred = group.weigh(simd, deep ^ 0x8000);
            *levels = ((centred + 32768.0 * f32::from(UNIT)) * (1.0 / 257.0)).to_array();
        }
    }
}

/// The swizzle that puts every eight bytes in this order.
#[inline(always)]
fn each_half<S: Simd>(simd: S, order: [u8; 8]) -> u8x32<S> {
    let low = u64::from_ne_bytes(order);
    let high = low + u64::from_ne_bytes([8; 8]);
    u64x4::load_array(simd, [low, high, low, high]).to_bytes()
}

impl Group {
    /// Swizzles the eight bytes at each start. Returns all the first fours, and all the second.
    ///
    /// # Safety
    ///
    /// The row must have those bytes.
    #[inline(always)]
    unsafe fn gather<S: Simd>(&self, simd: S, row: &[u8], order: u8x32<S>) -> [u16x16<S>; 2] {
        // SAFETY: the caller guarantees the length.
        let at = |lane: usize| unsafe {
            row.as_ptr().add(self.starts[lane] as usize).cast::<u64>().read_unaligned()
        };
        // In this order, nothing has to move between the halves of a vector.
        let one = u64x4::load_array(simd, [at(0), at(1), at(4), at(5)]);
        let other = u64x4::load_array(simd, [at(2), at(3), at(6), at(7)]);
        let a: u32x8<S> = one.swizzle_dyn_within_blocks(order).bitcast();
        let b: u32x8<S> = other.swizzle_dyn_within_blocks(order).bitcast();
        [
            u32x8::load_array(simd, [a[0], a[2], b[0], b[2], a[4], a[6], b[4], b[6]]).bitcast(),
            u32x8::load_array(simd, [a[1], a[3], b[1], b[3], a[5], a[7], b[5], b[7]]).bitcast(),
        ]
    }

    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, pairs: u16x16<S>) -> f32x8<S> {
        let weights = i16x16::load_array_ref(simd, &self.weights);
        pairs.cast_signed().pairwise_dot_product(weights).to_float()
    }
}
