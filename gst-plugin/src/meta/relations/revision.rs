//! Updates a buffer's relation meta to match its analytics.

use std::cell::LazyCell;
use std::collections::HashSet;

use pyml_media::{Analytics, Detection, Parents, Size};

use super::builder::Builder;
use super::{EntryKind, Graph, Relations};
use crate::meta::labels::{self, Label};
use crate::meta::library::{LIBRARY, SEGMENTATION};
use crate::meta::matching::{self, Class, ClassCounts, Key, StandardBox};

/// The most boxes and classes that are written. The meta's table of relations grows with the square.
const MAX_ENTRIES: usize = 2000;

/// The most attributes that are written as classes. The regions have them all.
const MAX_ATTRIBUTES: usize = 2000;

/// The id of a box's entry, and the one that it had if it is not new.
#[derive(Clone, Copy)]
pub(in crate::meta) struct EntryId {
    pub(in crate::meta) old: Option<u32>,
    pub(in crate::meta) new: u32,
}

/// Returns each box's id, if the buffer's relation meta now has all the boxes and classes.
pub(in crate::meta) fn write(
    buffer: &mut gst::BufferRef,
    analytics: &Analytics,
    keys: &[Key],
    region_texts: fn(&gst::BufferRef, Size) -> HashSet<(Key, Label)>,
) -> Option<Vec<EntryId>> {
    LIBRARY.as_ref()?;
    let fits = keys.len() + analytics.classifications.len() <= MAX_ENTRIES;
    let nothing = Analytics { geometry: analytics.geometry, ..Analytics::default() };
    let (analytics, keys) = if fits { (analytics, keys) } else { (&nothing, &[][..]) };
    // SAFETY: it is not used after `finish`.
    let old = unsafe { Relations::find(buffer) };
    let frame = old.and(analytics.geometry).map(|geometry| geometry.size);
    let in_regions = LazyCell::new(|| frame.map(|it| region_texts(buffer, it)).unwrap_or_default());
    let revision = Revision::new(old, analytics, keys, &|text| in_regions.contains(&text));
    let is_rebuilt = !revision.changes_nothing();
    if is_rebuilt {
        revision.build(Builder::new(buffer, revision.entries())?);
    }
    let ids = revision.old_boxes.iter().zip(0..).map(|(old_box, index)| {
        let old = old_box.map(|old_box| old_box.id);
        EntryId { old, new: old.filter(|_| !is_rebuilt).unwrap_or(index) }
    });
    fits.then(|| ids.collect())
}

/// A box's old entry, and whether that entry, its track and its mask still hold.
#[derive(Clone, Copy)]
struct OldBox {
    id: u32,
    key: Key,
    is_same: bool,
    has_track: bool,
    has_mask: bool,
}

impl OldBox {
    fn new(id: u32, record: &StandardBox, found: &Detection, key: &Key, frame: Size) -> Self {
        let is_placed = record.rect == key.rect();
        let has_mask = record.mask == found.mask && (is_placed || found.mask.is_none());
        Self {
            id,
            key: record.key(frame),
            is_same: is_placed && record.label == key.label && record.score == Some(found.score),
            has_track: record.track_id == found.track_id,
            has_mask: has_mask || SEGMENTATION.is_none(),
        }
    }
}

/// What stays of the old meta, and what is added to that.
struct Revision<'a> {
    old: Option<Relations<'a>>,
    /// The old meta's. Its edges are those that stay.
    graph: Graph,
    /// For each old entry.
    is_dropped: Vec<bool>,
    detections: &'a [Detection],
    keys: &'a [Key],
    /// For each detection.
    old_boxes: Vec<Option<OldBox>>,
    /// Those that no old entry stands for.
    classes: Vec<Class>,
    /// The text attributes and the parents that the old meta lacks, each with its box's index.
    attributes: Vec<(u32, Label)>,
    parents: Vec<(u32, u32)>,
    /// Whether a relation of the old meta no longer holds.
    has_unlinked: bool,
}

impl<'a> Revision<'a> {
    fn new(
        old: Option<Relations<'a>>,
        analytics: &'a Analytics,
        keys: &'a [Key],
        is_in_region: &dyn Fn((Key, Label)) -> bool,
    ) -> Self {
        let graph = old.map(Relations::graph).unwrap_or_default();
        let mut revision = Self {
            old,
            is_dropped: graph.kinds.iter().map(|kind| *kind == EntryKind::Dead).collect(),
            graph,
            detections: &analytics.detections,
            keys,
            old_boxes: vec![None; keys.len()],
            classes: analytics.classifications.iter().map(matching::class).collect(),
            attributes: Vec::new(),
            parents: Vec::new(),
            has_unlinked: false,
        };
        if let Some(old) = old {
            // Without a geometry, as on encoded video, boxes are left as they are.
            if let Some(geometry) = analytics.geometry {
                revision.pair_boxes(old, geometry.size);
            }
            revision.drop_orphans();
            revision.drop_changed_parts();
            revision.pair_classes(old);
        }
        revision.pair_relations(is_in_region);
        revision
    }

    fn pair_boxes(&mut self, old: Relations, frame: Size) {
        let (boxes, records) = old.records(&self.graph);
        let pairs = matching::pair_with_origins(self.detections, self.keys, &records, frame);
        let rows = self.detections.iter().zip(self.keys).zip(&pairs.of_box);
        for (old_box, ((found, key), paired)) in self.old_boxes.iter_mut().zip(rows) {
            *old_box =
                paired.map(|index| OldBox::new(boxes[index], &records[index], found, key, frame));
        }
        for (id, is_taken) in boxes.iter().zip(&pairs.is_taken) {
            self.is_dropped[*id as usize] = !is_taken;
        }
    }

    /// Drops the entries that describe only dropped boxes.
    fn drop_orphans(&mut self) {
        let Self { graph, is_dropped, .. } = self;
        for id in
            (0..graph.kinds.len() as u32).filter(|id| graph.kinds[*id as usize] != EntryKind::Box)
        {
            let mut owners = graph.related(id, EntryKind::Box).peekable();
            let is_orphan =
                owners.peek().is_some() && owners.all(|owner| is_dropped[owner as usize]);
            is_dropped[id as usize] |= is_orphan;
        }
    }

    /// Unlinks a changed track or mask from its box, and drops it unless another box has it.
    fn drop_changed_parts(&mut self) {
        let mut unlinked = HashSet::new();
        let Self { graph, is_dropped, old_boxes, .. } = self;
        for OldBox { id, has_track, has_mask, .. } in old_boxes.iter().flatten() {
            let parts = [(has_track, EntryKind::Track), (has_mask, EntryKind::Mask)];
            for part in
                parts.iter().filter(|part| !part.0).flat_map(|part| graph.related(*id, part.1))
            {
                unlinked.extend([(*id, part), (part, *id)]);
                is_dropped[part as usize] |=
                    graph.related(part, EntryKind::Box).all(|owner| owner == *id);
            }
        }
        graph.edges.retain(|edge| !unlinked.contains(edge));
    }

    fn pair_classes(&mut self, old: Relations) {
        let mut unpaired = ClassCounts::default();
        unpaired.add(self.classes.iter().copied());
        for id in self.graph.frame_classes() {
            let taken: Vec<_> = old.classes(id).filter(|class| unpaired.take(*class)).collect();
            if taken.len() != old.classes(id).count() {
                unpaired.add(taken);
                self.is_dropped[id as usize] = true;
            }
        }
        self.classes.retain(|class| unpaired.take(*class));
    }

    /// Unlinks the classes and parents that a box no longer has, and notes those that are new.
    fn pair_relations(&mut self, is_in_region: &dyn Fn((Key, Label)) -> bool) {
        let Self { old, graph, is_dropped, detections, keys, old_boxes, .. } = self;
        let (parents, mut unlinked) = (Parents::among(detections), HashSet::new());
        for ((found, old_box), index) in detections.iter().zip(&*old_boxes).zip(0..) {
            let mut parent = parents.index_for(found);
            let texts = Vec::from_iter(found.attributes.texts().filter_map(labels::try_quark));
            let mut missing = texts.clone();
            if let Some((old, OldBox { id, key, .. })) = old.zip(*old_box) {
                for class in graph.related(id, EntryKind::Class) {
                    let Some(label) = old.best_class(class) else { continue };
                    missing.retain(|text| *text != label);
                    if !texts.contains(&label) && label != keys[index as usize].label {
                        unlinked.extend([(id, class), (class, id)]);
                        is_dropped[class as usize] |=
                            graph.related(class, EntryKind::Box).all(|owner| owner == id);
                    }
                }
                // A box that still has classes has lost none, so its writer left these out.
                if graph.related(id, EntryKind::Class).next().is_some() {
                    missing.retain(|text| !is_in_region((key, *text)));
                }
                let wanted = parent.and_then(|parent| Some(old_boxes[parent]?.id));
                for other in graph.related(id, EntryKind::Box).filter(|it| old.is_parent(*it, id)) {
                    match Some(other) == wanted {
                        true => parent = None,
                        false => unlinked.extend([(id, other), (other, id)]),
                    }
                }
            }
            self.attributes.extend(missing.into_iter().map(|text| (index, text)));
            self.parents.extend(parent.map(|parent| (index, parent as u32)));
        }
        if self.attributes.len() > MAX_ATTRIBUTES {
            self.attributes.clear();
        }
        self.has_unlinked = !unlinked.is_empty();
        graph.edges.retain(|edge| !unlinked.contains(edge));
    }

    fn changes_nothing(&self) -> bool {
        let holds = |old_box: OldBox| old_box.is_same && old_box.has_track && old_box.has_mask;
        self.old_boxes.iter().all(|old_box| old_box.is_some_and(holds))
            && self.classes.is_empty()
            && self.attributes.is_empty()
            && self.parents.is_empty()
            && !self.has_unlinked
            && !self.is_dropped.contains(&true)
    }

    /// How many to make room for.
    fn entries(&self) -> usize {
        let parts = |found: &Detection| {
            1 + usize::from(found.track_id.is_some()) + usize::from(found.mask.is_some())
        };
        let entries = self.detections.iter().map(parts).sum::<usize>() + self.classes.len();
        entries.max(self.graph.kinds.len()) + self.attributes.len()
    }

    fn build(&self, mut builder: Builder) {
        let mut new_ids = vec![None; self.graph.kinds.len()];
        let rows = || self.detections.iter().zip(self.keys).zip(&self.old_boxes);
        for ((found, key), old_box) in rows() {
            let new_id = match self.old.zip(*old_box) {
                Some((old, old_box)) if old_box.is_same => builder.copy(old, old_box.id),
                _ => builder.add_box(found, *key),
            };
            if let Some(old_box) = old_box {
                new_ids[old_box.id as usize] = Some(new_id);
            }
        }
        if let Some(old) = self.old {
            for (id, new_id) in
                new_ids.iter_mut().enumerate().filter(|(id, _)| !self.is_dropped[*id])
            {
                new_id.get_or_insert_with(|| builder.copy(old, id as u32));
            }
            builder.copy_edges(old, &self.graph.edges, &new_ids);
        }
        // The boxes came first, so each one's id is its index.
        for (((found, key), old_box), id) in rows().zip(0..) {
            if let Some(track_id) = found.track_id
                && !old_box.is_some_and(|old_box| old_box.has_track)
            {
                builder.add_track(id, track_id);
            }
            if !old_box.is_some_and(|old_box| old_box.has_mask) {
                builder.add_mask(id, found, key.pixels);
            }
        }
        self.attributes.iter().for_each(|(owner, text)| builder.add_attribute(*owner, *text));
        self.parents.iter().for_each(|(child, parent)| builder.add_parent(*child, *parent));
        self.classes.iter().for_each(|class| _ = builder.add_class(*class));
        builder.finish();
    }
}
