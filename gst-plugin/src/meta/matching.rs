//! Matches the boxes in the standard metas with ours, and merges other elements' edits.
//!
//! Neither meta has an id that survives every copy, so boxes are told apart by what they hold.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use pyml_media::{Analytics, Attributes, Classification, Detection, Mask, Rect, Size};

use super::labels::{self, Label};

/// How far two transforms' rounding can take the same box apart, in pixels.
const TOLERANCE: u32 = 2;

/// How many records are searched for one that is like a box, but not equal to it.
const SEARCH_WINDOW: usize = 128;

/// A box as a standard meta has it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
        self.label == other.label && self.rect().overlap(other.rect()) > 0.0
    }

    pub(super) fn rect(self) -> Rect {
        rect(self.pixels.map(u32::cast_signed))
    }
}

/// A standard box's place as [`Detection::meta_rect`] has it.
pub(super) fn meta_rect(Rect { x, y, w, h }: Rect) -> [i16; 4] {
    [x, y, w, h].map(|pixels| pixels as i16)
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
    pub(super) attributes: Attributes,
    /// What classifiers called it, where the meta has no names for that.
    pub(super) classes: Vec<Label>,
    /// An index among the same meta's boxes.
    pub(super) parent: Option<usize>,
}

impl StandardBox {
    pub(super) fn key(&self, frame: Size) -> Key {
        Key { label: self.label, pixels: self.rect.pixels(frame) }
    }

    fn has_relations(&self) -> bool {
        !self.attributes.is_empty() || !self.classes.is_empty() || self.parent.is_some()
    }

    fn detection(&self, frame: Size) -> Option<Detection> {
        let found = Detection::new(labels::name(self.label), self.rect, self.score.unwrap_or(1.0));
        let (mask, meta_rect) = (self.mask.clone(), Some(meta_rect(self.rect)));
        Detection { track_id: self.track_id, mask, meta_rect, ..found }.clipped(frame)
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

impl Pairs {
    fn new(boxes: usize, records: usize) -> Self {
        Self { of_box: vec![None; boxes], is_taken: vec![false; records] }
    }

    /// The records that are left, unless no box is.
    fn free_records(&self) -> Vec<usize> {
        let count = if self.of_box.contains(&None) { self.is_taken.len() } else { 0 };
        (0..count).filter(|record| !self.is_taken[*record]).collect()
    }

    /// Pairs those that are left and have equal values.
    fn join_equal<T: Hash + Eq>(
        &mut self,
        ours: impl Fn(usize) -> Option<T>,
        theirs: impl Fn(usize) -> T,
    ) {
        // Mostly the order is kept and nothing has changed, and then no table is needed.
        for (index, (paired, is_taken)) in
            self.of_box.iter_mut().zip(&mut self.is_taken).enumerate()
        {
            if paired.is_none() && !*is_taken && ours(index) == Some(theirs(index)) {
                (*paired, *is_taken) = (Some(index), true);
            }
        }
        let mut free = HashMap::<T, Vec<usize>>::new();
        for record in self.free_records().into_iter().rev() {
            free.entry(theirs(record)).or_default().push(record);
        }
        for (index, paired) in self.of_box.iter_mut().enumerate().filter(|it| it.1.is_none()) {
            *paired = ours(index).and_then(|value| free.get_mut(&value)?.pop());
            paired.iter().for_each(|record| self.is_taken[*record] = true);
        }
    }

    /// Pairs those that are left and are alike. Order is mostly kept, so each search starts where
    /// the last one ended, and does not go far.
    fn join_alike(&mut self, is_alike: impl Fn(usize, usize) -> bool) {
        let (free, mut next) = (self.free_records(), 0);
        for (index, paired) in self.of_box.iter_mut().enumerate().filter(|it| it.1.is_none()) {
            let mut window = (next..free.len()).chain(0..next).take(SEARCH_WINDOW);
            if let Some(at) =
                window.find(|at| !self.is_taken[free[*at]] && is_alike(index, free[*at]))
            {
                (*paired, self.is_taken[free[at]], next) = (Some(free[at]), true, at + 1);
            }
        }
    }

    /// `allows_edits` also pairs a box with one that has its place or, overlapping it, its label.
    fn by_place(
        mut self,
        keys: &[Key],
        records: &[StandardBox],
        frame: Size,
        allows_edits: bool,
    ) -> Self {
        if self.free_records().is_empty() {
            return self;
        }
        let theirs: Vec<_> = records.iter().map(|record| record.key(frame)).collect();
        self.join_equal(|index| Some(keys[index]), |record| theirs[record]);
        self.join_alike(|index, record| keys[index].is_near(theirs[record]));
        if allows_edits {
            self.join_equal(|index| Some(keys[index].pixels), |record| theirs[record].pixels);
            self.join_alike(|index, record| keys[index].overlaps(theirs[record]));
        }
        self
    }
}

fn pair(keys: &[Key], records: &[StandardBox], frame: Size, allows_edits: bool) -> Pairs {
    Pairs::new(keys.len(), records.len()).by_place(keys, records, frame, allows_edits)
}

/// Pairs boxes that are to be written with the records that they came from, however far they have moved.
pub(super) fn pair_with_origins(
    detections: &[Detection],
    keys: &[Key],
    records: &[StandardBox],
    frame: Size,
) -> Pairs {
    let mut pairs = Pairs::new(keys.len(), records.len());
    if !records.is_empty() {
        let ours = |index: usize| detections[index].meta_rect;
        let theirs = |record: usize| meta_rect(records[record].rect);
        pairs.join_equal(
            |index| Some((keys[index].label, ours(index)?)),
            |record| (records[record].label, theirs(record)),
        );
        pairs.join_equal(ours, theirs);
    }
    pairs.by_place(keys, records, frame, true)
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
    // For each source, the record of each box among `edited` and then `added`.
    let mut places = Vec::new();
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
                        (found.rect, found.meta_rect) = (record.rect, Some(meta_rect(record.rect)));
                        *slot = slot.take().and_then(|found| found.clipped(written));
                    }
                }
                _ => {}
            }
        }

        // Some elements write each box in both metas.
        let unpaired = Vec::from_iter((0..records.len()).filter(|at| !pairs.is_taken[*at]));
        let new = Vec::from_iter(unpaired.iter().map(|at| records[*at].clone()));
        let twins = pair(&keys_in(&added, frame), &new, frame, false);
        for (found, twin) in added.iter_mut().zip(&twins.of_box) {
            found.track_id = found.track_id.or(twin.and_then(|twin| new[twin].track_id));
        }
        let mut of_box = pairs.of_box;
        of_box.extend(twins.of_box.iter().map(|twin| twin.map(|twin| unpaired[twin])));
        for (at, _) in unpaired.iter().zip(twins.is_taken).filter(|(_, is_twin)| !is_twin) {
            if let Some(found) = records[*at].detection(frame) {
                added.push(found);
                of_box.push(Some(*at));
            }
        }
        places.push(of_box);
    }
    if sources.iter().flat_map(|source| &source.records).any(StandardBox::has_relations) {
        let boxes = edited.iter_mut().map(Option::as_mut).chain(added.iter_mut().map(Some));
        merge_relations(&mut Vec::from_iter(boxes), sources, &places);
    }
    if !edited.iter().map(Option::as_ref).eq(known.iter().map(Some)) {
        Arc::make_mut(analytics).detections = edited.into_iter().flatten().collect();
    }
    added
}

/// Gives boxes the attributes and parents of their records. What those lack was lost, not removed.
fn merge_relations(
    boxes: &mut [Option<&mut Detection>],
    sources: &[Source],
    records_of_boxes: &[Vec<Option<usize>>],
) {
    let before = Vec::from_iter(boxes.iter().map(|found| Some(found.as_ref()?.attributes.clone())));
    // The regions come first, since they have names for what the relation meta has too.
    for (Source { records, .. }, of_box) in sources.iter().zip(records_of_boxes).rev() {
        let paired = || of_box.iter().enumerate().filter_map(|(index, at)| Some((index, (*at)?)));
        let box_of: HashMap<_, _> = paired().map(|(index, at)| (at, index)).collect();
        for (index, record) in paired().map(|(index, at)| (index, &records[at])) {
            let parent = record.parent.and_then(|at| boxes[*box_of.get(&at)?].as_mut());
            let parent = parent.map(|parent| parent.id_as_parent());
            let Some(found) = &mut boxes[index] else { continue };
            found.parent = parent.or(found.parent);
            found.attributes.merge(&record.attributes);
            for label in record.classes.iter().map(|class| labels::name(*class)) {
                // One with the value that a region had before another element's edit is not new.
                if !before[index].iter().flat_map(Attributes::texts).any(|text| text == label) {
                    found.attributes.add_unnamed(&label);
                }
            }
        }
    }
}

/// A result for the whole frame, as the relation meta has it.
pub(super) type Class = (Label, f32);

pub(super) fn class(known: &Classification) -> Class {
    (labels::quark(&known.label), known.score)
}

/// Classes, of which equal ones are counted.
#[derive(Default)]
pub(super) struct ClassCounts(HashMap<(Label, u32), usize>);

impl ClassCounts {
    pub(super) fn add(&mut self, classes: impl IntoIterator<Item = Class>) {
        for (label, score) in classes {
            *self.0.entry((label, score.to_bits())).or_default() += 1;
        }
    }

    /// Takes one out, if it is there.
    pub(super) fn take(&mut self, (label, score): Class) -> bool {
        let count = self.0.get_mut(&(label, score.to_bits())).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_some()
    }
}

pub(super) fn merge_classes(
    analytics: &mut Arc<Analytics>,
    mut theirs: Vec<Class>,
    is_mirror: bool,
) {
    let mut merged = analytics.classifications.clone();
    let mut unpaired = ClassCounts::default();
    unpaired.add(theirs.iter().copied());
    merged.retain(|known| unpaired.take(class(known)) || !is_mirror);
    theirs.retain(|class| unpaired.take(*class));
    merged.extend(
        theirs
            .into_iter()
            .map(|(label, score)| Classification { label: labels::name(label), score }),
    );
    if merged != analytics.classifications {
        Arc::make_mut(analytics).classifications = merged;
    }
}
