//! Boxes, tracks, masks and classes as a `GstAnalyticsRelationMeta`.
//!
//! Its entries cannot be changed or removed. So a change makes a new meta, and
//! what others wrote is copied into it, related as before.

use std::marker::PhantomData;
use std::ptr;

use gst::ffi::{GstMeta, GstMetaTransformCopy};
use gst::glib::{self, translate::*};
use pyml_host::{Analytics, Detection};

use super::library::{Entry, EntryType, LIBRARY, Library, SEGMENTATION};
use super::masks;
use super::records::{self, Class, Key, Record};

/// The most boxes and classes that are written. The meta's table of relations grows with the square.
const MOST: usize = 2000;

const RELATE_TO: i32 = 1 << 3;
const ANY_RELATION: i32 = i32::MAX;
const INSTANCE_MASK: i32 = 1;
/// Room for a box's entry, which is the usual one.
const ENTRY_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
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
pub(super) struct Relations<'a> {
    library: &'static Library,
    meta: *mut GstMeta,
    buffer: PhantomData<&'a gst::BufferRef>,
}

/// What each entry is, and which it is related to, either way.
struct Graph {
    kinds: Vec<Kind>,
    edges: Vec<(u32, u32)>,
    neighbours: Vec<Vec<u32>>,
}

impl Graph {
    fn all(&self, kind: Kind) -> impl Iterator<Item = u32> {
        (0..self.kinds.len() as u32).filter(move |id| self.kinds[*id as usize] == kind)
    }

    fn related(&self, id: u32, kind: Kind) -> impl Iterator<Item = u32> {
        let neighbours = self.neighbours[id as usize].iter().copied();
        neighbours.filter(move |other| self.kinds[*other as usize] == kind)
    }

    /// A class that is related to something describes that, and not the frame.
    fn frame_classes(&self) -> impl Iterator<Item = u32> {
        self.all(Kind::Class).filter(|id| self.neighbours[*id as usize].is_empty())
    }
}

impl<'a> Relations<'a> {
    pub(super) fn of(meta: &gst::MetaRef<'a, gst::Meta>) -> Option<Self> {
        let (library, meta) = (LIBRARY.as_ref()?, meta.as_ptr().cast_mut());
        // SAFETY: the meta is live.
        unsafe { (*meta).info == (library.info)() }.then_some(Self {
            library,
            meta,
            buffer: PhantomData,
        })
    }

    /// # Safety
    ///
    /// The result must not be used once the buffer has lost that meta.
    unsafe fn find(buffer: &gst::BufferRef) -> Option<Self> {
        let library = LIBRARY.as_ref()?;
        let meta = buffer.iter_meta().find_map(|meta| Some(Relations::of(&meta)?.meta))?;
        Some(Self { library, meta, buffer: PhantomData })
    }

    pub(super) fn len(self) -> usize {
        // SAFETY: the meta is live.
        unsafe { (self.library.len)(self.meta) }
    }

    fn entry(self, id: u32) -> Entry {
        Entry { id, meta: self.meta }
    }

    fn kinds(self) -> Vec<Kind> {
        let library = self.library;
        // SAFETY: the ids are below the meta's length.
        unsafe {
            let known = [
                (ptr::null(), Kind::Dead),
                ((library.box_type)(), Kind::Box),
                ((library.track_type)(), Kind::Track),
                ((library.class_type)(), Kind::Class),
                (
                    SEGMENTATION.as_ref().map_or(ptr::null(), |masks| (masks.mask_type)()),
                    Kind::Mask,
                ),
            ];
            let kind =
                |type_| known.iter().find(|row| row.0 == type_).map_or(Kind::Other, |row| row.1);
            (0..self.len() as u32).map(|id| kind((library.type_of)(&self.entry(id)))).collect()
        }
    }

    fn graph(self) -> Graph {
        let kinds = self.kinds();
        let mut graph =
            Graph { edges: Vec::new(), neighbours: vec![Vec::new(); kinds.len()], kinds };
        let is_live =
            |id: u32| graph.kinds.get(id as usize).is_some_and(|kind| *kind != Kind::Dead);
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

    /// Of several tracks or masks, the last one written counts.
    fn record(self, graph: &Graph, id: u32) -> Record {
        let (library, entry) = (self.library, self.entry(id));
        let ([mut x, mut y, mut w, mut h], mut score) = ([0; 4], 0.0);
        // SAFETY: each entry is of the kind that its function expects, and a mask comes with a reference.
        unsafe {
            (library.box_place)(&entry, &mut x, &mut y, &mut w, &mut h, &mut score);
            let rect = records::rect([x, y, w, h]);
            let track_id = graph.related(id, Kind::Track).max().map(|track| {
                let [mut id, mut first, mut last] = [0; 3];
                (library.track)(&self.entry(track), &mut id, &mut first, &mut last, &mut 0);
                id
            });
            let mask = graph.related(id, Kind::Mask).max().and_then(|mask| {
                let get = SEGMENTATION.as_ref()?.mask;
                let picture: Option<gst::Buffer> =
                    from_glib_full(get(&self.entry(mask), &mut x, &mut y, &mut w, &mut h));
                masks::read(&picture?, records::rect([x, y, w, h]), rect)
            });
            // A detector may leave the naming to a classifier.
            let label =
                Some((library.box_label)(&entry)).filter(|label| *label != 0).or_else(|| {
                    let classes =
                        graph.related(id, Kind::Class).flat_map(|class| self.classes(class));
                    Some(classes.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
                });
            let score = score.is_finite().then_some(score);
            Record { label: label.unwrap_or(0), rect, score, track_id, mask }
        }
    }

    pub(super) fn read(self) -> (Vec<Record>, Vec<Class>) {
        let graph = self.graph();
        (
            graph.all(Kind::Box).map(|id| self.record(&graph, id)).collect(),
            graph.frame_classes().flat_map(|id| self.classes(id)).collect(),
        )
    }
}

/// A new relation meta, which takes the place of the buffer's present one.
struct Builder<'a> {
    new: Relations<'a>,
    replaced: Option<Relations<'a>>,
    buffer: &'a mut gst::BufferRef,
}

impl<'a> Builder<'a> {
    fn new(buffer: &'a mut gst::BufferRef, entries: usize) -> Option<Self> {
        let library = LIBRARY.as_ref()?;
        // Both are also the steps by which the meta grows.
        let mut room = [entries.max(8), entries.max(8) * ENTRY_BYTES];
        // SAFETY: the buffer is writable, `room` is the meta's argument, and `finish` consumes both metas.
        unsafe {
            let replaced = Relations::find(buffer);
            if replaced.is_some_and(|old| (*old.meta).flags & gst::ffi::GST_META_FLAG_LOCKED != 0) {
                return None;
            }
            let meta = gst::ffi::gst_buffer_add_meta(
                buffer.as_mut_ptr(),
                (library.info)(),
                (&raw mut room).cast(),
            );
            // It would stay on a pool's buffer, though sized for this frame.
            meta.as_mut()?.flags &= !gst::ffi::GST_META_FLAG_POOLED;
            Some(Self { new: Relations { library, meta, buffer: PhantomData }, replaced, buffer })
        }
    }

    /// Returns the id of the entry that `add` makes.
    fn add(&self, add: impl FnOnce(*mut GstMeta, *mut Entry)) -> u32 {
        let mut entry = self.new.entry(0);
        add(self.new.meta, &mut entry);
        entry.id
    }

    fn relate(&self, relation: i32, from: u32, to: u32) {
        // SAFETY: the meta is live, and checks the ids.
        unsafe { (self.new.library.relate)(self.new.meta, relation, from, to) };
    }

    /// Copies an entry of any type, as GStreamer does.
    fn copy(&mut self, old: Relations, id: u32) -> u32 {
        let (library, entry, target) = (old.library, old.entry(id), self.buffer.as_mut_ptr());
        // SAFETY: the entry is live. Its type's transform takes the references that the copy needs.
        self.add(|meta, copy| unsafe {
            let (type_, size): (*const EntryType, _) =
                ((library.type_of)(&entry), (library.size_of)(&entry));
            (library.add)(meta, type_, size, copy).copy_from((library.data)(old.meta, id), size);
            if let Some(transform) = (*type_).transform {
                // A mask takes no reference when its source is its target, so name another.
                let source = gst::Buffer::new();
                let kind = glib::Quark::from_static_str(glib::gstr!("gst-copy")).into_glib();
                let mut whole = GstMetaTransformCopy { region: 0, offset: 0, size: usize::MAX };
                transform(target, copy, source.as_mut_ptr(), kind, (&raw mut whole).cast());
            }
        })
    }

    fn add_box(&self, found: &Detection, Key { label, pixels: [x, y, w, h] }: Key) -> u32 {
        let add = self.new.library.add_box;
        // SAFETY: the meta is live.
        self.add(|meta, entry| _ = unsafe { add(meta, label, x, y, w, h, found.score, entry) })
    }

    fn add_track(&self, owner: u32, track_id: u64) {
        let (add, first_seen) = (self.new.library.add_track, gst::ffi::GST_CLOCK_TIME_NONE);
        // SAFETY: the meta is live.
        let track = self.add(|meta, entry| _ = unsafe { add(meta, track_id, first_seen, entry) });
        self.relate(RELATE_TO, owner, track);
    }

    fn add_mask(&self, owner: u32, found: &Detection, [x, y, w, h]: [u32; 4]) {
        let Some((library, mask)) = SEGMENTATION.as_ref().zip(found.mask.as_ref()) else { return };
        let Some(picture) = masks::picture(mask) else { return };
        let ids = &masks::REGION_IDS;
        // SAFETY: the meta is live, takes the picture, and copies the ids.
        let mask = self.add(|meta, entry| unsafe {
            let picture = picture.into_glib_ptr();
            (library.add_mask)(
                meta,
                picture,
                INSTANCE_MASK,
                ids.len(),
                ids.as_ptr(),
                x,
                y,
                w,
                h,
                entry,
            );
        });
        self.relate(RELATE_TO, owner, mask);
    }

    fn add_class(&self, (label, score): Class) {
        let add = self.new.library.add_class;
        // SAFETY: the meta is live.
        self.add(|meta, entry| _ = unsafe { add(meta, score, label, entry) });
    }

    /// Relates the entries that `new_ids` names as they were related in `old`.
    fn copy_edges(&self, old: Relations, edges: &[(u32, u32)], new_ids: &[Option<u32>]) {
        for (from, to) in edges {
            if let Some((new_from, new_to)) = new_ids[*from as usize].zip(new_ids[*to as usize]) {
                // SAFETY: the meta is live, and checks the ids.
                self.relate(
                    unsafe { (old.library.relation)(old.meta, *from, *to) },
                    new_from,
                    new_to,
                );
            }
        }
    }

    fn finish(self) {
        if let Some(replaced) = self.replaced {
            // SAFETY: the buffer is writable, and has this meta.
            unsafe { gst::ffi::gst_buffer_remove_meta(self.buffer.as_mut_ptr(), replaced.meta) };
        }
    }
}

/// Gives a plain copy of a buffer back the boxes that GStreamer 1.28.0 to 1.28.2 leave out.
pub(super) fn mend_copy(source: &gst::BufferRef, target: &mut gst::BufferRef) -> Option<()> {
    // SAFETY: neither is used after `finish`.
    let (old, copy) = unsafe { (Relations::find(source)?, Relations::find(target)?) };
    let dead = |kinds: Vec<Kind>| kinds.into_iter().filter(|kind| *kind == Kind::Dead).count();
    if dead(copy.kinds()) == 0 || copy.len() != old.len() - dead(old.kinds()) {
        return None;
    }
    let (graph, mut builder) = (old.graph(), Builder::new(target, old.len())?);
    let kinds = graph.kinds.iter().zip(0..);
    let new_ids: Vec<_> =
        kinds.map(|(kind, id)| (*kind != Kind::Dead).then(|| builder.copy(old, id))).collect();
    builder.copy_edges(old, &graph.edges, &new_ids);
    builder.finish();
    Some(())
}

/// Returns whether the buffer's relation meta now has all the boxes and classes.
pub(super) fn write(buffer: &mut gst::BufferRef, analytics: &Analytics, keys: &[Key]) -> bool {
    if LIBRARY.is_none() {
        return false;
    }
    let fits = keys.len() + analytics.classifications.len() <= MOST;
    let nothing = Analytics { geometry: analytics.geometry, ..Analytics::default() };
    let (analytics, keys) = if fits { (analytics, keys) } else { (&nothing, &[][..]) };
    rewrite(buffer, analytics, keys).is_some() && fits
}

fn rewrite(buffer: &mut gst::BufferRef, analytics: &Analytics, keys: &[Key]) -> Option<()> {
    // SAFETY: it is not used after `finish`.
    let old = unsafe { Relations::find(buffer) };
    let empty = || Graph { kinds: Vec::new(), edges: Vec::new(), neighbours: Vec::new() };
    let graph = old.map_or_else(empty, Relations::graph);
    // With no picture to count pixels in, boxes are not ours to judge.
    let boxes: Vec<_> = graph.all(Kind::Box).filter(|_| analytics.geometry.is_some()).collect();
    let records: Vec<_> = boxes.iter().filter_map(|id| Some(old?.record(&graph, *id))).collect();
    let frame = analytics.geometry.map(|geometry| geometry.size).unwrap_or_default();
    let pairs = records::pair(keys, &records, frame, true);

    // For each box, its old entry and whether that entry, its track and its mask still hold.
    let holding = |((found, key), paired): ((&Detection, &Key), &Option<usize>)| {
        paired.map(|index| {
            let record = &records[index];
            let is_placed = record.rect == records::rect(key.pixels.map(u32::cast_signed));
            let is_same =
                is_placed && record.label == key.label && record.score == Some(found.score);
            let has_mask = record.mask == found.mask && (is_placed || found.mask.is_none());
            (
                boxes[index],
                [is_same, record.track_id == found.track_id, has_mask || SEGMENTATION.is_none()],
            )
        })
    };
    let holding: Vec<_> =
        analytics.detections.iter().zip(keys).zip(&pairs.of_box).map(holding).collect();

    let mut is_dropped: Vec<_> = graph.kinds.iter().map(|kind| *kind == Kind::Dead).collect();
    for (id, _) in boxes.iter().zip(&pairs.is_taken).filter(|(_, is_taken)| !**is_taken) {
        is_dropped[*id as usize] = true;
    }
    // What described only boxes that are gone goes with them.
    for id in (0..graph.kinds.len() as u32).filter(|id| graph.kinds[*id as usize] != Kind::Box) {
        let mut owners = graph.related(id, Kind::Box).peekable();
        let is_orphan = owners.peek().is_some() && owners.all(|owner| is_dropped[owner as usize]);
        is_dropped[id as usize] |= is_orphan;
    }
    let mut edges = graph.edges.clone();
    for (id, [_, has_track, has_mask]) in holding.iter().flatten() {
        let parts = [(has_track, Kind::Track), (has_mask, Kind::Mask)];
        for part in parts.iter().filter(|part| !part.0).flat_map(|part| graph.related(*id, part.1))
        {
            edges.retain(|edge| *edge != (*id, part) && *edge != (part, *id));
            is_dropped[part as usize] |= graph.related(part, Kind::Box).all(|owner| owner == *id);
        }
    }
    let mut classes: Vec<_> = analytics.classifications.iter().map(records::class).collect();
    for id in graph.frame_classes() {
        let mut rest = classes.clone();
        if old?.classes(id).all(|class| records::take(&mut rest, class)) {
            classes = rest;
        } else {
            is_dropped[id as usize] = true;
        }
    }
    let all_hold = holding.iter().all(|old| old.is_some_and(|(_, holds)| holds == [true; 3]));
    if all_hold && classes.is_empty() && !is_dropped.contains(&true) {
        return Some(());
    }

    let parts = |found: &Detection| {
        1 + usize::from(found.track_id.is_some()) + usize::from(found.mask.is_some())
    };
    let entries = analytics.detections.iter().map(parts).sum::<usize>() + classes.len();
    let mut builder = Builder::new(buffer, entries.max(graph.kinds.len()))?;
    let mut new_ids = vec![None; graph.kinds.len()];
    let rows = || analytics.detections.iter().zip(keys).zip(&holding);
    for ((found, key), holding) in rows() {
        let new_id = match old.zip(*holding) {
            Some((old, (id, [true, ..]))) => builder.copy(old, id),
            _ => builder.add_box(found, *key),
        };
        if let Some((id, _)) = holding {
            new_ids[*id as usize] = Some(new_id);
        }
    }
    if let Some(old) = old {
        for (id, new_id) in new_ids.iter_mut().enumerate().filter(|(id, _)| !is_dropped[*id]) {
            new_id.get_or_insert_with(|| builder.copy(old, id as u32));
        }
        builder.copy_edges(old, &edges, &new_ids);
    }
    // The boxes came first, so each one's id is its index.
    for (((found, key), holding), id) in rows().zip(0..) {
        let [_, has_track, has_mask] = holding.map_or([false; 3], |(_, holds)| holds);
        if let Some(track_id) = found.track_id.filter(|_| !has_track) {
            builder.add_track(id, track_id);
        }
        if !has_mask {
            builder.add_mask(id, found, key.pixels);
        }
    }
    classes.into_iter().for_each(|class| builder.add_class(class));
    builder.finish();
    Some(())
}
