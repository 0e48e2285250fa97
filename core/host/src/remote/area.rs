//! Memory for the pixels that go one way between two processes.

use std::fs::File;
use std::io;
use std::sync::Arc;

use memmap2::{MmapMut, MmapOptions, MmapRaw};
use serde::{Deserialize, Serialize};

/// A multiple of every page size.
const GRAIN: usize = 1 << 16;

/// The part of an area that a message is about.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    start: u64,
    pub(super) len: usize,
}

/// With a `file`, both processes map the same memory. Without, each has its
/// own, and the channel carries the bytes.
#[derive(Default)]
pub(super) struct Area {
    file: Option<File>,
    start: u64,
    map: Option<Arc<MmapRaw>>,
}

impl Area {
    pub(super) fn new(file: Option<File>) -> Self {
        Self { file, ..Self::default() }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.file.is_some()
    }

    /// Makes room for what this process is about to write.
    pub(super) fn reserve(&mut self, len: usize) -> io::Result<Extent> {
        let extent = Extent { start: self.start, len };
        if let Some(file) = self.file.as_ref().filter(|_| !self.holds(extent)) {
            file.set_len(extent.start + room(len) as u64)?;
        }
        self.open(extent).map(|()| extent)
    }

    /// Makes `extent` the memory at [`address`](Self::address).
    pub(super) fn open(&mut self, extent: Extent) -> io::Result<()> {
        if !self.holds(extent) {
            let len = room(extent.len);
            let map = match &self.file {
                Some(file) => MmapOptions::new().offset(extent.start).len(len).map_raw(file)?,
                None => MmapMut::map_anon(len)?.into(),
            };
            (self.start, self.map) = (extent.start, Some(map.into()));
        }
        Ok(())
    }

    fn holds(&self, extent: Extent) -> bool {
        self.start == extent.start && self.map.as_ref().is_some_and(|map| map.len() >= extent.len)
    }

    /// Keeps the open extent mapped.
    pub(super) fn map(&self) -> &Arc<MmapRaw> {
        self.map.as_ref().expect("an extent is open")
    }

    pub(super) fn address(&self) -> usize {
        self.map().as_ptr() as usize
    }

    /// Whether something other than the area holds its map.
    pub(super) fn is_kept(&self) -> bool {
        self.map.as_ref().is_some_and(|map| Arc::strong_count(map) > 1)
    }

    /// Leaves the memory so far to whoever kept it. The next extent comes after it.
    pub(super) fn retire(&mut self) {
        self.start += self.map.take().map_or(0, |map| map.len() as u64);
    }
}

pub(super) fn room(len: usize) -> usize {
    len.max(1).next_multiple_of(GRAIN)
}
