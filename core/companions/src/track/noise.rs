//! How much a stream's boxes jitter, and how its objects move. Both are learnt as it runs, so
//! that one set of defaults serves any detector and scene. Lengths are in sizes of the box.

use glam::{FloatExt, Vec2, Vec4};

use super::filter::ProcessNoise;

// Standard deviations at the start: of a detection's centre and size, and of how far each, and
// its rate, wanders in a second.
const CENTRE_JITTER: f32 = 0.079;
const SIZE_JITTER: f32 = 0.13;
const CENTRE_WANDER: f32 = 0.26;
const SIZE_WANDER: f32 = 0.046;
const ACCELERATION_ACROSS: f32 = 0.63;
const ACCELERATION_DOWN: f32 = 0.31;
const SIZE_ACCELERATION: f32 = 0.13;
/// The same, as a share of the rate itself.
const SPEED_CHANGE: f32 = 0.062;
// The same for a new track's rates.
const FIRST_SPEED: f32 = 1.8;
const FIRST_SPEED_DOWN: f32 = 0.95;
const FIRST_GROWTH: f32 = 0.23;

/// A box's size is its width, and so far towards its height, which changes less with its pose.
const HEIGHT_SHARE: f32 = 0.12;

/// The mean size of an error, in standard deviations, at which the jitter is right.
const USUAL_ERROR: f32 = 0.53;
/// The share of errors with the same sign as the last, at which the acceleration is right.
const USUAL_PERSISTENCE: f32 = 0.54;
// How much one match changes the logarithm of each.
const JITTER_LEARNING: f32 = 0.042;
const AGILITY_LEARNING: f32 = 0.053;
// Bounds of the factors on the variances.
const LEAST_JITTER: f32 = 0.0022;
const MOST_JITTER: f32 = 4.0;
const LEAST_AGILITY: f32 = 0.022;
const MOST_AGILITY: f32 = 100.0;
/// An update with more matches than this teaches no more.
const MOST_LESSONS: f32 = 10.0;

pub(super) struct Noise {
    jitter: Vec4,
    agility: Vec4,
    sums: Sums,
}

/// Over the matches of one update.
#[derive(Default)]
struct Sums {
    count: f32,
    error: Vec4,
    persistence: Vec4,
}

impl Default for Noise {
    fn default() -> Self {
        Self { jitter: Vec4::ONE, agility: Vec4::ONE, sums: Sums::default() }
    }
}

fn squared(deviation: Vec4) -> Vec4 {
    deviation * deviation
}

/// What a box moves by, on either axis.
fn unit(size: Vec2) -> Vec4 {
    Vec2::splat(size.x.lerp(size.y, HEIGHT_SHARE)).extend(1.0).extend(1.0)
}

impl Noise {
    /// The variance of a detection of this size.
    pub(super) fn measurement(&self, size: Vec2) -> Vec4 {
        self.jitter * squared((size * CENTRE_JITTER).extend(SIZE_JITTER).extend(SIZE_JITTER))
    }

    pub(super) fn process(&self, size: Vec2, rate: Vec4) -> ProcessNoise {
        let wander = Vec4::new(CENTRE_WANDER, CENTRE_WANDER, SIZE_WANDER, SIZE_WANDER);
        let acceleration = Vec2::new(ACCELERATION_ACROSS, ACCELERATION_DOWN)
            .extend(SIZE_ACCELERATION)
            .extend(SIZE_ACCELERATION);
        let unit = squared(unit(size)) * self.agility;
        ProcessNoise {
            value: unit * squared(wander),
            rate: unit * squared(acceleration) + squared(rate * SPEED_CHANGE),
        }
    }

    /// The variance of the rates of a new track.
    pub(super) fn first_rate(&self, size: Vec2) -> Vec4 {
        squared(unit(size) * Vec4::new(FIRST_SPEED, FIRST_SPEED_DOWN, FIRST_GROWTH, FIRST_GROWTH))
    }

    /// Takes a track's error and its last one, both in standard deviations.
    pub(super) fn observe(&mut self, error: Vec4, last: Vec4) {
        self.sums.count += 1.0;
        self.sums.error += error.abs().min(Vec4::splat(3.0));
        self.sums.persistence += Vec4::from((error * last).cmpgt(Vec4::ZERO));
    }

    /// Ends an update.
    pub(super) fn learn(&mut self) {
        let Sums { count, error, persistence } = std::mem::take(&mut self.sums);
        if count == 0.0 {
            return;
        }
        let weight = count.min(MOST_LESSONS);
        let louder = 1.0 + (error / count - USUAL_ERROR) * JITTER_LEARNING * weight;
        let quicker = 1.0 + (persistence / count - USUAL_PERSISTENCE) * AGILITY_LEARNING * weight;
        let within =
            |factor: Vec4, least, most| factor.clamp(Vec4::splat(least), Vec4::splat(most));
        self.jitter = within(self.jitter * louder, LEAST_JITTER, MOST_JITTER);
        self.agility = within(self.agility * louder * quicker, LEAST_AGILITY, MOST_AGILITY);
    }
}
