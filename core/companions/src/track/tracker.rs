//! Follows the boxes of one detector on one stream: starts, updates and ends their tracks.

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Detection;
use smol_str::SmolStr;

use super::filter::{Estimate, Mean, Smoother, vector_of};
use super::matching::{Expectation, Measurement, certainty, match_up};
use super::noise::Noise;
use super::trajectory::{Hit, Trajectory};
use crate::companion::labels::UsualLabel;

// A track gets its id once its evidence reaches 1. A hit adds to that by its score, by how well it
// fits, and by the seconds since the last, since a detector repeats a mistake from frame to frame.
const HIT_EVIDENCE: f32 = 0.049;
const SCORE_EVIDENCE: f32 = 0.43;
const SCORE_POWER: f32 = 4.6;
const FIT_EVIDENCE: f32 = 0.017;
const TIME_EVIDENCE: f32 = 1.1;
const MISS_EVIDENCE: f32 = 0.15;
/// Without an id, a track ends at this.
const LEAST_EVIDENCE: f32 = -0.16;
/// Where frames are held, waiting costs no frame its id, so more is asked.
const HELD_EVIDENCE: f32 = 0.096;
/// At a stream's start every object is new, so a detection with this score gets an id at once.
const OPENING_SCORE: f32 = 0.5;

// Against the pairs of a track that has no id, or that the detector has missed.
const TENTATIVE_WEIGHT: f32 = 1.7;
const MISS_WEIGHT: f32 = 0.96;

/// A detection counts for less the further it is beyond this many variances from its prediction,
/// and the further its score is below its track's.
const OUTLIER: f32 = 15.0;
const LOW_SCORE_VARIANCE: f32 = 2.2;
/// How much of a wide miss in the centre's place is put down to a change of course.
const SWERVE: f32 = 0.078;

/// The element's properties, as they hold for one stream. Times are in seconds.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) max_delay: f64,
    pub(super) max_age: f64,
    pub(super) min_score: f32,
}

/// A track's start or end.
pub(super) struct Change {
    pub(super) id: u64,
    pub(super) label: SmolStr,
    /// Of its first detection and, at its end, of its last.
    pub(super) first: Option<u64>,
    pub(super) last: Option<u64>,
    pub(super) has_ended: bool,
}

/// Numbers the tracks of one element, and gathers their changes.
#[derive(Default)]
pub(super) struct Register {
    last_id: u64,
    pub(super) changes: Vec<Change>,
}

/// One run of the detector.
#[derive(Clone, Copy)]
pub(super) struct Update {
    /// On the stream's own clock, which never runs backwards.
    pub(super) time: f64,
    pub(super) stream_time: Option<u64>,
    /// Takes the frame's pixels to the tracker's.
    pub(super) scale: Vec2,
}

pub(super) struct Track {
    pub(super) id: Option<u64>,
    pub(super) trajectory: Trajectory,
    /// As of its last hit.
    estimate: Estimate,
    last_error: Vec4,
    hits: u32,
    misses: u32,
    missed_since: Option<f64>,
    evidence: f32,
    mean_score: f32,
    usual: UsualLabel,
    stream_times: [Option<u64>; 2],
}

impl Track {
    fn size(&self) -> Vec2 {
        self.estimate.mean.value.zw().exp()
    }

    fn change(&self, has_ended: bool) -> Option<Change> {
        let [first, last] = self.stream_times;
        Some(Change { id: self.id?, label: self.usual.label.clone(), first, last, has_ended })
    }

    fn confirm(&mut self, register: &mut Register) {
        register.last_id += 1;
        self.id = Some(register.last_id);
        register.changes.extend(self.change(false));
    }
}

#[derive(Default)]
pub(super) struct Tracker {
    pub(super) tracks: Vec<Track>,
    /// Those whose frames have yet to leave.
    pub(super) ended: Vec<Track>,
    noise: Noise,
    pub(super) updates: u64,
    /// Of the latest update. `None` at a stream's start.
    pub(super) time: Option<f64>,
}

impl Tracker {
    /// For a detector that has found its first box, and last ran without one at `time`.
    pub(super) fn after(time: Option<f64>) -> Self {
        Self { time, ..Self::default() }
    }

    pub(super) fn update<'a>(
        &mut self,
        now: Update,
        detections: impl Iterator<Item = &'a Detection>,
        settings: &Settings,
        register: &mut Register,
    ) {
        self.updates += 1;
        let measure = |detection: &'a Detection| {
            let value = vector_of(detection.rect, now.scale);
            Measurement { detection, value, size: value.zw().exp() }
        };
        let found = Vec::from_iter(detections.map(measure));
        let is_old = |track: &Track| {
            track.misses > 0 && now.time - track.trajectory.last().time > settings.max_age
        };
        self.end(is_old, register);
        let seconds = |track: &Track| (now.time - track.trajectory.last().time) as f32;
        let predict = |it: &Track| it.estimate.predict(seconds(it), self.noise.process(it.size()));
        let predicted = Vec::from_iter(self.tracks.iter().map(predict));
        let expected = self.tracks.iter().zip(&predicted).map(|(track, estimate)| {
            let size = estimate.mean.value.zw().exp();
            Expectation {
                value: estimate.mean.value,
                size,
                variance: estimate.value_variance + self.noise.measurement(size),
                label: &track.usual.label,
                weight: if track.id.is_some() { 0.0 } else { -TENTATIVE_WEIGHT }
                    - MISS_WEIGHT * (track.misses as f32).ln_1p(),
            }
        });
        let (pairs, shift) = match_up(&Vec::from_iter(expected), &found);

        let mut is_matched = vec![false; found.len()];
        let needed = 1.0 + HELD_EVIDENCE * settings.max_delay.min(1.0) as f32;
        for pair in pairs {
            is_matched[pair.detection] = true;
            let (index, place) = (pair.track, pair.detection);
            let seconds = seconds(&self.tracks[index]);
            self.hit(index, predicted[index], &found[place], place, now);
            let track = &mut self.tracks[index];
            let score = found[place].detection.score;
            track.evidence += evidence(found[place].detection)
                + FIT_EVIDENCE * pair.weight
                + TIME_EVIDENCE * seconds.min(0.5);
            if track.id.is_none() && track.evidence >= needed && score >= settings.min_score {
                track.confirm(register);
            }
        }
        for track in self.tracks.iter_mut().filter(|it| it.trajectory.last().update < self.updates)
        {
            (track.misses, track.evidence) = (track.misses + 1, track.evidence - MISS_EVIDENCE);
            track.missed_since.get_or_insert(now.time);
            track.estimate.mean.value += shift.extend(0.0).extend(0.0);
        }
        self.tracks.retain(|track| track.id.is_some() || track.evidence > LEAST_EVIDENCE);
        for (place, measured) in found.iter().enumerate() {
            if !is_matched[place] && measured.detection.score >= settings.min_score {
                self.start(measured, place, now, register);
            }
        }
        self.noise.learn();
        self.time = Some(now.time);
    }

    fn start(
        &mut self,
        measured: &Measurement,
        place: usize,
        now: Update,
        register: &mut Register,
    ) {
        let Measurement { detection, value, size } = *measured;
        let estimate = Estimate {
            mean: Mean { value, rate: Vec4::ZERO },
            value_variance: self.noise.measurement(size),
            rate_variance: self.noise.first_rate(size),
            covariance: Vec4::ZERO,
        };
        let mut track = Track {
            id: None,
            trajectory: Trajectory::new(Hit {
                time: now.time,
                update: self.updates,
                place,
                detection: detection.clone(),
                absent_at: self.time.unwrap_or(now.time),
                filtered: estimate.mean,
                smoother: Smoother::default(),
            }),
            estimate,
            last_error: Vec4::ZERO,
            hits: 1,
            misses: 0,
            missed_since: None,
            evidence: evidence(detection),
            mean_score: certainty(detection),
            usual: UsualLabel::default(),
            stream_times: [now.stream_time; 2],
        };
        track.usual.vote(&detection.label);
        if self.time.is_none() && detection.score >= OPENING_SCORE {
            track.confirm(register);
        }
        self.tracks.push(track);
    }

    fn hit(
        &mut self,
        index: usize,
        mut predicted: Estimate,
        measured: &Measurement,
        place: usize,
        now: Update,
    ) {
        let (track, detection) = (&mut self.tracks[index], measured.detection);
        let (size, score) = (track.size(), certainty(detection));
        let variance = self.noise.measurement(size);
        let miss = measured.value - predicted.mean.value;
        let error = miss / (predicted.value_variance + variance).map(f32::sqrt);
        if track.hits >= 3 && track.misses == 0 {
            self.noise.observe(error, track.last_error, predicted.mean.rate, size);
        }
        let seconds = (now.time - track.trajectory.last().time) as f32;
        let excess = (error * error / OUTLIER).max(Vec4::ONE);
        let swerve = (1.0 + SWERVE * (excess.xy() - 1.0)).extend(1.0).extend(1.0);
        predicted.value_variance *= swerve;
        predicted.rate_variance *= swerve;
        predicted.covariance *= swerve;
        // A box of the wrong size, as of an object that is half hidden, is off centre too.
        let doubt =
            excess.zwzw() * (1.0 + LOW_SCORE_VARIANCE * (track.mean_score - score).max(0.0));
        let smoother = Smoother::new(&track.estimate, &predicted, seconds);
        track.estimate = predicted.update(measured.value, variance * doubt);
        track.trajectory.add(Hit {
            time: now.time,
            update: self.updates,
            place,
            detection: detection.clone(),
            absent_at: track.missed_since.take().unwrap_or(now.time),
            filtered: track.estimate.mean,
            smoother,
        });
        (track.hits, track.misses, track.last_error) = (track.hits.saturating_add(1), 0, error);
        track.mean_score += (score - track.mean_score) / track.hits.min(10) as f32;
        track.stream_times[1] = now.stream_time;
        track.usual.vote(&detection.label);
    }

    /// Nothing moves from now on, until the next update.
    pub(super) fn halt(&mut self) {
        for track in &mut self.tracks {
            track.estimate.mean.rate = Vec4::ZERO;
            track.estimate.rate_variance = self.noise.first_rate(track.size());
            track.estimate.covariance = Vec4::ZERO;
        }
    }

    /// Ends all tracks, as at a seek.
    pub(super) fn restart(&mut self, register: &mut Register) {
        self.end(|_| true, register);
        self.time = None;
    }

    fn end(&mut self, has_ended: impl Fn(&Track) -> bool, register: &mut Register) {
        for track in self.tracks.extract_if(.., |track| has_ended(track)) {
            register.changes.extend(track.change(true));
            self.ended.extend(track.id.map(|_| track));
        }
    }
}

fn evidence(detection: &Detection) -> f32 {
    HIT_EVIDENCE + SCORE_EVIDENCE * certainty(detection).powf(SCORE_POWER)
}
