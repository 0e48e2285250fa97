//! Finds the objects that move too fast for a new track to expect their second detection.
//!
//! Such an object leaves a detection in each of three updates that match nothing else, are alike,
//! and lie evenly on a line. Stray boxes seldom do.

use glam::{Vec2, Vec4Swizzles};

use super::matching::{Measurement, find, index_of};

/// How far an object may move between two updates, in sizes of its box.
const LONGEST_STEP: f32 = 8.0;
/// How far the first detection may be from where the other two put it: this many sizes of the box,
/// and this share of the step, since perspective changes an object's speed.
const SIZE_TOLERANCE: f32 = 0.5;
const STEP_TOLERANCE: f32 = 0.25;
/// The most that the logarithm of a side may change in a step.
const MOST_GROWTH: f32 = 0.35;

/// Takes the unmatched detections of three updates, oldest first, and returns each object's index
/// in each. No detection is used twice.
pub(super) fn fast_objects(updates: [&[Measurement]; 3]) -> Vec<[usize; 3]> {
    let [firsts, seconds, thirds] = updates;
    if updates.iter().any(|found| found.is_empty()) {
        return Vec::new();
    }
    let [first_index, second_index] =
        [firsts, seconds].map(|found| index_of(found.iter().map(|it| it.value.xy())));
    let mut lines = Vec::new();
    let (mut middles, mut starts, mut stack) = (Vec::new(), Vec::new(), Vec::new());
    for (last, third) in thirds.iter().enumerate() {
        let (end, size) = (third.value.xy(), third.size.max_element());
        let reach = Vec2::splat(LONGEST_STEP * size);
        // Among very many, some would be on a line by chance.
        if find(&second_index, end, reach, &mut middles, &mut stack).is_break() {
            continue;
        }
        for &middle in middles.iter().filter(|it| are_alike(&seconds[**it], third)) {
            let second = &seconds[middle];
            let share = (second.time - firsts[0].time) / (third.time - second.time);
            let step = (end - second.value.xy()) * share as f32;
            let start = second.value.xy() - step;
            let tolerance = SIZE_TOLERANCE * second.size + STEP_TOLERANCE * step.abs();
            let _ = find(&first_index, start, tolerance, &mut starts, &mut stack);
            lines.extend(starts.iter().filter(|it| are_alike(&firsts[**it], second)).map(
                |first| {
                    // Of evenly spaced objects, the slowest explanation is the likeliest.
                    let cost = 4.0 * firsts[*first].value.xy().distance(start) + step.length();
                    (cost / size, [*first, middle, last])
                },
            ));
        }
    }
    lines.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut is_taken = updates.map(|found| vec![false; found.len()]);
    let take = |line: &[usize; 3]| {
        let is_free = line.iter().zip(&is_taken).all(|(index, is_taken)| !is_taken[*index]);
        line.iter().zip(&mut is_taken).for_each(|(index, is_taken)| is_taken[*index] |= is_free);
        is_free
    };
    lines.iter().map(|(_, line)| *line).filter(take).collect()
}

fn are_alike(one: &Measurement, other: &Measurement) -> bool {
    one.detection.label == other.detection.label
        && (one.value - other.value).zw().abs().max_element() < MOST_GROWTH
}
