//! Finds the boxes of an MP4 or MOV file, for the backends' work-arounds.

use std::ops::Range;

/// More boxes than this in one parent are not read.
const MOST_BOXES: usize = 1024;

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
