//! Memory that upstream writes frames into, and that every worker process can map.
//!
//! It is one file, so a frame costs no descriptor, and any element's workers can read it in place.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Weak};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use pyml_media::{Plane, Shape, View};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use serde::{Deserialize, Serialize};

use super::area::room;

/// A part of the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Region {
    start: u64,
    len: usize,
}

/// Where a frame is in the arena.
#[derive(Serialize, Deserialize)]
pub(crate) struct Location {
    pub(super) region: Region,
    /// Each plane's offset in the region, stride and shape.
    planes: Vec<(usize, isize, Shape)>,
}

pub(crate) struct Arena {
    file: File,
    /// A child that was forked has the file too, and must leave it alone.
    process: u32,
    /// The regions that are in use, in order, each with its address.
    regions: Mutex<Vec<(Region, usize)>>,
}

static CURRENT: Mutex<Weak<Arena>> = Mutex::new(Weak::new());

impl Arena {
    /// This process's, which lasts while it has a worker or a block.
    pub(super) fn get() -> io::Result<Arc<Self>> {
        let mut current = CURRENT.lock();
        if let Some(arena) = current.upgrade().filter(|arena| arena.is_ours()) {
            return Ok(arena);
        }
        let file = memfd_create("pyml-pool", MemfdFlags::CLOEXEC)?.into();
        let arena = Arc::new(Self { file, process: std::process::id(), regions: Mutex::default() });
        *current = Arc::downgrade(&arena);
        Ok(arena)
    }

    /// Whether a worker process would be given this very memory, and not a copy.
    pub(crate) fn holds(view: &View) -> bool {
        CURRENT.lock().upgrade().is_some_and(|arena| arena.locate(view).is_some())
    }

    fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub(super) fn is_in_use(&self, region: Region) -> bool {
        self.regions.lock().binary_search_by_key(&(region.start, region.len), key).is_ok()
    }

    /// `None` unless all of the frame is in one block.
    pub(super) fn locate(&self, view: &View) -> Option<Location> {
        let has = |(region, base): &(Region, usize), address: usize| {
            (*base..base + region.len).contains(&address)
        };
        let first = view.planes().first().filter(|_| view.device().is_none())?.address;
        let found @ (region, base) = *self.regions.lock().iter().find(|it| has(it, first))?;
        let place = |plane: &Plane| {
            let ends = [0, plane.shape.rows.checked_sub(1)?].map(|row| plane.row(row) as usize);
            let last = plane.shape.row_bytes.checked_sub(1)?;
            (ends.iter().all(|row| has(&found, *row) && has(&found, row + last)))
                .then(|| (plane.address - base, plane.stride, plane.shape))
        };
        Some(Location { region, planes: view.planes().iter().map(place).collect::<Option<_>>()? })
    }
}

fn key((region, _): &(Region, usize)) -> (u64, usize) {
    (region.start, region.len)
}

fn options(region: Region) -> MmapOptions {
    let mut options = MmapOptions::new();
    options.offset(region.start).len(region.len);
    options
}

/// Memory for one frame, which a worker process reads and writes in place. It starts on a page.
pub struct SharedBlock {
    arena: Arc<Arena>,
    region: Region,
    map: MmapRaw,
}

impl SharedBlock {
    pub fn new(len: usize) -> io::Result<Self> {
        let (arena, len) = (Arena::get()?, room(len));
        let mut regions = arena.regions.lock();
        // The first gap that is large enough, so that the file does not grow for ever.
        let (mut place, mut start) = (0, 0);
        while let Some((used, _)) = regions.get(place).filter(|it| it.0.start - start < len as u64)
        {
            (place, start) = (place + 1, used.start + used.len as u64);
        }
        if place == regions.len() {
            arena.file.set_len(start + len as u64)?;
        }
        let region = Region { start, len };
        let map = options(region).map_raw(&arena.file)?;
        regions.insert(place, (region, map.as_ptr() as usize));
        drop(regions);
        Ok(Self { arena, region, map })
    }

    pub fn address(&self) -> *mut u8 {
        self.map.as_mut_ptr()
    }

    /// Whether it is as large as a new block of `len` bytes.
    pub fn suits(&self, len: usize) -> bool {
        self.region.len == room(len)
    }
}

impl Drop for SharedBlock {
    /// Frees the pages, although workers may still map them.
    fn drop(&mut self) {
        if self.arena.is_ours() {
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            // If it fails, the next block in this place gets them.
            let _ = fallocate(&self.arena.file, hole, self.region.start, self.region.len as u64);
            self.arena.regions.lock().retain(|(region, _)| *region != self.region);
        }
    }
}

/// A worker's mappings of the arena. They last, since each page of a new one costs a fault.
pub(super) struct Mappings {
    file: Arc<File>,
    maps: HashMap<(Region, bool), Arc<MmapRaw>>,
}

impl Mappings {
    pub(super) fn new(file: Arc<File>) -> Self {
        Self { file, maps: HashMap::new() }
    }

    /// The view holds as long as the map. Unless it is `writable`, the kernel refuses a write.
    pub(super) fn open(
        &mut self,
        location: &Location,
        writable: bool,
    ) -> io::Result<(View, Arc<MmapRaw>)> {
        let map = match self.maps.entry((location.region, writable)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(match writable {
                true => options(location.region).map_raw(&*self.file)?,
                false => options(location.region).map_raw_read_only(&*self.file)?,
            })),
        };
        let plane = |&(offset, stride, shape): &(usize, isize, Shape)| Plane {
            address: map.as_ptr() as usize + offset,
            stride,
            shape,
        };
        Ok((View::new(location.planes.iter().map(plane)), map.clone()))
    }

    pub(super) fn close(&mut self, region: Region) {
        for writable in [false, true] {
            self.maps.remove(&(region, writable));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    /// One test, since the arena is the process's.
    #[test]
    fn blocks_are_found_by_address_and_give_their_pages_and_their_place_back() {
        const LEN: usize = 1 << 20;
        let [first, second] = [LEN; 2].map(|len| SharedBlock::new(len).unwrap());
        let arena = Arena::get().unwrap();
        let inside = View::flat(first.address() as usize + 5, LEN - 5);
        assert!(Arena::holds(&inside) && !Arena::holds(&View::flat(inside.address(), LEN)));

        let mut mappings = Mappings::new(arena.file.try_clone().unwrap().into());
        let (theirs, _map) = mappings.open(&arena.locate(&inside).unwrap(), false).unwrap();
        // SAFETY: both are mapped.
        let read = unsafe {
            (inside.address() as *mut u8).write(7);
            (theirs.address() as *const u8).read()
        };
        assert_eq!(read, 7);

        let (region, pages) = (first.region, || arena.file.metadata().unwrap().blocks());
        assert!(pages() > 0 && arena.is_in_use(region));
        drop(first);
        assert!(pages() == 0 && !arena.is_in_use(region) && !Arena::holds(&inside));
        let [large, small] = [2 * LEN, LEN].map(|len| SharedBlock::new(len).unwrap());
        assert!(large.region.start > second.region.start && small.region == region);
    }
}
