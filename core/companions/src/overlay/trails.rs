//! Where each track has lately been.

use std::collections::{BTreeMap, VecDeque};

use pyml_media::Size;
use smol_str::SmolStr;

use super::scene::Object;

/// How many frames a trail takes to fade.
const LIFE: u64 = 30;

/// Further tracks get no trail until others have faded.
const MOST_TRACKS: usize = 1024;

/// The share of the frame's shorter side that a track moves before its trail bends again.
/// A box that only trembles leaves no scribble.
const STEP: f32 = 0.01;

#[derive(Default)]
pub(super) struct Trails {
    /// By name too, since a tracker may number each class by itself.
    tracks: BTreeMap<(u64, SmolStr), Trail>,
    frame: u64,
}

/// Oldest first, with one point a frame at most. The last is where the track was last seen.
type Trail = VecDeque<Point>;

#[derive(Clone, Copy)]
struct Point {
    position: [f32; 2],
    frame: u64,
}

impl Trails {
    pub(super) fn clear(&mut self) {
        self.tracks.clear();
    }

    /// Whether there is no line to draw.
    pub(super) fn is_empty(&self) -> bool {
        self.tracks.values().all(|trail| trail.len() < 2)
    }

    /// Moves on by a frame, which has these objects.
    pub(super) fn advance(&mut self, objects: &[Object], size: Size) {
        self.frame += 1;
        let (frame, step) = (self.frame, STEP * size.width.min(size.height) as f32);
        self.tracks.retain(|_, points| {
            if points.front().is_some_and(|oldest| frame - oldest.frame >= LIFE) {
                points.pop_front();
            }
            !points.is_empty()
        });
        for Object { name, track, rect, .. } in objects {
            let Some(key) = track.map(|track| (track, SmolStr::new(name))) else { continue };
            if self.tracks.len() < MOST_TRACKS || self.tracks.contains_key(&key) {
                let position = [rect.x + rect.w / 2.0, rect.y + rect.h / 2.0];
                extend(self.tracks.entry(key).or_default(), Point { position, frame }, step);
            }
        }
    }

    /// Each track's id, and its lines with their opacity.
    pub(super) fn iter(
        &self,
    ) -> impl Iterator<Item = (u64, impl Iterator<Item = ([[f32; 2]; 2], f32)> + Clone)> {
        self.tracks.iter().map(|((track, _), points)| {
            let lines = points.iter().zip(points.iter().skip(1)).map(|(from, to)| {
                let age = (self.frame - to.frame) as f32 / LIFE as f32;
                ([from.position, to.position], 1.0 - age * age)
            });
            (*track, lines)
        })
    }
}

fn extend(points: &mut Trail, point: Point, step: f32) {
    let is_near = |first: &Point, second: &Point| {
        let [across, down] = [0, 1].map(|axis| first.position[axis] - second.position[axis]);
        across * across + down * down < step * step
    };
    let mut latest = points.iter().rev();
    match (latest.next(), latest.next()) {
        (Some(last), _) if last.frame == point.frame => return,
        (Some(last), None) if is_near(last, &point) => return,
        (Some(last), Some(before)) if is_near(before, last) => _ = points.pop_back(),
        _ => {}
    }
    points.push_back(point);
}
