//! Follows the boxes of one detector on one stream: starts, updates and ends their tracks.

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Detection;
use smol_str::SmolStr;

use super::filter::{Estimate, Mean, Smoother, vector_of};
use super::matching::{Expectation, Measurement, certainty, find, index_of, match_up};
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
/// Without an id, a track ends at this.
const LEAST_EVIDENCE: f32 = -0.14;
/// Where frames are held, waiting costs no frame its id, so more is asked.
const HELD_EVIDENCE: f32 = 0.26;
/// At a stream's start every object is new, so a detection with this score gets an id at once.
const OPENING_SCORE: f32 = 0.5;

// Against the pairs of a track that has no id, or that the detector has missed.
const TENTATIVE_WEIGHT: f32 = 0.78;
const MISS_WEIGHT: f32 = 0.67;

/// A detection counts for less the further it is beyond this many variances from its prediction.
const OUTLIER: f32 = 6.1;
/// How much of a wide miss in the centre's place is put down to a change of course.
const SWERVE: f32 = 0.1;

/// A new track takes its speed from those within so many of its sizes, and this much from none.
const FLOW_REACH: f32 = 5.2;
const STANDSTILL_WEIGHT: f32 = 0.92;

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
        let predict = |it: &Track| {
            it.estimate.predict(seconds(it), self.noise.process(it.size(), it.estimate.mean.rate))
        };
        let predicted = Vec::from_iter(self.tracks.iter().map(predict));
        let expected = self.tracks.iter().zip(&predicted).map(|(track, estimate)| {
            let size = estimate.mean.value.zw().exp();
            Expectation {
                value: estimate.mean.value,
                size,
                variance: estimate.value_variance + self.noise.measurement(size),
                label: &track.usual.label,
                place: track.trajectory.last().place,
                weight: if track.id.is_some() { 0.0 } else { -TENTATIVE_WEIGHT }
                    - MISS_WEIGHT * (track.misses as f32).ln_1p(),
            }
        });
        let pairs = match_up(&Vec::from_iter(expected), &found);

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
        }
        self.tracks.retain(|track| track.id.is_some() || track.evidence > LEAST_EVIDENCE);
        let is_new = |place: &usize| {
            !is_matched[*place] && found[*place].detection.score >= settings.min_score
        };
        let new = Vec::from_iter((0..found.len()).filter(is_new));
        let flows = self.flows(new.iter().map(|place| &found[*place]));
        for (place, flow) in new.into_iter().zip(flows) {
            self.start(&found[place], flow, place, now, register);
        }
        self.noise.learn();
        self.time = Some(now.time);
    }

    /// For each new object, the speed that those around it suggest, since a crowd moves together.
    fn flows<'a>(&self, new: impl ExactSizeIterator<Item = &'a Measurement<'a>>) -> Vec<Vec4> {
        if new.len() == 0 {
            return Vec::new();
        }
        let known = Vec::from_iter(self.tracks.iter().filter(|it| it.hits > 1 && it.misses == 0));
        let index = index_of(known.iter().map(|track| track.estimate.mean.value.xy()));
        let (mut near, mut stack) = (Vec::new(), Vec::new());
        let flow = |measured: &Measurement| {
            let (centre, reach) = (measured.value.xy(), FLOW_REACH * measured.size.max_element());
            let _ = find(&index, centre, Vec2::splat(reach), &mut near, &mut stack);
            let (mut sum, mut weights) = (Vec4::ZERO, STANDSTILL_WEIGHT);
            for Mean { value, rate } in near.iter().map(|index| known[*index].estimate.mean) {
                let weight = (1.0 - value.xy().distance(centre) / reach).max(0.0);
                (sum, weights) = (sum + weight * rate, weights + weight);
            }
            sum / weights
        };
        new.map(flow).collect()
    }

    fn start(
        &mut self,
        measured: &Measurement,
        flow: Vec4,
        place: usize,
        now: Update,
        register: &mut Register,
    ) {
        let Measurement { detection, value, size } = *measured;
        let estimate = Estimate {
            mean: Mean { value, rate: flow },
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
        let size = track.size();
        let variance = self.noise.measurement(size);
        let miss = measured.value - predicted.mean.value;
        let error = miss / (predicted.value_variance + variance).map(f32::sqrt);
        if track.hits >= 3 && track.misses == 0 {
            self.noise.observe(error, track.last_error);
        }
        let seconds = (now.time - track.trajectory.last().time) as f32;
        let excess = (error * error / OUTLIER).max(Vec4::ONE);
        let swerve = (1.0 + SWERVE * (excess.xy() - 1.0)).extend(1.0).extend(1.0);
        predicted.value_variance *= swerve;
        predicted.rate_variance *= swerve;
        predicted.covariance *= swerve;
        // A box of the wrong size, as of an object that is half hidden, is off centre too.
        let doubt = excess.zwzw();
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
        // No frame from now on carries the last update's boxes.
        (self.time, self.updates) = (None, self.updates + 1);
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
