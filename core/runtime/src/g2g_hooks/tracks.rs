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

/// The boxes of one label, from left to right, so that a search need not visit them all.
#[derive(Default)]
struct SortedBoxes {
    scored: Vec<(Rect, f32)>,
    widest: f32,
}

impl SortedBoxes {
    fn by_label(detections: &[Detection]) -> HashMap<&str, Self> {
        let mut all = HashMap::<_, Self>::new();
        for found in detections {
            let boxes = all.entry(&*found.label).or_default();
            boxes.scored.push((found.rect, found.score));
            boxes.widest = boxes.widest.max(found.rect.w).max(1.0);
        }
        for boxes in all.values_mut() {
            boxes.scored.sort_by(|one, other| one.0.x.total_cmp(&other.0.x));
        }
        all
    }

    /// The score of the box that overlaps `rect` most, if any does.
    fn score_under(&self, rect: Rect) -> Option<f32> {
        let (left, right) = self.scored.split_at(self.scored.partition_point(|it| it.0.x < rect.x));
        let (mut left, mut right) = (left.iter().rev(), right.iter());
        let (mut best, mut score, width) = (0.0, None, rect.w.max(1.0));
        loop {
            // The further to the side a box starts, the less it can overlap.
            let can_win = |(other, _): &&(Rect, f32)| {
                let distance = (other.x - rect.x).abs();
                distance < self.widest.max(width) && width / (width + distance) > best
            };
            let next = [left.next(), right.next()].map(|side| side.filter(can_win));
            if next == [None, None] {
                return score;
            }
            for (other, its_score) in next.into_iter().flatten() {
                let overlap = rect.overlap(*other);
                if overlap > best {
                    (best, score) = (overlap, Some(*its_score));
                }
            }
        }
    }
}
