//! The Kalman filter of one box, and its smoother.
//!
//! A box is its centre's x and y and the logarithms of its width and height. Each of the four has
//! a value and a rate of its own, so one vector operation serves all four filters.

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Rect;

/// How fast the rate of a box's centre, and of its size, dies away. Per second.
const CENTRE_DAMPING: f32 = 0.0037;
const SIZE_DAMPING: f32 = 0.66;

/// What comes nearer grows, and crosses the image faster by this power of its height.
const PERSPECTIVE: f32 = 2.9;

/// A box with no size is tracked as one of this many pixels.
const LEAST_SIDE: f32 = 2.0;

/// `scale` takes a frame's pixels to those of the stream's first frame.
pub(super) fn vector_of(rect: Rect, scale: Vec2) -> Vec4 {
    let size = Vec2::new(rect.w, rect.h);
    let centre = (Vec2::new(rect.x, rect.y) + size / 2.0) * scale;
    let size = (size * scale).max(Vec2::splat(LEAST_SIDE));
    Vec4::new(centre.x, centre.y, size.x.ln(), size.y.ln())
}

pub(super) fn rect_of(vector: Vec4, scale: Vec2) -> Rect {
    let size = vector.zw().exp() / scale;
    let corner = vector.xy() / scale - size / 2.0;
    Rect { x: corner.x, y: corner.y, w: size.x, h: size.y }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    pub(super) value: Vec4,
    /// Per second.
    pub(super) rate: Vec4,
}

impl Mean {
    /// So many seconds later, or earlier if negative.
    pub(super) fn after(self, seconds: f32) -> Self {
        let (travel, decay) = transition(seconds);
        let gain = (PERSPECTIVE * self.rate.w * travel.w).clamp(-0.5, 1.0);
        let gain = Vec4::new(gain, gain, 0.0, 0.0);
        Self {
            value: self.value + self.rate * travel * (1.0 + gain / 2.0),
            rate: self.rate * decay * (1.0 + gain),
        }
    }
}

/// How much of a rate is added to its value, and how much of it is left.
fn transition(seconds: f32) -> (Vec4, Vec4) {
    let damping = Vec4::new(CENTRE_DAMPING, CENTRE_DAMPING, SIZE_DAMPING, SIZE_DAMPING);
    let decay = (1.0 + damping * seconds.abs()).recip();
    (decay * seconds, decay)
}

/// The variance that a second adds to a value, and to its rate.
#[derive(Clone, Copy)]
pub(super) struct ProcessNoise {
    pub(super) value: Vec4,
    pub(super) rate: Vec4,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub(super) mean: Mean,
    pub(super) value_variance: Vec4,
    pub(super) rate_variance: Vec4,
    pub(super) covariance: Vec4,
}

impl Estimate {
    pub(super) fn predict(&self, seconds: f32, noise: ProcessNoise) -> Self {
        let (travel, decay) = transition(seconds);
        let (carried, added) =
            (self.covariance + travel * self.rate_variance, noise.rate * seconds);
        Self {
            mean: self.mean.after(seconds),
            value_variance: self.value_variance
                + travel * (self.covariance + carried)
                + added * travel * travel / 3.0
                + noise.value * seconds,
            covariance: decay * carried + added * travel / 2.0,
            rate_variance: decay * decay * self.rate_variance + added,
        }
    }

    pub(super) fn update(&self, measured: Vec4, variance: Vec4) -> Self {
        let (error, total) = (measured - self.mean.value, self.value_variance + variance);
        let (value_gain, rate_gain) = (self.value_variance / total, self.covariance / total);
        Self {
            mean: Mean {
                value: self.mean.value + value_gain * error,
                rate: self.mean.rate + rate_gain * error,
            },
            value_variance: value_gain * variance,
            covariance: rate_gain * variance,
            rate_variance: self.rate_variance - rate_gain * self.covariance,
        }
    }
}

/// One step back of the Rauch-Tung-Striebel smoother.
#[derive(Clone, Copy, Default)]
pub(super) struct Smoother {
    predicted: Mean,
    /// Rows for the value and for the rate.
    gain: [[Vec4; 2]; 2],
}

impl Smoother {
    /// `predicted` is what `earlier` became in so many seconds.
    pub(super) fn new(earlier: &Estimate, predicted: &Estimate, seconds: f32) -> Self {
        let (travel, decay) = transition(seconds);
        let Estimate { value_variance, rate_variance, covariance, mean } = *predicted;
        let determinant = value_variance * rate_variance - covariance * covariance;
        let inverse = determinant.max(value_variance * rate_variance * 1e-4).recip();
        let row = |with_value: Vec4, with_rate: Vec4| {
            let (first, second) = (with_value + travel * with_rate, decay * with_rate);
            [
                first * rate_variance - second * covariance,
                second * value_variance - first * covariance,
            ]
            .map(|sum| sum * inverse)
        };
        let gain = [
            row(earlier.value_variance, earlier.covariance),
            row(earlier.covariance, earlier.rate_variance),
        ];
        Self { predicted: mean, gain }
    }

    /// The `earlier` mean, given all that is known of the `later` one.
    pub(super) fn apply(&self, earlier: Mean, later: Mean) -> Mean {
        let (value, rate) = (later.value - self.predicted.value, later.rate - self.predicted.rate);
        let [to_value, to_rate] = self.gain.map(|row| row[0] * value + row[1] * rate);
        Mean { value: earlier.value + to_value, rate: earlier.rate + to_rate }
    }
}
