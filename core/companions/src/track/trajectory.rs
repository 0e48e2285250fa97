//! One track's recent detections, and where they put it at any time between or around them.

use std::collections::VecDeque;

use glam::Vec4;
use pyml_media::Detection;

use super::filter::{Mean, Smoother};

/// A box is not moved on for longer than this many seconds from a detection.
const LONGEST_PREDICTION: f32 = 2.0;

/// A detection that was matched.
pub(super) struct Hit {
    pub(super) time: f64,
    /// The number of its update, and its place among that update's detections.
    pub(super) update: u64,
    pub(super) place: usize,
    pub(super) detection: Detection,
    /// The detector's last run without the object, for a first hit. For any other, its first
    /// such run since the hit before, or else `time`.
    pub(super) absent_at: f64,
    pub(super) filtered: Mean,
    /// Leads back to the hit before.
    pub(super) smoother: Smoother,
}

/// Oldest first, and never empty.
pub(super) struct Trajectory(VecDeque<Hit>);

impl Trajectory {
    pub(super) fn new(first: Hit) -> Self {
        Self([first].into())
    }

    pub(super) fn add(&mut self, hit: Hit) {
        self.0.push_back(hit);
    }

    pub(super) fn last(&self) -> &Hit {
        self.0.back().expect("it is never empty")
    }

    pub(super) fn last_mut(&mut self) -> &mut Hit {
        self.0.back_mut().expect("it is never empty")
    }

    /// Forgets the hits that no frame from this time and update on needs.
    pub(super) fn advance(&mut self, time: f64, update: u64) {
        while self.0.get(1).is_some_and(|next| next.time <= time) && self.0[0].update < update {
            self.0.pop_front();
        }
    }

    pub(super) fn of_update(&self, update: u64) -> Option<&Hit> {
        self.0.iter().find(|hit| hit.update >= update).filter(|hit| hit.update == update)
    }

    /// The last hit up to `time`, and the first after it.
    pub(super) fn around(&self, time: f64) -> [Option<&Hit>; 2] {
        let next = self.0.partition_point(|hit| hit.time <= time);
        [next.checked_sub(1).map(|last| &self.0[last]), self.0.get(next)]
    }

    /// The box at `time`, by all the hits so far.
    pub(super) fn at(&self, time: f64, predicts_until: f64) -> Vec4 {
        let (mut later, mut mean) = (self.last(), self.last().filtered);
        for earlier in self.0.iter().rev().skip(1) {
            if later.time <= time {
                break;
            }
            let smoothed = later.smoother.apply(earlier.filtered, mean);
            if earlier.time <= time {
                let share = (time - earlier.time) / (later.time - earlier.time);
                return between(smoothed, mean, (later.time - earlier.time) as f32, share as f32);
            }
            (later, mean) = (earlier, smoothed);
        }
        let time = time.min(predicts_until.max(later.time));
        mean.after(((time - later.time) as f32).clamp(-LONGEST_PREDICTION, LONGEST_PREDICTION))
            .value
    }
}

/// The cubic curve that has both means' values and rates.
fn between(first: Mean, second: Mean, seconds: f32, share: f32) -> Vec4 {
    let (step, seconds) = (second.value - first.value, seconds.min(LONGEST_PREDICTION));
    let bend = (first.rate * seconds - step).lerp(step - second.rate * seconds, share);
    first.value + share * (step + (1.0 - share) * bend)
}
