//! g2g 0.12's MP4 demuxer ignores a track's display matrix, and its muxer always writes the
//! identity, so a phone's portrait clip is left sideways. This reads and writes the matrix.
//!
//! Test: `test_a_rotation_tag_is_applied_or_kept` in tests/g2g/ordinary/test_rotation.py.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use g2g_core::meta::Orientation::{self, *};
use g2g_core::{AsyncElement, G2gError, MemoryDomain, PipelinePacket, Transform};

use crate::pass_through::{PassThrough, pass_through_methods};

/// The signs of the matrix's a, b, c and d, which take (x, y) to (ax + cy, bx + dy).
const MATRICES: [(Orientation, [i32; 4]); 7] = [
    (Rotate90Cw, [0, 1, -1, 0]),
    (Rotate180, [-1, 0, 0, -1]),
    (Rotate90Ccw, [0, -1, 1, 0]),
    (HorizontalMirror, [-1, 0, 0, 1]),
    (VerticalMirror, [1, 0, 0, -1]),
    (Transpose, [0, 1, 1, 0]),
    (Transverse, [0, -1, -1, 0]),
];

/// Which of the matrix's nine numbers those are.
const PLACES: [u64; 4] = [0, 1, 3, 4];

/// A track header ends with the matrix, the width and the height.
const TAIL_BYTES: u64 = 44;

/// More boxes than this in one parent are not read.
const MOST_BOXES: usize = 1024;

/// Gives the four bytes at an offset.
type Reader<'a> = &'a dyn Fn(u64) -> Option<[u8; 4]>;

/// The contents of each box of this type in `parent`.
fn boxes<'a>(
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

/// Where the matrix of the first track that has a width is.
fn find_matrix(read: Reader<'_>, len: u64) -> Option<u64> {
    let tracks = boxes(read, 0..len, b"moov").flat_map(|movie| boxes(read, movie, b"trak"));
    let mut headers = tracks.flat_map(|track| boxes(read, track, b"tkhd"));
    let is_video = |header: &Range<u64>| {
        header.end - header.start >= TAIL_BYTES
            && read(header.end - 8).is_some_and(|it| it != [0; 4])
    };
    Some(headers.find(is_video)?.end - TAIL_BYTES)
}

/// What makes the video of an MP4 or MOV file upright. `None` for any other file.
pub(crate) fn read(path: &Path) -> Option<Orientation> {
    // To open a pipe would take its data from the pipeline.
    let len = path.metadata().ok().filter(|about| about.is_file())?.len();
    let file = File::open(path).ok()?;
    let read = |at| {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    };
    let matrix = find_matrix(&read, len)?;
    let signs = PLACES
        .map(|place| i32::from_be_bytes(read(matrix + 4 * place).unwrap_or_default()).signum());
    MATRICES.iter().find(|row| row.1 == signs).map(|row| row.0)
}

/// Follows an MP4 muxer, and sets the matrix in the header that it makes.
pub(crate) struct MatrixWriter(Box<dyn Fn() -> Option<Orientation> + Send>);

impl MatrixWriter {
    pub(crate) fn new(rotation: impl Fn() -> Option<Orientation> + Send + 'static) -> Self {
        Self(Box::new(rotation))
    }
}

impl PassThrough for MatrixWriter {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if let PipelinePacket::DataFrame(frame) | PipelinePacket::Overwrite { frame, .. } = packet
            && let MemoryDomain::System(data) = &mut frame.domain
            && let Some((_, signs)) = MATRICES.iter().find(|row| Some(row.0) == self.0())
        {
            let bytes = data.as_slice();
            let read = |at: u64| bytes.get(usize::try_from(at).ok()?..)?.first_chunk().copied();
            if let Some(matrix) = find_matrix(&read, bytes.len() as u64) {
                for (place, sign) in PLACES.into_iter().zip(signs) {
                    let at = (matrix + 4 * place) as usize;
                    data.as_mut_slice()[at..at + 4].copy_from_slice(&(sign << 16).to_be_bytes());
                }
            }
        }
        Ok(true)
    }
}

impl AsyncElement for MatrixWriter {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}
