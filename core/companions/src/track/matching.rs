//! Says how likely each detection is to be each track's, and matches them.

use std::ops::ControlFlow;

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Detection;
use static_aabb2d_index::{Control, StaticAABB2DIndex, StaticAABB2DIndexBuilder};

use super::assignment::{Pair, assign};

/// A pair's weight is the logarithm of its odds: this, less what speaks against it.
const BASE_WEIGHT: f32 = 6.6;
// The degrees of freedom of Student's t distribution, which bears with a box that is far off.
const CENTRE_FREEDOM: f32 = 2.7;
const SIZE_FREEDOM: f32 = 0.78;
// Standard deviations that are added to the filter's, in sizes of the box.
const CENTRE_SLACK: f32 = 0.01;
const SIZE_SLACK: f32 = 0.045;
const OVERLAP_WEIGHT: f32 = 0.34;
const SCORE_WEIGHT: f32 = 2.5;
/// Against a pair with different labels.
const RELABELLED: f32 = 2.0;
/// How many standard deviations from a prediction a detection is sought.
const GATE: f32 = 8.0;
/// A track is compared with no more detections than this, so that time grows with their number.
const MOST_CANDIDATES: usize = 24;
/// The search for fewer does not narrow to less than this, in pixels.
const LEAST_REACH: f32 = 0.25;

#[derive(Clone, Copy)]
pub(super) struct Measurement<'a> {
    pub(super) detection: &'a Detection,
    pub(super) time: f64,
    /// The number of its update, and its place among that update's detections.
    pub(super) update: u64,
    pub(super) place: usize,
    pub(super) value: Vec4,
    pub(super) size: Vec2,
}

/// Where a track expects its detection.
pub(super) struct Expectation<'a> {
    pub(super) value: Vec4,
    pub(super) size: Vec2,
    /// Of the detection's distance from `value`.
    pub(super) variance: Vec4,
    pub(super) label: &'a str,
    /// That of its last detection, among those of its frame.
    pub(super) place: usize,
    /// Added to the weight of each of its pairs. With minus infinity, it has none.
    pub(super) weight: f32,
}

pub(super) fn match_up(tracks: &[Expectation], found: &[Measurement]) -> Vec<Pair> {
    assign(pairs(tracks, found), tracks.len(), found.len())
}

pub(super) fn index_of(points: impl ExactSizeIterator<Item = Vec2>) -> StaticAABB2DIndex<f32> {
    let mut index = StaticAABB2DIndexBuilder::new(points.len());
    points.for_each(|point| _ = index.add(point.x, point.y, point.x, point.y));
    index.build().expect("it was told how many there are")
}

fn pairs(tracks: &[Expectation], found: &[Measurement]) -> Vec<Pair> {
    let index = index_of(found.iter().map(|measured| measured.value.xy()));
    let (mut pairs, mut near, mut stack) = (Vec::new(), Vec::new(), Vec::new());
    for (track, expected) in tracks.iter().enumerate().filter(|(_, it)| it.weight.is_finite()) {
        let (centre, size) = (expected.value.xy(), expected.size);
        let slack = (size * CENTRE_SLACK).extend(SIZE_SLACK).extend(SIZE_SLACK);
        let variance = expected.variance + slack * slack;
        let deviation = variance.xy().map(f32::sqrt);
        let mut reach = (deviation * GATE).max(size);
        // In a crowd, only the nearest count.
        while find(&index, centre, reach, &mut near, &mut stack).is_break() {
            reach /= 2.5;
            if reach.max_element() < LEAST_REACH || !reach.is_finite() {
                // Only their order tells these apart.
                let is_new = expected.place < found.len() && !near.contains(&expected.place);
                near.extend(is_new.then_some(expected.place));
                break;
            }
        }
        let spread = (deviation / size).element_product() * variance.zw().element_product().sqrt();
        let base = BASE_WEIGHT + expected.weight - (spread * 1e3).ln();
        for &detection in &near {
            let measured = &found[detection];
            let error = measured.value - expected.value;
            let distance = error * error / variance;
            let against = |distance: Vec2, freedom: f32| {
                (freedom / 2.0 + 1.0) * (1.0 + distance.element_sum() / freedom).ln()
            };
            let weight = base
                - against(distance.xy(), CENTRE_FREEDOM)
                - against(distance.zw(), SIZE_FREEDOM)
                + OVERLAP_WEIGHT * overlap(error.xy(), size, measured.size)
                - SCORE_WEIGHT * (1.0 - certainty(measured.detection))
                - if measured.detection.label == expected.label { 0.0 } else { RELABELLED };
            pairs.extend((weight > 0.0).then_some(Pair { track, detection, weight }));
        }
    }
    pairs
}

/// Fills `near` with the detections within `reach` of `centre`. Breaks off if there are too many.
pub(super) fn find(
    index: &StaticAABB2DIndex<f32>,
    centre: Vec2,
    reach: Vec2,
    near: &mut Vec<usize>,
    stack: &mut Vec<usize>,
) -> ControlFlow<()> {
    near.clear();
    let (least, most) = (centre - reach, centre + reach);
    let mut visit = |detection| {
        near.push(detection);
        if near.len() < MOST_CANDIDATES { Control::Continue } else { Control::Break(()) }
    };
    match index.visit_query_with_stack(least.x, least.y, most.x, most.y, &mut visit, stack) {
        Control::Continue => ControlFlow::Continue(()),
        Control::Break(()) => ControlFlow::Break(()),
    }
}

/// A score as a number from 0 to 1.
pub(super) fn certainty(detection: &Detection) -> f32 {
    if detection.score.is_nan() { 0.0 } else { detection.score.clamp(0.0, 1.0) }
}

/// Intersection over union, of two boxes whose centres are `apart`.
fn overlap(apart: Vec2, one: Vec2, other: Vec2) -> f32 {
    let shared = ((one + other) / 2.0 - apart.abs()).clamp(Vec2::ZERO, one.min(other));
    let shared = shared.element_product();
    shared / (one.element_product() + other.element_product() - shared)
}
