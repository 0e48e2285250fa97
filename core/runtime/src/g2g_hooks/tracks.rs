//! A `g2g_*` tracker reports a track as a second box, labelled `LABEL_id_N`, with a
//! score of 1. This gives that box its track, and the score of what it follows.

use std::collections::HashMap;

use pyml_media::{Detection, Rect, split_track};
use smol_str::SmolStr;

/// For how many frames a track's score is remembered, at least.
const MEMORY: u64 = 1024;

#[derive(Default)]
pub(super) struct Tracks {
    /// Each track's latest score, and the frame in which the track was last seen.
    scores: HashMap<SmolStr, (f32, u64)>,
    /// How many frames have had a track.
    frames: u64,
}

impl Tracks {
    /// Completes the boxes that a class `added` to a frame that had `upstream`.
    ///
    /// A track that overlaps nothing is coasting, and keeps its latest score. One
    /// that never did is the class's own detection, whose score stands.
    pub(super) fn complete(&mut self, upstream: &[Detection], added: &mut [Detection]) {
        let mut by_label = None;
        for found in added {
            let Some((label, id)) = split_track(&found.label) else { continue };
            found.track_id.get_or_insert(id);
            let boxes = by_label.get_or_insert_with(|| SortedBoxes::by_label(upstream)).get(label);
            let followed = boxes.and_then(|boxes| boxes.score_under(found.rect));
            if let Some(score) = followed.or_else(|| Some(self.scores.get(&found.label)?.0)) {
                found.score = score;
                self.scores.insert(found.label.clone(), (score, self.frames));
            }
        }
        let has_tracks = by_label.is_some();
        self.frames += u64::from(has_tracks);
        if has_tracks && self.frames.is_multiple_of(MEMORY) {
            self.scores.retain(|_, (_, seen)| self.frames - *seen <= MEMORY);
        }
    }
}

/// The boxes of one label, sorted so that a search need not visit them all.
#[derive(Default)]
struct SortedBoxes {
    /// Those that start in each column of pixels, from left to right, and each from top to bottom.
    columns: Vec<(f32, Vec<(Rect, f32)>)>,
    longest_side: f32,
}

impl SortedBoxes {
    fn by_label(detections: &[Detection]) -> HashMap<&str, Self> {
        let mut sorted: Vec<_> = detections.iter().collect();
        let corner = |found: &Detection| (found.rect.x.floor(), found.rect.y);
        sorted.sort_by(|one, other| {
            let (one, other) = (corner(one), corner(other));
            one.0.total_cmp(&other.0).then(one.1.total_cmp(&other.1))
        });
        let mut all = HashMap::<_, Self>::new();
        for found @ Detection { label, rect, score, .. } in sorted {
            let (boxes, (x, _)) = (all.entry(&**label).or_default(), corner(found));
            boxes.longest_side = boxes.longest_side.max(rect.w).max(rect.h).max(1.0);
            match boxes.columns.last_mut() {
                Some((last, column)) if *last == x => column.push((*rect, *score)),
                _ => boxes.columns.push((x, vec![(*rect, *score)])),
            }
        }
        all
    }

    /// The score of the box that overlaps `rect` most, if any does.
    fn score_under(&self, rect: Rect) -> Option<f32> {
        let (mut best, mut score) = (0.0, None);
        // The further from the corner of `rect` a box starts, the less it can overlap.
        let can_win = |distance: f32, side: f32, best: f32| {
            let side = side.max(1.0);
            distance < self.longest_side.max(side) && side / (side + distance) > best
        };
        for (distance, (_, column)) in nearest_first(&self.columns, rect.x, |column| column.0) {
            if !can_win((distance - 1.0).max(0.0), rect.w, best) {
                break;
            }
            for (distance, (other, its_score)) in nearest_first(column, rect.y, |it| it.0.y) {
                if !can_win(distance, rect.h, best) {
                    break;
                }
                let overlap = rect.overlap(*other);
                if overlap > best {
                    (best, score) = (overlap, Some(*its_score));
                }
            }
        }
        score
    }
}

/// Items that are sorted by their `place`, each with its distance from `start`.
fn nearest_first<T>(
    sorted: &[T],
    start: f32,
    place: fn(&T) -> f32,
) -> impl Iterator<Item = (f32, &T)> {
    let (mut before, mut after) = sorted.split_at(sorted.partition_point(|it| place(it) < start));
    std::iter::from_fn(move || {
        let distance =
            |item: Option<&T>| item.map_or(f32::INFINITY, |it| (place(it) - start).abs());
        let (back, on) = (distance(before.last()), distance(after.first()));
        let item = if back < on { before.split_off_last() } else { after.split_off_first() };
        Some((back.min(on), item?))
    })
}
