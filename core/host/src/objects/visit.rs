//! One frame's part in its tracks: the boxes that are due, their answers, and those of the others.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use pyml_media::{Analytics, Attributes, Detection, Format, Frame};
use smol_str::SmolStr;

use super::track::Track;
use crate::runtime::{Emission, Emitter};

pub(super) struct Candidate {
    /// Among the frame's boxes, as they arrived.
    pub(super) index: usize,
    /// Whether it has a label and a size that the class is to get.
    pub(super) is_wanted: bool,
    pub(super) tracked: Option<Tracked>,
}

pub(super) struct Tracked {
    pub(super) track: Arc<Track>,
    pub(super) id: u64,
    pub(super) label: SmolStr,
    /// Whether another box of the frame has its id.
    pub(super) shares_id: bool,
    /// As a part of the frame.
    pub(super) area: f32,
    /// The attributes that it came with, which are no answer of this class.
    pub(super) given: Attributes,
}

pub(crate) struct Visit {
    frame: u64,
    interval: u64,
    candidates: Vec<Candidate>,
    /// Indexes, in order.
    due: OnceLock<Arc<[usize]>>,
}

impl Visit {
    pub(super) fn new(frame: u64, interval: u64, candidates: Vec<Candidate>) -> Self {
        Self { frame, interval, candidates, due: OnceLock::new() }
    }

    /// Decides which boxes are due. The first call for each frame must come in the frames' order.
    pub(crate) fn claim(&self) -> &Arc<[usize]> {
        let claim = |it: &Tracked| it.track.claim(self.frame, it.area, self.interval);
        let is_due = |it: &&Candidate| it.is_wanted && it.tracked.as_ref().is_none_or(claim);
        self.due.get_or_init(|| self.candidates.iter().filter(is_due).map(|it| it.index).collect())
    }

    /// The tracked boxes that are due, or else the others.
    fn tracked(&self, are_due: bool) -> impl Iterator<Item = (usize, &Tracked)> {
        let due = self.due.get().map_or(&[][..], |due| due);
        let chosen = self
            .candidates
            .iter()
            .filter(move |it| due.binary_search(&it.index).is_ok() == are_due);
        chosen.filter_map(|it| Some((it.index, it.tracked.as_ref()?)))
    }

    /// Readies the frame for the class. Returns whether any box is due.
    pub(crate) fn begin(&self, frame: &mut Frame) -> bool {
        let due = frame.due.insert(self.claim().clone());
        let answer =
            |(index, it): (_, &'_ Tracked)| Some((index, it.track.settled_answer(self.frame)?));
        self.add(self.tracked(false).filter_map(answer), &mut frame.analytics);
        !due.is_empty()
    }

    /// Records what the class set, from the frame's analytics after a call that `succeeded`.
    pub(crate) fn end(&self, analytics: Option<&Analytics>, succeeded: bool) {
        let boxes = analytics.map_or(&[][..], |analytics| &analytics.detections);
        let mut finder = Finder::default();
        for (index, tracked) in self.tracked(true) {
            let found = finder.find(boxes, index, tracked).map(|index| &boxes[index]);
            let set = found.iter().flat_map(|found| found.attributes.iter());
            let set = set.filter(|(name, value)| tracked.given.get(name) != Some(value));
            let answer = set.map(|(name, value)| (name.clone(), value.clone()));
            tracked.track.finish(self.frame, succeeded.then(|| answer.collect()));
        }
    }

    /// Gives the boxes of a frame that is leaving their tracks' answers. If it `was_seen`, those that
    /// were due have their own.
    pub(crate) fn complete(&self, analytics: &mut Option<Arc<Analytics>>, was_seen: bool) {
        let answer = |(index, it): (_, &Tracked)| Some((index, it.track.answer(self.frame)?));
        let own = Vec::from_iter(self.tracked(true).filter_map(answer));
        let others = self.tracked(false).filter_map(answer);
        self.add(others.chain(own.into_iter().filter(|_| !was_seen)), analytics);
    }

    fn add(
        &self,
        answers: impl Iterator<Item = (usize, Attributes)>,
        analytics: &mut Option<Arc<Analytics>>,
    ) {
        let (Some(analytics), mut finder) = (analytics, Finder::default()) else { return };
        for (index, answer) in answers {
            let tracked = self.candidates[index].tracked.as_ref().expect("it has an answer");
            let Some(index) = finder.find(&analytics.detections, index, tracked) else { continue };
            // What the class has set on a box that was not due stays.
            let present = &analytics.detections[index].attributes;
            let is_missing = |(name, value): &(&SmolStr, &_)| {
                present.get(name) == tracked.given.get(name) && present.get(name) != Some(value)
            };
            let missing = answer.iter().filter(is_missing);
            let missing: Attributes =
                missing.map(|(name, value)| (name.clone(), value.clone())).collect();
            if !missing.is_empty() {
                Arc::make_mut(analytics).detections[index].attributes.merge(&missing);
            }
        }
    }

    /// Completes each output that stands for the frame, on its way to `emitter`.
    pub(crate) fn completing<'a>(&'a self, emitter: &'a mut dyn Emitter) -> impl Emitter {
        Completing(self, emitter)
    }
}

/// Finds a track's box after the class may have moved it in the list, or renamed it.
#[derive(Default)]
struct Finder(Option<HashMap<u64, Vec<usize>>>);

impl Finder {
    fn find(&mut self, boxes: &[Detection], index: usize, wanted: &Tracked) -> Option<usize> {
        let is_it =
            |found: &Detection| found.track_id == Some(wanted.id) && found.label == wanted.label;
        if boxes.get(index).is_some_and(is_it) {
            return Some(index);
        }
        let by_id = self.0.get_or_insert_with(|| {
            let mut by_id = HashMap::<_, Vec<_>>::new();
            for (index, id) in
                boxes.iter().enumerate().filter_map(|(at, it)| Some((at, it.track_id?)))
            {
                by_id.entry(id).or_default().push(index);
            }
            by_id
        });
        match &by_id.get(&wanted.id)?[..] {
            [renamed] if !wanted.shares_id => Some(*renamed),
            several => several.iter().copied().find(|index| is_it(&boxes[*index])),
        }
    }
}

struct Completing<'a>(&'a Visit, &'a mut dyn Emitter);

impl Emitter for Completing<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.1.format(frame)
    }

    fn has_text_src(&self) -> bool {
        self.1.has_text_src()
    }

    fn emit(&mut self, mut emission: Emission) -> ControlFlow<()> {
        if emission.origin.as_ref().is_none_or(|origin| origin.metas.is_none()) {
            self.0.complete(&mut emission.analytics, true);
        }
        self.1.emit(emission)
    }
}
