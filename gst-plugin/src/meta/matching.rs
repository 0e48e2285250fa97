//! Matches the boxes in the standard metas with ours, and merges other elements' edits.
//!
//! Neither meta has an id that survives every copy, so boxes are told apart by what they hold.

use std::sync::Arc;

use pyml_media::{Analytics, Classification, Detection, Mask, Rect, Size};

use super::labels::{self, Label};

/// How far two transforms' rounding can take the same box apart, in pixels.
const TOLERANCE: u32 = 2;

/// A box as a standard meta has it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Key {
    pub(super) label: Label,
    /// `[x, y, w, h]`, inside the frame.
    pub(super) pixels: [u32; 4],
}

impl Key {
    fn is_near(self, other: Self) -> bool {
        self.label == other.label
            && self.pixels.iter().zip(other.pixels).all(|(a, b)| a.abs_diff(b) <= TOLERANCE)
    }

    fn overlaps(self, other: Self) -> bool {
        let [one, other] = [self, other].map(|key| rect(key.pixels.map(|value| value as i32)));
        one.overlap(other) > 0.0
    }
}

pub(super) fn rect([x, y, w, h]: [i32; 4]) -> Rect {
    Rect { x: x as f32, y: y as f32, w: w.max(0) as f32, h: h.max(0) as f32 }
}

#[derive(Clone)]
pub(super) struct StandardBox {
    pub(super) label: Label,
    pub(super) rect: Rect,
    pub(super) score: Option<f32>,
    pub(super) track_id: Option<u64>,
    pub(super) mask: Option<Arc<Mask>>,
}

impl StandardBox {
    pub(super) fn key(&self, frame: Size) -> Key {
        Key { label: self.label, pixels: self.rect.pixels(frame) }
    }

    fn detection(&self, frame: Size) -> Option<Detection> {
        let found = Detection::new(labels::name(self.label), self.rect, self.score.unwrap_or(1.0));
        Detection { track_id: self.track_id, mask: self.mask.clone(), ..found }.clipped(frame)
    }

    /// Gives `edited` what this has that `known` had not. What it lacks was lost, not removed.
    fn add_details(&self, known: &Detection, edited: &mut Detection) {
        edited.score = self.score.filter(|score| *score != known.score).unwrap_or(edited.score);
        edited.track_id =
            self.track_id.filter(|id| Some(*id) != known.track_id).or(edited.track_id);
    }
}

pub(super) fn keys(analytics: &Analytics) -> Vec<Key> {
    analytics.geometry.map_or(Vec::new(), |geometry| keys_in(&analytics.detections, geometry.size))
}

fn keys_in(detections: &[Detection], frame: Size) -> Vec<Key> {
    let mut last = None;
    detections
        .iter()
        .map(|found| {
            last.take_if(|(name, _): &mut (&str, _)| *name != found.label);
            let (_, label) =
                *last.get_or_insert_with(|| (&found.label, labels::quark(&found.label)));
            Key { label, pixels: found.rect.pixels(frame) }
        })
        .collect()
}

/// Which record stands for each box.
pub(super) struct Pairs {
    pub(super) of_box: Vec<Option<usize>>,
    pub(super) is_taken: Vec<bool>,
}

/// `allows_edits` also pairs a box with one that has its place or, overlapping it, its label.
pub(super) fn pair(
    keys: &[Key],
    records: &[StandardBox],
    frame: Size,
    allows_edits: bool,
) -> Pairs {
    let theirs: Vec<_> = records.iter().map(|record| record.key(frame)).collect();
    let mut pairs = Pairs { of_box: vec![None; keys.len()], is_taken: vec![false; theirs.len()] };
    let tests: [fn(Key, Key) -> bool; 4] = [
        |a, b| a == b,
        Key::is_near,
        |a, b| a.pixels == b.pixels,
        |a, b| a.label == b.label && a.overlaps(b),
    ];
    let mut left = keys.len().min(theirs.len());
    for is_match in &tests[..if allows_edits { 4 } else { 2 }] {
        // Order is mostly kept, so each search starts where the last one ended.
        let mut next = 0;
        for (key, paired) in keys.iter().zip(&mut pairs.of_box) {
            if left == 0 {
                return pairs;
            }
            if paired.is_none()
                && let Some(found) = (next..theirs.len())
                    .chain(0..next)
                    .find(|index| !pairs.is_taken[*index] && is_match(*key, theirs[*index]))
            {
                (*paired, pairs.is_taken[found]) = (Some(found), true);
                (next, left) = (found + 1, left - 1);
            }
        }
    }
    pairs
}

/// The boxes of one kind of standard meta.
pub(super) struct Source {
    pub(super) records: Vec<StandardBox>,
    /// Whether all our boxes were written there, so that any difference is somebody's change.
    pub(super) is_mirror: bool,
}

/// Makes others' edits and removals in `analytics`. Returns the boxes that they added,
/// which are in pixels of `frame` whatever became of ours.
pub(super) fn merge_boxes(
    analytics: &mut Arc<Analytics>,
    sources: &[Source],
    frame: Size,
) -> Vec<Detection> {
    let written = analytics.geometry.map_or(frame, |geometry| geometry.size);
    let (known, keys) = (&analytics.detections, keys_in(&analytics.detections, written));
    let mut edited: Vec<_> = known.iter().cloned().map(Some).collect();
    let mut added: Vec<Detection> = Vec::new();
    for Source { records, is_mirror } in sources {
        let pairs = pair(&keys, records, written, *is_mirror && written == frame);
        for (index, slot) in edited.iter_mut().enumerate() {
            match (pairs.of_box[index].map(|paired| &records[paired]), slot.as_mut()) {
                (None, _) if *is_mirror => *slot = None,
                (Some(record), Some(found)) => {
                    record.add_details(&known[index], found);
                    if record.mask.is_some() && (*is_mirror || found.mask.is_none()) {
                        found.mask = record.mask.clone();
                    }
                    let (ours, theirs) = (keys[index], record.key(written));
                    if *is_mirror && theirs.label != ours.label {
                        found.label = labels::name(record.label);
                    }
                    if *is_mirror && theirs.pixels != ours.pixels {
                        found.rect = record.rect;
                        *slot = slot.take().and_then(|found| found.clipped(written));
                    }
                }
                _ => {}
            }
        }

        // Some elements write each box in both metas.
        let is_new = |index: &usize| !pairs.is_taken[*index];
        let new: Vec<_> = (0..records.len()).filter(is_new).map(|at| records[at].clone()).collect();
        let twins = pair(&keys_in(&added, frame), &new, frame, false);
        for (found, twin) in added.iter_mut().zip(twins.of_box) {
            found.track_id = found.track_id.or(twin.and_then(|twin| new[twin].track_id));
        }
        let single = new.iter().zip(twins.is_taken).filter(|(_, is_twin)| !is_twin);
        added.extend(single.filter_map(|(record, _)| record.detection(frame)));
    }
    if !edited.iter().map(Option::as_ref).eq(known.iter().map(Some)) {
        Arc::make_mut(analytics).detections = edited.into_iter().flatten().collect();
    }
    added
}

/// A result for the whole frame, as the relation meta has it.
pub(super) type Class = (Label, f32);

pub(super) fn class(known: &Classification) -> Class {
    (labels::quark(&known.label), known.score)
}

/// Takes one `wanted` out of a list, if it is there.
pub(super) fn take(classes: &mut Vec<Class>, wanted: Class) -> bool {
    classes.iter().position(|class| *class == wanted).map(|index| classes.remove(index)).is_some()
}

pub(super) fn merge_classes(
    analytics: &mut Arc<Analytics>,
    mut theirs: Vec<Class>,
    is_mirror: bool,
) {
    let mut merged = analytics.classifications.clone();
    merged.retain(|known| take(&mut theirs, class(known)) || !is_mirror);
    merged.extend(
        theirs
            .into_iter()
            .map(|(label, score)| Classification { label: labels::name(label), score }),
    );
    if merged != analytics.classifications {
        Arc::make_mut(analytics).classifications = merged;
    }
}
