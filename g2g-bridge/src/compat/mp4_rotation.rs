//! g2g 0.12's MP4 demuxer ignores a track's display matrix, and its muxer always writes the
//! identity, so a phone's portrait clip is left sideways. This reads and writes the matrix.
//!
//! Test: `test_a_rotation_tag_is_applied_or_kept` in tests/g2g/ordinary/test_rotation.py.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use g2g_core::meta::Orientation::{self, *};
use g2g_core::{AsyncElement, G2gError, MemoryDomain, PipelinePacket, Transform};
use pyml_media::mp4::{Reader, boxes, four_bytes};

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

/// A larger `moov` box of a stream is not read. That of a day of video takes about a fifth of this.
const MOST_MOVIE_BYTES: u64 = 256 << 20;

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

fn orientation(read: Reader<'_>, len: u64) -> Option<Orientation> {
    let matrix = find_matrix(read, len)?;
    let signs = PLACES
        .map(|place| i32::from_be_bytes(read(matrix + 4 * place).unwrap_or_default()).signum());
    MATRICES.iter().find(|row| row.1 == signs).map(|row| row.0)
}

/// What makes the video of a regular MP4 or MOV file upright. `None` for any other file.
pub(crate) fn read(path: &Path) -> Option<Orientation> {
    let file = File::open(path).ok()?;
    let read = |at| {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    };
    orientation(&read, file.metadata().ok()?.len())
}

/// Goes ahead of an MP4 demuxer whose source can be read only once, and so learns the rotation
/// before the first frame leaves that.
#[derive(Default)]
pub(crate) struct MatrixReader {
    pub(crate) rotation: Arc<OnceLock<Orientation>>,
    /// The start of a top-level box, or as much of the `moov` box as has come.
    current: Vec<u8>,
    to_skip: u64,
}

impl MatrixReader {
    /// The size of the current box, or else of the part of its header that gives that.
    fn needed(&self) -> Result<u64, u64> {
        let number = |at| four_bytes(&self.current, at).map(|it| u64::from(u32::from_be_bytes(it)));
        match number(4).and(number(0)).ok_or(8_u64)? {
            1 => number(8).zip(number(12)).map(|(high, low)| (high << 32 | low).max(16)).ok_or(16),
            size @ 8.. => Ok(size),
            _ => Ok(u64::MAX),
        }
    }

    fn take(&mut self, mut bytes: &[u8]) {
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
                    let movie = std::mem::take(&mut self.current);
                    let found = orientation(&|at| four_bytes(&movie, at), size);
                    found.into_iter().for_each(|found| _ = self.rotation.set(found));
                    return self.to_skip = u64::MAX;
                }
                Ok(size) | Err(size) => (size - has) as usize,
            };
            if bytes.is_empty() {
                return;
            }
            let (taken, rest) = bytes.split_at(wanted.min(bytes.len()));
            self.current.extend(taken);
            bytes = rest;
        }
    }
}

impl PassThrough for MatrixReader {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        match packet {
            PipelinePacket::DataFrame(frame) => {
                self.take(frame.domain.as_system_slice().unwrap_or_default());
            }
            PipelinePacket::Flush => (self.current, self.to_skip) = Default::default(),
            _ => {}
        }
        Ok(true)
    }
}

impl AsyncElement for MatrixReader {
    pass_through_methods!();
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
            if let Some(matrix) = find_matrix(&|at| four_bytes(bytes, at), bytes.len() as u64) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn boxed(kind: &[u8; 4], contents: &[u8]) -> Vec<u8> {
        [&(contents.len() as u32 + 8).to_be_bytes()[..], kind, contents].concat()
    }

    #[test]
    fn the_rotation_of_a_stream_is_found_however_it_is_cut() {
        let header = [0, 1, 0, -1, 0, 0, 0, 0, 1, 64, 48].map(|it: i32| (it << 16).to_be_bytes());
        let movie = boxed(b"moov", &boxed(b"trak", &boxed(b"tkhd", header.as_flattened())));
        let large = [&1_u32.to_be_bytes()[..], b"mdat", &21_u64.to_be_bytes(), b"moov!"].concat();
        let file = [boxed(b"ftyp", b"isom"), boxed(b"free", b""), large, movie].concat();
        for len in 1..=file.len() {
            let mut reader = MatrixReader::default();
            file.chunks(len).for_each(|chunk| reader.take(chunk));
            assert_eq!(reader.rotation.get(), Some(&Rotate90Cw), "in chunks of {len}");
        }
    }
}
