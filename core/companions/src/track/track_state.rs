//! One track: its filter, its detections, and the evidence that it is an object.

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Detection;

use super::filter::{Estimate, Mean, Smoother};
use super::matching::{Expectation, Measurement, certainty};
use super::noise::Noise;
use super::trajectory::{Hit, Trajectory};
use crate::companion::labels::UsualLabel;

// A track gets its id once its evidence reaches 1. A hit adds to that by its score, by how well it
// fits, and by the seconds since the last, since a detector repeats a mistake from frame to frame.
const HIT_EVIDENCE: f32 = 0.037;
const SCORE_EVIDENCE: f32 = 0.45;
const SCORE_POWER: f32 = 6.6;
const FIT_EVIDENCE: f32 = 0.019;
const TIME_EVIDENCE: f32 = 2.1;
const MISS_EVIDENCE: f32 = 0.32;
/// Without an id, a track is no longer matched at this.
const LEAST_EVIDENCE: f32 = -0.14;
/// Three stray boxes may lie on a line, so a fast object needs a fourth detection for its id.
const MOST_FAST_EVIDENCE: f32 = 0.9;

// Against the pairs of a track that has no id, or that the detector has missed.
const TENTATIVE_WEIGHT: f32 = 0.78;
const MISS_WEIGHT: f32 = 0.67;

/// A detection counts for less the further it is beyond this many variances from its prediction.
const OUTLIER: f32 = 6.1;
/// How much of a wide miss in the centre's place is put down to a change of course.
const SWERVE: f32 = 0.1;

pub(super) struct Track {
    pub(super) id: Option<u64>,
    pub(super) trajectory: Trajectory,
    pub(super) misses: u32,
    pub(super) evidence: f32,
    pub(super) usual: UsualLabel,
    /// Of its first detection and its last.
    pub(super) stream_times: [Option<u64>; 2],
    /// As of its last hit.
    estimate: Estimate,
    last_error: Vec4,
    hits: u32,
    missed_since: Option<f64>,
}

impl Track {
    /// The detector last ran without the object at `absent_at`.
    pub(super) fn new(measured: &Measurement, rate: Vec4, absent_at: f64, noise: &Noise) -> Self {
        let Measurement { detection, time, update, place, value, size } = *measured;
        let estimate = Estimate {
            mean: Mean { value, rate },
            value_variance: noise.measurement(size),
            rate_variance: noise.first_rate(size),
            covariance: Vec4::ZERO,
        };
        let mut usual = UsualLabel::default();
        usual.vote(&detection.label);
        Self {
            id: None,
            trajectory: Trajectory::new(Hit {
                time,
                update,
                place,
                detection: detection.clone(),
                absent_at,
                filtered: estimate.mean,
                smoother: Smoother::default(),
            }),
            misses: 0,
            evidence: evidence(detection),
            usual,
            stream_times: [None; 2],
            estimate,
            last_error: Vec4::ZERO,
            hits: 1,
            missed_since: None,
        }
    }

    fn size(&self) -> Vec2 {
        self.estimate.mean.value.zw().exp()
    }

    fn is_plausible(&self) -> bool {
        self.id.is_some() || self.evidence > LEAST_EVIDENCE
    }

    /// A lone detection is kept for two more updates, since it may be a fast object's first.
    pub(super) fn is_worth_keeping(&self) -> bool {
        self.is_plausible() || (self.hits == 1 && self.misses < 2)
    }

    /// Its place and speed, if the latest update has shown them.
    pub(super) fn known_motion(&self) -> Option<Mean> {
        (self.hits > 1 && self.misses == 0).then_some(self.estimate.mean)
    }

    /// Its detection, if it has had only one.
    pub(super) fn lone_detection(&self) -> Option<Measurement<'_>> {
        let Hit { time, update, place, ref detection, filtered, .. } = *self.trajectory.last();
        let value = filtered.value;
        (self.hits == 1).then(|| Measurement {
            detection,
            time,
            update,
            place,
            value,
            size: self.size(),
        })
    }

    pub(super) fn predict(&self, time: f64, noise: &Noise) -> Estimate {
        let seconds = (time - self.trajectory.last().time) as f32;
        self.estimate.predict(seconds, noise.process(self.size(), self.estimate.mean.rate))
    }

    pub(super) fn expectation(&self, predicted: &Estimate, noise: &Noise) -> Expectation<'_> {
        let size = predicted.mean.value.zw().exp();
        let weight = match self.id {
            Some(_) => 0.0,
            None if self.is_plausible() => -TENTATIVE_WEIGHT,
            None => f32::NEG_INFINITY,
        };
        Expectation {
            value: predicted.mean.value,
            size,
            variance: predicted.value_variance + noise.measurement(size),
            label: &self.usual.label,
            place: self.trajectory.last().place,
            weight: weight - MISS_WEIGHT * (self.misses as f32).ln_1p(),
        }
    }

    /// `fit` is the weight of the pair.
    pub(super) fn hit(
        &mut self,
        mut predicted: Estimate,
        measured: &Measurement,
        fit: f32,
        noise: &mut Noise,
    ) {
        let Measurement { detection, time, update, place, value, .. } = *measured;
        let variance = noise.measurement(self.size());
        let error =
            (value - predicted.mean.value) / (predicted.value_variance + variance).map(f32::sqrt);
        if self.hits >= 3 && self.misses == 0 {
            noise.observe(error, self.last_error);
        }
        let seconds = (time - self.trajectory.last().time) as f32;
        let excess = (error * error / OUTLIER).max(Vec4::ONE);
        let swerve = (1.0 + SWERVE * (excess.xy() - 1.0)).extend(1.0).extend(1.0);
        predicted.value_variance *= swerve;
        predicted.rate_variance *= swerve;
        predicted.covariance *= swerve;
        // A box of the wrong size, as of an object that is half hidden, is off centre too.
        let doubt = excess.zwzw();
        let smoother = Smoother::new(&self.estimate, &predicted, seconds);
        self.estimate = predicted.update(value, variance * doubt);
        self.trajectory.add(Hit {
            time,
            update,
            place,
            detection: detection.clone(),
            absent_at: self.missed_since.take().unwrap_or(time),
            filtered: self.estimate.mean,
            smoother,
        });
        (self.hits, self.misses, self.last_error) = (self.hits.saturating_add(1), 0, error);
        self.evidence +=
            evidence(detection) + FIT_EVIDENCE * fit + TIME_EVIDENCE * seconds.min(0.5);
        self.usual.vote(&detection.label);
    }

    pub(super) fn miss(&mut self, time: f64) {
        (self.misses, self.evidence) = (self.misses + 1, self.evidence - MISS_EVIDENCE);
        self.missed_since.get_or_insert(time);
    }

    /// Takes back its one miss, and continues its lone detection with those of a fast object.
    pub(super) fn catch_up(&mut self, later: [Measurement; 2], noise: &mut Noise) {
        let (first, mean) = (self.trajectory.last_mut(), &mut self.estimate.mean);
        let speed = (later[1].value - mean.value).xy() / (later[1].time - first.time) as f32;
        mean.rate = speed.extend(0.0).extend(0.0);
        first.filtered = *mean;
        (self.evidence, self.missed_since) = (self.evidence + MISS_EVIDENCE, None);
        for measured in later {
            self.hit(self.predict(measured.time, noise), &measured, 0.0, noise);
        }
        self.evidence = self.evidence.min(MOST_FAST_EVIDENCE);
    }

    pub(super) fn halt(&mut self, noise: &Noise) {
        self.estimate.mean.rate = Vec4::ZERO;
        self.estimate.rate_variance = noise.first_rate(self.size());
        self.estimate.covariance = Vec4::ZERO;
    }
}

fn evidence(detection: &Detection) -> f32 {
    HIT_EVIDENCE + SCORE_EVIDENCE * certainty(detection).powf(SCORE_POWER)
}
