//! Finds the boxes of an MP4 or MOV file.

use std::ops::Range;

/// More boxes than this in one parent are not read.
const MOST_BOXES: usize = 1024;
/// A larger `moov` box of a stream is not read. That of a day of video takes about a fifth of this.
const MOST_MOVIE_BYTES: u64 = 256 << 20;

/// Gives the four bytes at an offset.
pub type Reader<'a> = &'a dyn Fn(u64) -> Option<[u8; 4]>;

/// For a [`Reader`] of memory.
pub fn four_bytes(bytes: &[u8], at: u64) -> Option<[u8; 4]> {
    bytes.get(usize::try_from(at).ok()?..)?.first_chunk().copied()
}

/// The contents of each box of this type in `parent`.
pub fn boxes<'a>(
    read: Reader<'a>,
    parent: Range<u64>,
    kind: &'a [u8; 4],
) -> impl Iterator<Item = Range<u64>> {
    let mut start = parent.start;
    let next = move || {
        let number = |at| read(at).map(|bytes| u64::from(u32::from_be_bytes(bytes)));
        let (header, size) = match number(start).filter(|_| start < parent.end)? {
            0 => (8, parent.end - start),
            1 => (16, number(start + 8)? << 32 | number(start + 12)?),
            size => (8, size),
        };
        let end = start.checked_add(size).filter(|end| size >= header && *end <= parent.end)?;
        let found = (read(start + 4)?, start + header..end);
        start = end;
        Some(found)
    };
    std::iter::from_fn(next).take(MOST_BOXES).filter(move |it| it.0 == *kind).map(|it| it.1)
}

/// Picks the first `moov` box out of a file that arrives in pieces, from any top-level box on.
#[derive(Default)]
pub struct MovieFinder {
    /// The start of a top-level box, or as much of the `moov` box as has come.
    current: Vec<u8>,
    to_skip: u64,
}

impl MovieFinder {
    /// Whether the bytes so far end inside what is, or may be, the `moov` box.
    pub fn is_gathering(&self) -> bool {
        !self.current.is_empty()
    }

    /// The size of the current box, or else of the part of its header that gives that.
    fn needed(&self) -> Result<u64, u64> {
        let number = |at| four_bytes(&self.current, at).map(|it| u64::from(u32::from_be_bytes(it)));
        match number(4).and(number(0)).ok_or(8_u64)? {
            1 => number(8).zip(number(12)).map(|(high, low)| (high << 32 | low).max(16)).ok_or(16),
            size @ 8.. => Ok(size),
            _ => Ok(u64::MAX),
        }
    }

    /// If `bytes` complete the box, returns it and how many of them come after it.
    pub fn take(&mut self, mut bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
        loop {
            let skipped = self.to_skip.min(bytes.len() as u64);
            (bytes, self.to_skip) = (&bytes[skipped as usize..], self.to_skip - skipped);
            let (has, is_movie) =
                (self.current.len() as u64, self.current.get(4..8) == Some(b"moov"));
            let wanted = match self.needed() {
                Ok(size) if !is_movie || size > MOST_MOVIE_BYTES => {
                    (self.current, self.to_skip) = (Vec::new(), size - has);
                    continue;
                }
                Ok(size) if size == has => {
                    self.to_skip = u64::MAX;
                    return Some((std::mem::take(&mut self.current), bytes.len()));
                }
                Ok(size) | Err(size) => (size - has) as usize,
            };
            if bytes.is_empty() {
                return None;
            }
            let (taken, rest) = bytes.split_at(wanted.min(bytes.len()));
            self.current.extend(taken);
            bytes = rest;
        }
    }
}
