//! Follows one stream's tracks across lines, and into and out of polygons.
//!
//! A box jitters. So a track has crossed a line, or left a polygon, only once it is clear of it.

use std::collections::BTreeMap;

use glam::Vec2;
use pyml_media::{Detection, split_track};
use smol_str::SmolStr;

use super::geometry::{Line, Polygon};
use super::parse::{Outline, Zone};
use crate::companion::labels::UsualLabel;

/// How far is clear, across and down, in widths and heights of the box. And at least, in pixels.
const MARGIN: Vec2 = Vec2::new(0.25, 0.12);
const LEAST_MARGIN: f32 = 2.0;
/// A box that the frame cuts off is placed so many pixels inside it, where a zone can reach.
const INSET: f32 = 1.5;
/// After so many nanoseconds with no box, a track has left its polygons, and is then forgotten.
const GONE_AFTER: u64 = 3_000_000_000;
const FORGOTTEN_AFTER: u64 = 30_000_000_000;

/// A frame's time in nanoseconds, on its stream's own clock and as a player shows it.
#[derive(Clone, Copy, Default)]
pub(super) struct Time {
    pub(super) clock: u64,
    pub(super) stream_time: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Passage {
    In,
    Out,
    Entry,
    /// With the nanoseconds since the entry.
    Exit(u64),
}

pub(super) struct Event {
    pub(super) zone: usize,
    pub(super) passage: Passage,
    pub(super) track: u64,
    pub(super) label: SmolStr,
    pub(super) stream_time: Option<u64>,
}

/// A track's id and, for a tracker that numbers each class by itself in the label, that label.
type Key = (u64, Option<SmolStr>);

#[derive(Default)]
struct Track {
    usual: UsualLabel,
    seen: Time,
    /// The time since then, in nanoseconds, in which the detector has not run.
    excused: u64,
    place: Vec2,
    /// By zone.
    sides: BTreeMap<usize, Side>,
    stays: BTreeMap<usize, Stay>,
}

struct Side {
    /// Where it was last clear of the line, and where it is.
    was_in: bool,
    is_in: bool,
    /// When it came to that side, if it did so between the line's ends.
    crossed: Option<Time>,
}

struct Stay {
    since: u64,
    /// When it stepped outside, if it is there and not yet clear.
    left: Option<Time>,
}

/// A box, in the pixels of the zones.
#[derive(Clone, Copy)]
pub(super) struct Footing {
    place: Vec2,
    size: Vec2,
    frame: Vec2,
}

impl Footing {
    /// `scale` takes the box's pixels to those of `frame`.
    pub(super) fn of(found: &Detection, scale: Vec2, frame: Vec2) -> Self {
        let size = Vec2::new(found.rect.w, found.rect.h) * scale;
        let place = Vec2::new(found.rect.x, found.rect.y) * scale + size * Vec2::new(0.5, 1.0);
        Self { place: place.min(frame - INSET).max(Vec2::splat(INSET)), size, frame }
    }

    /// Whether it is clear of something from which it has come this `way`. Where the frame ends
    /// sooner, half of the room is enough.
    fn is_clear(self, way: Vec2) -> bool {
        let direction = way.normalize_or_zero();
        let margin = (direction.abs().dot(self.size * MARGIN)).max(LEAST_MARGIN);
        let ahead = Vec2::select(direction.cmpgt(Vec2::ZERO), self.frame - self.place, self.place);
        way.length() > margin.min((ahead / direction.abs()).min_element())
    }
}

#[derive(Default)]
pub(super) struct Counter {
    tracks: BTreeMap<Key, Track>,
    pub(super) events: Vec<Event>,
}

pub(super) fn track_of(found: &Detection) -> Option<Key> {
    match split_track(&found.label) {
        Some((_, id)) if found.track_id.is_none_or(|own| own == id) => {
            Some((id, Some(found.label.clone())))
        }
        _ => Some((found.track_id?, None)),
    }
}

impl Zone {
    fn takes(&self, label: &str) -> bool {
        self.classes.is_empty() || self.classes.iter().any(|class| class.matches(label))
    }
}

impl Counter {
    /// Returns the polygons that a box is in, and the lines that it has just crossed.
    pub(super) fn step(
        &mut self,
        zones: &[Zone],
        found: &Detection,
        footing: Footing,
        now: Time,
    ) -> Vec<usize> {
        let Some(key) = track_of(found) else {
            let is_in = |zone: &Zone| {
                matches!(&zone.outline, Outline::Polygon(it) if it.contains(footing.place))
                    && zone.takes(&found.label)
            };
            return (0..zones.len()).filter(|index| is_in(&zones[*index])).collect();
        };
        let (id, track) = (key.0, self.tracks.entry(key).or_default());
        track.usual.vote(&found.label);
        let mut touched = Vec::new();
        for (index, zone) in zones.iter().enumerate() {
            let passage = match &zone.outline {
                Outline::Line(line) => {
                    let crossing = track.cross(index, *line, footing, now);
                    let crossing = crossing.filter(|_| zone.takes(&track.usual.label));
                    touched.extend(crossing.map(|_| index));
                    crossing
                }
                Outline::Polygon(polygon) => {
                    let passage = track.visit(index, zone, polygon, footing, now);
                    touched.extend(track.stays.contains_key(&index).then_some(index));
                    passage
                }
            };
            self.events
                .extend(passage.map(|(passage, time)| track.event(id, index, passage, time)));
        }
        (track.place, track.seen, track.excused) = (footing.place, now, 0);
        touched
    }

    /// So many nanoseconds have passed in which no track could have had a box.
    pub(super) fn postpone(&mut self, time: u64) {
        self.tracks.values_mut().for_each(|track| track.excused += time);
    }

    /// Deals with the tracks that have had no box for long. With no time, all are over.
    pub(super) fn expire(&mut self, now: Option<u64>) {
        self.tracks.retain(|(id, _), track| {
            let absence = now.map_or(u64::MAX, |now| now - track.seen.clock - track.excused);
            if absence > GONE_AFTER {
                for (zone, Stay { since, left }) in std::mem::take(&mut track.stays) {
                    let time = left.unwrap_or(track.seen);
                    self.events.push(track.event(
                        *id,
                        zone,
                        Passage::Exit(time.clock - since),
                        time,
                    ));
                }
            }
            absence <= FORGOTTEN_AFTER
        });
    }
}

impl Track {
    fn event(&self, track: u64, zone: usize, passage: Passage, time: Time) -> Event {
        Event {
            zone,
            passage,
            track,
            label: self.usual.label.clone(),
            stream_time: time.stream_time,
        }
    }

    fn cross(
        &mut self,
        zone: usize,
        line: Line,
        footing: Footing,
        now: Time,
    ) -> Option<(Passage, Time)> {
        let offset = line.offset(footing.place);
        let is_in = offset > 0.0;
        let side = self.sides.entry(zone).or_insert(Side { was_in: is_in, is_in, crossed: None });
        if std::mem::replace(&mut side.is_in, is_in) != is_in {
            side.crossed =
                line.is_crossed_by(Line { from: self.place, to: footing.place }).then_some(now);
        }
        if is_in == side.was_in || !footing.is_clear(line.normal() * offset) {
            return None;
        }
        side.was_in = is_in;
        Some((if is_in { Passage::In } else { Passage::Out }, side.crossed?))
    }

    fn visit(
        &mut self,
        index: usize,
        zone: &Zone,
        polygon: &Polygon,
        footing: Footing,
        now: Time,
    ) -> Option<(Passage, Time)> {
        let (is_inside, label) = (polygon.contains(footing.place), &self.usual.label);
        let Some(stay) = self.stays.get_mut(&index) else {
            let enters = is_inside && zone.takes(label);
            self.stays.extend(enters.then_some((index, Stay { since: now.clock, left: None })));
            return enters.then_some((Passage::Entry, now));
        };
        let is_taken = zone.takes(label);
        stay.left = (!is_inside || !is_taken).then(|| stay.left.unwrap_or(now));
        let left =
            stay.left.filter(|_| !is_taken || footing.is_clear(polygon.way_to(footing.place)))?;
        let since = self.stays.remove(&index)?.since;
        Some((Passage::Exit(left.clock - since), left))
    }
}
