//! A `g2g_*` tracker reports a track as a second box, labelled `LABEL_id_N`, with a
//! score of 1. This gives that box its track, and the score of what it follows.

use std::collections::HashMap;

use pyml_host::{Detection, Rect};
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
        let mut has_tracks = false;
        for found in added {
            let Some((label, id)) = split(&found.label) else { continue };
            has_tracks = true;
            found.track_id.get_or_insert(id);
            let followed = upstream
                .iter()
                .filter(|other| other.label == label)
                .map(|other| (overlap(found.rect, other.rect), other.score))
                .filter(|(overlap, _)| *overlap > 0.0)
                .max_by(|one, other| one.0.total_cmp(&other.0))
                .map(|(_, score)| score);
            if let Some(score) = followed.or_else(|| Some(self.scores.get(&found.label)?.0)) {
                found.score = score;
                self.scores.insert(found.label.clone(), (score, self.frames));
            }
        }
        self.frames += u64::from(has_tracks);
        if has_tracks && self.frames.is_multiple_of(MEMORY) {
            self.scores.retain(|_, (_, seen)| self.frames - *seen <= MEMORY);
        }
    }
}

fn split(label: &str) -> Option<(&str, u64)> {
    let rest = label.trim_end_matches(|last: char| last.is_ascii_digit());
    Some((rest.strip_suffix("_id_")?, label[rest.len()..].parse().ok()?))
}

/// Intersection over union. A box counts as a pixel at least, since a tracker rounds to those.
fn overlap(one: Rect, other: Rect) -> f32 {
    let [one, other] =
        [one, other].map(|rect| Rect { w: rect.w.max(1.0), h: rect.h.max(1.0), ..rect });
    let across = (one.x + one.w).min(other.x + other.w) - one.x.max(other.x);
    let down = (one.y + one.h).min(other.y + other.h) - one.y.max(other.y);
    let shared = across.max(0.0) * down.max(0.0);
    shared / (one.w * one.h + other.w * other.h - shared)
}
