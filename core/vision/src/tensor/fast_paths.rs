//! Makes a row of RGB bytes at the image's own size, or at half of it.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x8};
use pyml_media::RgbLayout;

use super::rows::SLACK;

/// Where byte `index` of a row of RGB is in a row of this order.
#[inline(always)]
fn source(order: RgbLayout, index: usize) -> usize {
    index / 3 * order.step as usize + order.offsets[index % 3] as usize
}

/// # Safety
///
/// The row must have so many bytes there.
#[inline(always)]
unsafe fn load<const N: usize>(row: &[u8], at: usize) -> [u8; N] {
    // SAFETY: the caller guarantees the length.
    unsafe { row.as_ptr().add(at).cast::<[u8; N]>().read() }
}

/// # Safety
///
/// The row must have room for the bytes there.
#[inline(always)]
unsafe fn store<const N: usize>(bytes: [u8; N], row: &mut [u8], at: usize) {
    // SAFETY: the caller guarantees the length.
    unsafe { row.as_mut_ptr().add(at).cast::<[u8; N]>().write(bytes) }
}

/// Brings a row that has slack into the order of RGB.
#[inline(always)]
pub(super) fn repack<S: Simd>(simd: S, row: &[u8], order: RgbLayout, rgb: &mut [u8]) {
    let step = order.step as usize;
    if step == 3 && order.offsets == [0, 1, 2] {
        return rgb.copy_from_slice(&row[..rgb.len()]);
    }
    if step == 1 {
        return triple(simd, row, rgb);
    }
    // Each store has whole pixels, and some bytes that the next one replaces.
    let pixels = if step == 4 { 8 } else { 10 };
    let swizzle = u8x32::from_fn(simd, |index| source(order, index).min(31) as u8);
    let stores = rgb.len().saturating_sub(8) / (3 * pixels);
    assert!(row.len() >= stores * pixels * step + SLACK);
    for index in 0..stores {
        // SAFETY: both have a vector there, by the count of stores and the assertion.
        unsafe {
            let bytes = u8x32::load_array(simd, load(row, index * pixels * step));
            store(bytes.swizzle_dyn(swizzle).to_array(), rgb, index * pixels * 3);
        }
    }
    let rest = rgb.as_chunks_mut().0.iter_mut().enumerate().skip(stores * pixels);
    rest.for_each(|(x, pixel)| *pixel = order.offsets.map(|at| row[x * step + at as usize]));
}

/// Gives each level of grey three times.
#[inline(always)]
fn triple<S: Simd>(simd: S, grey: &[u8], rgb: &mut [u8]) {
    let part = |first: usize| u8x32::from_fn(simd, |index| ((first + index) / 3 % 16) as u8);
    let swizzles = [part(0), part(32), part(64)];
    let (runs, rest) = rgb.as_chunks_mut::<96>();
    let done = 32 * runs.len();
    for (run, levels) in runs.iter_mut().zip(grey.as_chunks().0) {
        let levels = u8x32::load_array_ref(simd, levels);
        let (low, high) = levels.split();
        let sources = [low.combine(low), levels, high.combine(high)];
        for (index, place) in run.as_chunks_mut().0.iter_mut().enumerate() {
            *place = sources[index].swizzle_dyn_within_blocks(swizzles[index]).to_array();
        }
    }
    for (pixel, level) in rest.as_chunks_mut().0.iter_mut().zip(&grey[done..]) {
        *pixel = [*level; 3];
    }
}

/// Makes each pixel the mean of four, from two rows that have slack.
#[inline(always)]
pub(super) fn halve<S: Simd>(simd: S, rows: [&[u8]; 2], order: RgbLayout, rgb: &mut [u8]) {
    let step = order.step as usize;
    if step == 1 {
        return halve_grey(simd, rows, rgb);
    }
    // The left or the right of the two samples behind byte `index`.
    let sample = |index: usize, side: usize| source(order, index) + (index / 3 + side) * step;
    let pairs = u8x16::from_fn(simd, |at| sample(at % 12 / 2, at % 2) as u8);
    let close_up = u8x16::from_fn(simd, |at| (at + at / 6 * 2).min(15) as u8);
    let stores = rgb.len().saturating_sub(4) / 12;
    assert!(rows.iter().all(|row| row.len() >= stores * 8 * step + SLACK));
    for index in 0..stores {
        let mut means = [u16x8::splat(simd, 2); 2];
        for (half, mean) in means.iter_mut().enumerate() {
            for row in rows {
                // SAFETY: the row has sixteen bytes there, by the assertion.
                let bytes =
                    u8x16::load_array(simd, unsafe { load(row, (2 * index + half) * 4 * step) });
                *mean += bytes.swizzle_dyn_within_blocks(pairs).pairwise_widening_add();
            }
            *mean >>= 2;
        }
        let bytes = means[0].relaxed_narrow(means[1]).swizzle_dyn_within_blocks(close_up);
        // SAFETY: there are sixteen bytes there, by the count of stores.
        unsafe { store(bytes.to_array(), rgb, index * 12) };
    }
    for (index, level) in rgb.iter_mut().enumerate().skip(stores * 12) {
        let sum = |row: &[u8]| u16::from(row[sample(index, 0)]) + u16::from(row[sample(index, 1)]);
        *level = ((sum(rows[0]) + sum(rows[1]) + 2) / 4) as u8;
    }
}

#[inline(always)]
fn halve_grey<S: Simd>(simd: S, rows: [&[u8]; 2], rgb: &mut [u8]) {
    const RUN: usize = 1024;
    let mut means = [0; RUN];
    for (run, rgb) in rgb.chunks_mut(3 * RUN).enumerate() {
        let [above, below] = rows.map(|row| row[2 * RUN * run..].as_chunks().0);
        for ((mean, above), below) in means.as_chunks_mut().0.iter_mut().zip(above).zip(below) {
            let sum = u8x32::load_array_ref(simd, above).pairwise_widening_add()
                + u8x32::load_array_ref(simd, below).pairwise_widening_add();
            let (low, high) = ((sum + 2) >> 2).split();
            *mean = low.relaxed_narrow(high).to_array();
        }
        triple(simd, &means, rgb);
    }
}
