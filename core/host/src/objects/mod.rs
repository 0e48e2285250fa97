//! `process_objects`: which boxes a class is given, and what a track's other boxes carry.
//!
//! The driver finds each box's [`track`] as frames arrive. A frame's [`visit`] is decided when a worker
//! takes it, so that one which is dropped or skipped uses up no track's turn. Instances keep nothing.

mod track;
mod visit;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use pyml_media::{Analytics, Detection, Format, Rect, Result, Segment, StreamClock, Timing};
use smol_str::SmolStr;

use self::track::Track;
pub(crate) use self::visit::Visit;
use self::visit::{Candidate, Tracked};
use crate::settings::objects::ObjectFilter;

/// Nanoseconds for which a track may be missing. It exceeds the default `max-age` of `pyml_track`.
const LONGEST_ABSENCE: u64 = 3_000_000_000;

/// Of the tracks with one id. Further boxes count as having no track.
const MOST_LABELS: usize = 128;

/// The tracks of each stream.
#[derive(Default)]
pub(crate) struct Objects(BTreeMap<usize, Stream>);

#[derive(Default)]
struct Stream {
    clock: StreamClock,
    frames: u64,
    /// Stands still while `only-on` keeps the detector from looking.
    time: u64,
    /// By id. Two trackers may give one id to boxes of different labels.
    tracks: HashMap<u64, Vec<Sighting>>,
}

struct Sighting {
    track: Arc<Track>,
    label: SmolStr,
    rect: Rect,
    time: u64,
}

/// What is known of a frame as it arrives.
pub(crate) struct Arrival<'a> {
    pub(crate) stream: usize,
    pub(crate) timing: Timing,
    pub(crate) segment: Segment,
    pub(crate) format: &'a Format,
    pub(crate) analytics: Option<&'a Analytics>,
}

impl Objects {
    /// Forgets one stream's tracks, or else all.
    pub(crate) fn forget(&mut self, stream: Option<usize>) {
        self.0.retain(|other, _| stream.is_some_and(|stream| stream != *other));
    }

    /// Fails if the frame's boxes were lost.
    pub(crate) fn admit(&mut self, frame: Arrival, filter: &ObjectFilter) -> Result<Arc<Visit>> {
        let boxes = frame.analytics.map_or(Ok(&[][..]), Analytics::boxes)?;
        let stream = self.0.entry(frame.stream).or_default();
        let tick = stream.clock.tick(frame.timing, frame.segment, frame.format);
        if tick.restarts {
            stream.tracks.clear();
        }
        stream.frames += 1;
        if frame.analytics.and_then(Analytics::skip).is_none_or(|skip| skip.age.is_some()) {
            stream.time = stream.time.saturating_add(tick.step);
        }
        let size = frame.format.geometry().map(|geometry| geometry.size).unwrap_or_default();
        let tracks = stream.follow(boxes, if tick.follows_hole { 0 } else { tick.step });
        let mut counts = HashMap::<u64, usize>::new();
        boxes
            .iter()
            .filter_map(|found| found.track_id)
            .for_each(|id| *counts.entry(id).or_default() += 1);
        let candidate = |(index, (found, track)): (usize, (&Detection, Option<Arc<Track>>))| {
            let tracked = track.zip(found.track_id).map(|(track, id)| Tracked {
                track,
                id,
                label: found.label.clone(),
                shares_id: counts[&id] > 1,
                area: found.rect.w * found.rect.h / (size.width as f32 * size.height as f32),
                given: found.attributes.clone(),
            });
            Candidate { index, is_wanted: filter.takes(found, size), tracked }
        };
        let candidates = boxes.iter().zip(tracks).enumerate().map(candidate).collect();
        Ok(Arc::new(Visit::new(stream.frames, filter.interval, candidates)))
    }
}

impl Stream {
    /// Each box's track. Boxes that share both an id and a label have none, so no answer is mixed up.
    /// The usual `step` from the last frame is no absence, however long it is.
    fn follow(&mut self, boxes: &[Detection], step: u64) -> Vec<Option<Arc<Track>>> {
        let (mut present, mut repeated) = (HashSet::new(), HashSet::new());
        for key in boxes.iter().filter_map(|found| Some((found.track_id?, found.label.as_str()))) {
            if !present.insert(key) {
                repeated.insert(key);
            }
        }
        let time = self.time;
        self.tracks.retain(|_, known| {
            known.retain(|last| (time - last.time).saturating_sub(step) <= LONGEST_ABSENCE);
            !known.is_empty()
        });
        let track = |found: &Detection| {
            let id =
                found.track_id.filter(|id| !repeated.contains(&(*id, found.label.as_str())))?;
            let known = self.tracks.entry(id).or_default();
            // A detector may call a car a truck for a while.
            let is_renamed = |last: &Sighting| {
                !present.contains(&(id, last.label.as_str())) && last.rect.overlap(found.rect) > 0.0
            };
            let place = known.iter().position(|last| last.label == found.label);
            let place = place.or_else(|| known.iter().position(is_renamed));
            if place.is_none() && known.len() == MOST_LABELS {
                return None;
            }
            let track = place.map(|place| known.swap_remove(place).track).unwrap_or_default();
            let (label, rect) = (found.label.clone(), found.rect);
            known.push(Sighting { track: Arc::clone(&track), label, rect, time });
            Some(track)
        };
        boxes.iter().map(track).collect()
    }
}
