//! Puts a tracker's results on a frame that is about to leave.

use std::collections::HashMap;

use glam::Vec2;
use pyml_media::{Detection, Rect, Size};

use super::filter::rect_of;
use super::tracker::Tracker;
use super::trajectory::{Hit, Trajectory};

/// A box that is predicted to be less in the frame than this has left it.
const LEAST_VISIBLE: f32 = 0.3;
/// One is added only with this much in it, since a detector finds little of what is half outside.
const LEAST_VISIBLE_TO_ADD: f32 = 0.7;

/// What a tracker knew of a frame when that came.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) time: f64,
    /// A box is not moved on past this time, unless its later place is known.
    pub(super) predicts_until: f64,
    /// The number of the latest update, whose detections the frame has or carries.
    pub(super) update: u64,
    pub(super) is_skipped: bool,
    /// Whether nothing has been moving, so that no new object can be there.
    pub(super) is_still: bool,
    pub(super) scale: Vec2,
    pub(super) size: Size,
}

impl Tracker {
    /// Gives the boxes at the places `own` their tracks, and adds those that are missing. Frames
    /// come here in order. No box is filled in for a miss of more than `longest_miss` seconds.
    pub(super) fn annotate(
        &mut self,
        moment: Moment,
        boxes: &mut Vec<Detection>,
        own: &[usize],
        longest_miss: f64,
    ) {
        let Moment { time, update, is_skipped, scale, size, .. } = moment;
        let shown = if moment.is_still { moment.predicts_until } else { time };
        self.ended.retain(|track| track.trajectory.last().update >= update);
        let given = Vec::from_iter(own.iter().map(|index| boxes[*index].rect));
        let mut places = Places { given: &given, by_rect: None, is_taken: vec![false; own.len()] };
        own.iter().for_each(|index| boxes[*index].track_id = None);
        for track in self.tracks.iter_mut().chain(&mut self.ended) {
            track.trajectory.advance(time, update);
            let (Some(id), trajectory) = (track.id, &track.trajectory) else { continue };
            let hit = trajectory.of_update(update);
            let Some(model) = hit.or_else(|| nearest(trajectory, moment, longest_miss)) else {
                continue;
            };
            let rect = rect_of(trajectory.at(shown, moment.predicts_until), scale);
            let least = if hit.is_some() { LEAST_VISIBLE } else { LEAST_VISIBLE_TO_ADD };
            let is_visible = |inside: Rect| inside.w * inside.h >= least * rect.w * rect.h;
            let has_area = model.detection.rect.w.min(model.detection.rect.h) > 0.0;
            if (is_skipped && has_area || hit.is_none())
                && !rect.clipped(size).is_some_and(is_visible)
            {
                continue;
            }
            match hit.and_then(|hit| places.take(hit)).map(|place| &mut boxes[own[place]]) {
                Some(found) => {
                    found.track_id = Some(id);
                    if is_skipped {
                        *found = moved(found, rect, size).unwrap_or_else(|| found.clone());
                    } else if found.mask.is_none() && has_area {
                        // Its keypoints were found on this very frame, and a mask would move with the box.
                        found.rect = rect.clipped(size).unwrap_or(found.rect);
                    }
                }
                None => boxes.extend(moved(&model.detection, rect, size).map(|filled| Detection {
                    track_id: Some(id),
                    meta_rect: None,
                    ..filled
                })),
            }
        }
    }
}

/// The hit that a frame's box is filled in from, for a track that its update did not have.
fn nearest(trajectory: &Trajectory, moment: Moment, longest_miss: f64) -> Option<&Hit> {
    match trajectory.around(moment.time) {
        // A result that came late.
        [Some(last), _] if last.update > moment.update => Some(last),
        [Some(last), Some(next)] if next.time - next.absent_at <= longest_miss + 1e-6 => {
            Some(if moment.time - last.time <= next.time - moment.time { last } else { next })
        }
        [None, Some(first)] if moment.is_skipped && !moment.is_still => {
            (moment.time > first.absent_at).then_some(first)
        }
        _ => None,
    }
}

/// A box in a new place, with its keypoints and its mask.
fn moved(found: &Detection, to: Rect, frame: Size) -> Option<Detection> {
    let mut found = found.clone();
    found.move_to(to);
    found.clipped(frame)
}

/// Finds a hit's detection, or the copy of it that a skipped frame carries.
struct Places<'a> {
    given: &'a [Rect],
    /// Made only if an element has added or removed boxes since the detector.
    by_rect: Option<HashMap<[u32; 4], usize>>,
    is_taken: Vec<bool>,
}

impl Places<'_> {
    fn take(&mut self, hit: &Hit) -> Option<usize> {
        let rect = hit.detection.rect;
        let place = match self.given.get(hit.place) {
            Some(given) if *given == rect => hit.place,
            usual => {
                let all = || self.given.iter().map(|rect| rect.bits()).zip(0..).collect();
                let same = self.by_rect.get_or_insert_with(all).get(&rect.bits()).copied();
                same.or(usual.map(|_| hit.place))?
            }
        };
        (!std::mem::replace(&mut self.is_taken[place], true)).then_some(place)
    }
}
