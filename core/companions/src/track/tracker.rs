//! Follows the boxes of one detector on one stream: starts, updates and ends their tracks.

use glam::{Vec2, Vec4, Vec4Swizzles};
use pyml_media::Detection;
use smol_str::SmolStr;

use super::fast_objects::fast_objects;
use super::filter::{Mean, vector_of};
use super::matching::{Measurement, find, index_of, match_up};
use super::noise::Noise;
use super::track_state::Track;

/// Where frames are held, waiting costs no frame its id, so more evidence is asked.
const HELD_EVIDENCE: f32 = 0.26;
/// At a stream's start every object is new, so a detection with this score gets an id at once.
const OPENING_SCORE: f32 = 0.5;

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

impl Register {
    fn confirm(&mut self, track: &mut Track) {
        self.last_id += 1;
        track.id = Some(self.last_id);
        self.note(track, false);
    }

    fn note(&mut self, track: &Track, has_ended: bool) {
        let [first, last] = track.stream_times;
        let change = |id| Change { id, label: track.usual.label.clone(), first, last, has_ended };
        self.changes.extend(track.id.map(change));
    }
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
        let measure = |(place, detection): (usize, &'a Detection)| {
            let (value, update) = (vector_of(detection.rect, now.scale), self.updates);
            Measurement { detection, time: now.time, update, place, value, size: value.zw().exp() }
        };
        let found = Vec::from_iter(detections.enumerate().map(measure));
        let is_old = |track: &Track| {
            track.misses > 0 && now.time - track.trajectory.last().time > settings.max_age
        };
        self.end(is_old, register);
        let predicted =
            Vec::from_iter(self.tracks.iter().map(|track| track.predict(now.time, &self.noise)));
        let expected = self.tracks.iter().zip(&predicted);
        let expected = expected.map(|(track, predicted)| track.expectation(predicted, &self.noise));
        let mut is_matched = vec![false; found.len()];
        for pair in match_up(&Vec::from_iter(expected), &found) {
            is_matched[pair.detection] = true;
            let (predicted, measured) = (predicted[pair.track], &found[pair.detection]);
            self.tracks[pair.track].hit(predicted, measured, pair.weight, &mut self.noise);
        }
        let mut new = found;
        new.retain(|it| !is_matched[it.place] && it.detection.score >= settings.min_score);
        self.join_fast_objects(&mut new);

        let needed = 1.0 + HELD_EVIDENCE * settings.max_delay.min(1.0) as f32;
        for track in &mut self.tracks {
            let last = track.trajectory.last();
            if last.update < self.updates {
                track.miss(now.time);
                continue;
            }
            let is_certain = track.evidence >= needed && last.detection.score >= settings.min_score;
            track.stream_times[1] = now.stream_time;
            if track.id.is_none() && is_certain {
                register.confirm(track);
            }
        }
        self.tracks.retain(Track::is_worth_keeping);
        for (measured, flow) in new.iter().zip(self.flows(&new)) {
            let mut track = Track::new(measured, flow, self.time.unwrap_or(now.time), &self.noise);
            track.stream_times = [now.stream_time; 2];
            if self.time.is_none() && measured.detection.score >= OPENING_SCORE {
                register.confirm(&mut track);
            }
            self.tracks.push(track);
        }
        self.noise.learn();
        self.time = Some(now.time);
    }

    /// Makes one track of each fast object's three detections, and takes its last out of `new`.
    fn join_fast_objects(&mut self, new: &mut Vec<Measurement>) {
        if new.is_empty() {
            return;
        }
        let [(firsts, earliest), (seconds, later)] = [2, 1].map(|age| -> (Vec<_>, Vec<_>) {
            let tracks = self.tracks.iter().enumerate();
            let lone = tracks.filter_map(|(index, track)| Some((index, track.lone_detection()?)));
            lone.filter(|(_, measured)| measured.update + age == self.updates).unzip()
        });
        let objects = fast_objects([&earliest, &later, new]);
        if objects.is_empty() {
            return;
        }
        let (mut is_joined, mut is_merged) =
            (vec![false; new.len()], vec![false; self.tracks.len()]);
        for [one, two, three] in objects {
            let [track, other] = (self.tracks.get_disjoint_mut([firsts[one], seconds[two]]))
                .expect("they began in different updates");
            let second = other.lone_detection().expect("it was chosen for that");
            track.catch_up([second, new[three]], &mut self.noise);
            (is_merged[seconds[two]], is_joined[three]) = (true, true);
        }
        let (mut is_joined, mut is_merged) = (is_joined.into_iter(), is_merged.into_iter());
        new.retain(|_| is_joined.next() == Some(false));
        self.tracks.retain(|_| is_merged.next() == Some(false));
    }

    /// For each new object, the speed that those around it suggest, since a crowd moves together.
    fn flows(&self, new: &[Measurement]) -> Vec<Vec4> {
        if new.is_empty() {
            return Vec::new();
        }
        let known = Vec::from_iter(self.tracks.iter().filter_map(Track::known_motion));
        let index = index_of(known.iter().map(|mean| mean.value.xy()));
        let (mut near, mut stack) = (Vec::new(), Vec::new());
        let flow = |measured: &Measurement| {
            let (centre, reach) = (measured.value.xy(), FLOW_REACH * measured.size.max_element());
            let _ = find(&index, centre, Vec2::splat(reach), &mut near, &mut stack);
            let (mut sum, mut weights) = (Vec4::ZERO, STANDSTILL_WEIGHT);
            for Mean { value, rate } in near.iter().map(|index| known[*index]) {
                let weight = (1.0 - value.xy().distance(centre) / reach).max(0.0);
                (sum, weights) = (sum + weight * rate, weights + weight);
            }
            sum / weights
        };
        new.iter().map(flow).collect()
    }

    /// Nothing moves from now on, until the next update.
    pub(super) fn halt(&mut self) {
        self.tracks.iter_mut().for_each(|track| track.halt(&self.noise));
    }

    /// Ends all tracks, as at a seek.
    pub(super) fn restart(&mut self, register: &mut Register) {
        self.end(|_| true, register);
        // No frame from now on carries the last update's boxes.
        (self.time, self.updates) = (None, self.updates + 1);
    }

    fn end(&mut self, has_ended: impl Fn(&Track) -> bool, register: &mut Register) {
        for track in self.tracks.extract_if(.., |track| has_ended(track)) {
            register.note(&track, true);
            self.ended.extend(track.id.map(|_| track));
        }
    }
}
