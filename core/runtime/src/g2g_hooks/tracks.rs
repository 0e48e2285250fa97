//! A `g2g_*` tracker reports a track as a second box, labelled `LABEL_id_N`, with a
//! score of 1. This gives that box its track, and the score of what it follows.

use std::collections::HashMap;

use pyml_media::{Detection, split_track};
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
            let Some((label, id)) = split_track(&found.label) else { continue };
            has_tracks = true;
            found.track_id.get_or_insert(id);
            let followed = upstream
                .iter()
                .filter(|other| other.label == label)
                .map(|other| (found.rect.overlap(other.rect), other.score))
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
