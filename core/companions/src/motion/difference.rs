//! Which part of a thumbnail differs from an earlier one by more than noise and flicker.
//!
//! Levels are those of 8 bits.

use pyml_media::Size;

/// A cell has changed if it differs by so many times the median cell's difference, which is noise.
/// For normal noise that is 5.4 standard deviations.
const NOISE_FACTOR: f32 = 8.0;
/// Less than this is what a codec does to a still scene.
const LEAST_CHANGE: f32 = 10.0;
/// More than this is no noise, even if it is everywhere, as when the camera turns.
const MOST_NOISE: f32 = 32.0;
/// The whole image may be so much lighter or darker.
const MOST_FLICKER: f32 = 8.0;
/// A codec errs most at edges, and a mast shakes. So a cell may also differ by this part of its
/// largest contrast with a neighbour.
const EDGE_SHARE: f32 = 0.2;
/// The medians are of about so many cells.
const SAMPLES: usize = 500;

fn median(values: &mut [f32]) -> f32 {
    *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}

/// Unlike `f32::max`, it is one SIMD instruction.
fn larger(one: f32, other: f32) -> f32 {
    if one > other { one } else { other }
}

/// Gives each cell of a row its largest contrast with a neighbour.
fn find_contrasts(levels: &[f32], row: usize, contrasts: &mut [f32]) {
    let width = contrasts.len();
    let of_row = |row: usize| &levels[row * width..][..width];
    let (own, last_row) = (of_row(row), levels.len() / width - 1);
    let (above, below) = (of_row(row.saturating_sub(1)), of_row((row + 1).min(last_row)));
    contrasts.fill(0.0);
    for (first, neighbours) in [(0, above), (0, below), (0, &own[1..]), (1, own)] {
        let cells = contrasts[first..].iter_mut().zip(&own[first..]);
        for ((contrast, level), neighbour) in cells.zip(neighbours) {
            *contrast = larger(*contrast, (level - neighbour).abs());
        }
    }
}

/// The share of the cells in which any component has changed.
pub(super) fn changed_share(reference: &[f32], current: &[f32], grid: Size) -> f64 {
    let (width, cells) = (grid.width as usize, grid.width as usize * grid.height as usize);
    let (mut has_changed, mut contrasts) = (vec![false; cells], vec![0.0; width]);
    for (before, after) in reference.chunks_exact(cells).zip(current.chunks_exact(cells)) {
        // An odd step does not keep to a few columns of the usual grids.
        let places = (0..cells).step_by((cells / SAMPLES) | 1);
        let mut sample = Vec::from_iter(places.map(|cell| after[cell] - before[cell]));
        let shift = median(&mut sample);
        sample.iter_mut().for_each(|difference| *difference = (*difference - shift).abs());
        let limit = (NOISE_FACTOR * median(&mut sample)).clamp(LEAST_CHANGE, MOST_NOISE);
        let flicker = shift.clamp(-MOST_FLICKER, MOST_FLICKER);
        // What is black or white does not follow the flicker.
        let (low, high) = (flicker.min(0.0) - limit, flicker.max(0.0) + limit);
        let excess = |(old, new): (&f32, &f32)| larger(low - (new - old), new - old - high);
        let rows = before.chunks_exact(width).zip(after.chunks_exact(width)).enumerate();
        for ((row, (old, new)), has_changed) in rows.zip(has_changed.chunks_exact_mut(width)) {
            let excesses = old.iter().zip(new).map(excess);
            if excesses.clone().fold(false, |any, excess| any | (excess > 0.0)) {
                find_contrasts(before, row, &mut contrasts);
                for ((cell, excess), contrast) in
                    has_changed.iter_mut().zip(excesses).zip(&contrasts)
                {
                    *cell |= excess > EDGE_SHARE * contrast;
                }
            }
        }
    }
    f64::from(has_changed.into_iter().map(u32::from).sum::<u32>()) / cells as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Size = Size { width: 40, height: 25 };

    fn share(change: impl Fn(usize) -> f32) -> f64 {
        changed_share(&[100.0; 1000], &Vec::from_iter((0..1000).map(|at| 100.0 + change(at))), GRID)
    }

    #[test]
    fn a_change_must_be_larger_at_an_edge() {
        let edge = Vec::from_iter((0..1000).map(|at| if at % 40 < 20 { 50.0 } else { 200.0 }));
        let changed = |cell: usize, by: f32| {
            let mut after = edge.clone();
            after[cell] += by;
            changed_share(&edge, &after, GRID) > 0.0
        };
        assert_eq!([changed(40, 25.0), changed(59, 25.0), changed(59, 50.0)], [true, false, true]);
    }

    #[test]
    fn flicker_is_no_change_and_a_light_that_goes_on_or_off_is() {
        assert_eq!([6.0, -12.0, 25.0, -25.0].map(|by| share(|_| by)), [0.0, 0.0, 1.0, 1.0]);
    }

    #[test]
    fn a_change_must_stand_out_from_the_noise() {
        let amid =
            |noise: f32, by| share(|at| if at < 10 { by } else { noise * ((at % 5) as f32 - 2.0) });
        assert_eq!([amid(0.0, 15.0), amid(3.0, 15.0), amid(3.0, 40.0)], [0.01, 0.0, 0.01]);
    }

    #[test]
    fn a_large_change_everywhere_is_not_taken_for_noise() {
        assert_eq!(share(|at| [-50.0, 0.0, 50.0, 90.0, -90.0][at % 5]), 0.8);
    }
}
