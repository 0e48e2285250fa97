//! Boxes, tracks, masks and classes as a `GstAnalyticsRelationMeta`.
//!
//! Its entries cannot be changed or removed. So a change makes a new meta, and
//! what others wrote is copied into it, related as before.

mod builder;
mod revision;

use std::marker::PhantomData;
use std::ptr;

use gst::ffi::GstMeta;
use gst::glib::translate::*;
use pyml_media::{Attributes, Rect};

pub(crate) use self::builder::Builder;
pub(super) use self::revision::{EntryId, write};
use super::labels::Label;
use super::library::{Entry, LIBRARY, Library, SEGMENTATION};
use super::masks;
use super::matching::{self, Class, StandardBox};

const IS_PART_OF: i32 = 1 << 1;
const CONTAIN: i32 = 1 << 2;
const ANY_RELATION: i32 = i32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntryKind {
    Box,
    Track,
    Mask,
    Class,
    Other,
    /// Its transform failed, and left a hole.
    Dead,
}

/// A relation meta, for as long as its buffer keeps it.
#[derive(Clone, Copy)]
pub(crate) struct Relations<'a> {
    library: &'static Library,
    pub(crate) meta: *mut GstMeta,
    buffer: PhantomData<&'a gst::BufferRef>,
}

/// What each entry is, and which it is related to, either way.
#[derive(Default)]
pub(crate) struct Graph {
    kinds: Vec<EntryKind>,
    pub(crate) edges: Vec<(u32, u32)>,
    neighbours: Vec<Vec<u32>>,
}

impl Graph {
    fn all(&self, kind: EntryKind) -> impl Iterator<Item = u32> {
        (0..self.kinds.len() as u32).filter(move |id| self.kinds[*id as usize] == kind)
    }

    fn related(&self, id: u32, kind: EntryKind) -> impl Iterator<Item = u32> {
        let neighbours = self.neighbours[id as usize].iter().copied();
        neighbours.filter(move |other| self.kinds[*other as usize] == kind)
    }

    /// A class that is related to something describes that, and not the frame.
    fn frame_classes(&self) -> impl Iterator<Item = u32> {
        self.all(EntryKind::Class).filter(|id| self.neighbours[*id as usize].is_empty())
    }
}

impl<'a> Relations<'a> {
    pub(super) fn of(meta: &gst::MetaRef<'a, gst::Meta>) -> Option<Self> {
        let (library, meta) = (LIBRARY.as_ref()?, meta.as_ptr().cast_mut());
        // SAFETY: the meta is live.
        let is_relation_meta = unsafe { (*meta).info == (library.info)() };
        is_relation_meta.then_some(Self { library, meta, buffer: PhantomData })
    }

    /// # Safety
    ///
    /// The result must not be used once the buffer has lost that meta.
    pub(crate) unsafe fn find(buffer: &gst::BufferRef) -> Option<Self> {
        let library = LIBRARY.as_ref()?;
        let meta = buffer.iter_meta().find_map(|meta| Some(Relations::of(&meta)?.meta))?;
        Some(Self { library, meta, buffer: PhantomData })
    }

    pub(crate) fn len(self) -> usize {
        // SAFETY: the meta is live.
        unsafe { (self.library.len)(self.meta) }
    }

    fn entry(self, id: u32) -> Entry {
        Entry { id, meta: self.meta }
    }

    pub(crate) fn kinds(self) -> Vec<EntryKind> {
        let library = self.library;
        // SAFETY: the ids are below the meta's length.
        unsafe {
            let mask_type = SEGMENTATION.as_ref().map_or(ptr::null(), |masks| (masks.mask_type)());
            let known = [
                (ptr::null(), EntryKind::Dead),
                ((library.box_type)(), EntryKind::Box),
                ((library.track_type)(), EntryKind::Track),
                ((library.class_type)(), EntryKind::Class),
                (mask_type, EntryKind::Mask),
            ];
            let kind = |type_| {
                known.iter().find(|row| row.0 == type_).map_or(EntryKind::Other, |row| row.1)
            };
            (0..self.len() as u32).map(|id| kind((library.type_of)(&self.entry(id)))).collect()
        }
    }

    /// The kinds and ids of the entries that a transform copies, in their order in the copy.
    pub(crate) fn live(self) -> Vec<(EntryKind, u32)> {
        self.kinds().into_iter().zip(0..).filter(|(kind, _)| *kind != EntryKind::Dead).collect()
    }

    /// Replaces the relation meta of `target` with a copy of this one.
    pub(crate) fn copy_to(self, target: &mut gst::BufferRef) -> Option<()> {
        let (mut builder, mut new_ids) =
            (Builder::new(target, self.len())?, vec![None; self.len()]);
        for (_, id) in self.live() {
            new_ids[id as usize] = Some(builder.copy(self, id));
        }
        builder.copy_edges(self, &self.graph().edges, &new_ids);
        builder.finish();
        Some(())
    }

    fn graph(self) -> Graph {
        let kinds = self.kinds();
        let mut graph =
            Graph { edges: Vec::new(), neighbours: vec![Vec::new(); kinds.len()], kinds };
        let is_live =
            |id: u32| graph.kinds.get(id as usize).is_some_and(|kind| *kind != EntryKind::Dead);
        for id in (0..graph.kinds.len() as u32).filter(|id| is_live(*id)) {
            let (mut state, mut other) = (0, self.entry(0));
            let next = self.library.next_related;
            // SAFETY: the id is below the meta's length, and a null type is any type.
            while unsafe { next(self.meta, id, ANY_RELATION, ptr::null(), &mut state, &mut other) }
                != 0
            {
                if is_live(other.id) {
                    graph.edges.push((id, other.id));
                    graph.neighbours[id as usize].push(other.id);
                    graph.neighbours[other.id as usize].push(id);
                }
            }
        }
        graph
    }

    fn classes(self, id: u32) -> impl Iterator<Item = Class> {
        let (library, entry) = (self.library, self.entry(id));
        // SAFETY: the entry is a class's, and each index is below its count.
        let all = unsafe {
            (0..(library.class_count)(&entry)).map(move |at| {
                ((library.class_label)(&entry, at), (library.class_score)(&entry, at))
            })
        };
        all.filter(|(_, score)| score.is_finite())
    }

    /// A mask's image, and where that lies in the frame.
    ///
    /// # Safety
    ///
    /// The entry must be a mask.
    pub(crate) unsafe fn mask(self, id: u32) -> Option<(gst::Buffer, Rect)> {
        let (get, [mut x, mut y, mut w, mut h]) = (SEGMENTATION.as_ref()?.mask, [0; 4]);
        // SAFETY: the getter returns a new reference.
        let image: Option<gst::Buffer> =
            unsafe { from_glib_full(get(&self.entry(id), &mut x, &mut y, &mut w, &mut h)) };
        Some((image?, matching::rect([x, y, w, h])))
    }

    /// The likeliest of an entry's classes.
    fn best_class(self, id: u32) -> Option<Label> {
        Some(self.classes(id).max_by(|a, b| a.1.total_cmp(&b.1))?.0)
    }

    fn is_parent(self, parent: u32, child: u32) -> bool {
        // SAFETY: the meta is live, and checks the ids.
        let relation = |from, to| unsafe { (self.library.relation)(self.meta, from, to) };
        parent != child
            && (relation(child, parent) & IS_PART_OF != 0 || relation(parent, child) & CONTAIN != 0)
    }

    /// The ids of the boxes, and what each holds.
    fn records(self, graph: &Graph) -> (Vec<u32>, Vec<StandardBox>) {
        let ids = Vec::from_iter(graph.all(EntryKind::Box));
        let records = ids.iter().map(|id| self.record(graph, &ids, *id)).collect();
        (ids, records)
    }

    /// Of several tracks or masks, the last one written counts.
    fn record(self, graph: &Graph, boxes: &[u32], id: u32) -> StandardBox {
        let (library, entry) = (self.library, self.entry(id));
        let ([mut x, mut y, mut w, mut h], mut score) = ([0; 4], 0.0);
        // SAFETY: each entry is of the kind that its function expects.
        unsafe {
            (library.box_place)(&entry, &mut x, &mut y, &mut w, &mut h, &mut score);
            let rect = matching::rect([x, y, w, h]);
            let track_id = graph.related(id, EntryKind::Track).max().map(|track| {
                let [mut id, mut first, mut last] = [0; 3];
                (library.track)(&self.entry(track), &mut id, &mut first, &mut last, &mut 0);
                id
            });
            let mask = graph.related(id, EntryKind::Mask).max().and_then(|mask| self.mask(mask));
            let mask = mask.and_then(|(image, place)| masks::read(&image, place, rect));
            // A detector may leave the naming to a classifier.
            let own_label = Some((library.box_label)(&entry)).filter(|label| *label != 0);
            let label = own_label.or_else(|| {
                let classes =
                    graph.related(id, EntryKind::Class).flat_map(|class| self.classes(class));
                Some(classes.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
            });
            let score = score.is_finite().then_some(score);
            let classes = graph.related(id, EntryKind::Class).filter_map(|it| self.best_class(it));
            let classes =
                classes.filter(|class| own_label.is_some() || Some(*class) != label).collect();
            let parent = graph.related(id, EntryKind::Box).find(|other| self.is_parent(*other, id));
            let parent = parent.and_then(|parent| boxes.binary_search(&parent).ok());
            let (label, attributes) = (label.unwrap_or(0), Attributes::default());
            StandardBox { label, rect, score, track_id, mask, attributes, classes, parent }
        }
    }

    pub(super) fn read(self) -> (Vec<StandardBox>, Vec<Class>) {
        let graph = self.graph();
        (self.records(&graph).1, graph.frame_classes().flat_map(|id| self.classes(id)).collect())
    }
}
