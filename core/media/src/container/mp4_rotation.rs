//! Reads and writes the rotation of an MP4 or MOV file, which is a matrix in a track's header.

use std::ops::Range;

use super::mp4::{Reader, boxes, four_bytes};
use crate::Orientation;

/// The signs of the matrix's a, b, c and d, which take (x, y) to (ax + cy, bx + dy).
const MATRICES: [(&str, [i32; 4]); 7] = [
    ("rotate-90", [0, 1, -1, 0]),
    ("rotate-180", [-1, 0, 0, -1]),
    ("rotate-270", [0, -1, 1, 0]),
    ("flip-rotate-0", [-1, 0, 0, 1]),
    ("flip-rotate-90", [0, -1, -1, 0]),
    ("flip-rotate-180", [1, 0, 0, -1]),
    ("flip-rotate-270", [0, 1, 1, 0]),
];

/// Which of the matrix's nine numbers those are.
const PLACES: [u64; 4] = [0, 1, 3, 4];

/// A track header ends with the matrix, the width and the height.
const TAIL_BYTES: u64 = 44;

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

/// The value for an `image-orientation` tag. `None` if the video is stored upright.
pub fn tag(read: Reader<'_>, len: u64) -> Option<&'static str> {
    let matrix = find_matrix(read, len)?;
    let signs = PLACES
        .map(|place| i32::from_be_bytes(read(matrix + 4 * place).unwrap_or_default()).signum());
    MATRICES.iter().find(|row| row.1 == signs).map(|row| row.0)
}

/// Changes nothing unless `bytes` are whole boxes, with a `moov` box among them.
pub fn set(bytes: &mut [u8], orientation: Orientation) {
    let row = MATRICES.iter().find(|row| Orientation::named(row.0) == Some(orientation));
    let matrix = find_matrix(&|at| four_bytes(bytes, at), bytes.len() as u64);
    let Some(((_, signs), matrix)) = row.zip(matrix) else { return };
    for (place, sign) in PLACES.into_iter().zip(signs) {
        let at = (matrix + 4 * place) as usize;
        bytes[at..at + 4].copy_from_slice(&(sign << 16).to_be_bytes());
    }
}
