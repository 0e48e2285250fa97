//! Edits the `moov` box of an MP4 file on its way into `qtdemux`.
//! Test: `test_a_cut_file_with_short_audio_is_whole` in tests/g2g/ordinary/test_timing.py.

use std::ops::Range;

use gst::prelude::*;
use gst::{EventType, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;
use pyml_media::container::mp4::{MovieFinder, boxes, four_bytes};
use pyml_media::container::mp4_rotation;

pub(super) const SECOND: u64 = 1_000_000_000;

/// Bytes that start with a whole `moov` box. Each range is that of a box's contents.
pub(super) struct Movie<'a> {
    bytes: &'a mut [u8],
    contents: Range<u64>,
}

/// The duration in an `mvhd` or `mdhd` box, or in an entry of an edit list.
pub(super) struct Duration {
    offset: usize,
    width: usize,
    scale: u64,
    pub(super) nanoseconds: u64,
}

impl Movie<'_> {
    pub(super) fn find(&self, parent: &Range<u64>, path: &[&[u8; 4]]) -> Option<Range<u64>> {
        let read = |at| four_bytes(self.bytes, at);
        path.iter().try_fold(parent.clone(), |parent, kind| boxes(&read, parent, kind).next())
    }

    pub(super) fn tracks(&self) -> Vec<Range<u64>> {
        boxes(&|at| four_bytes(self.bytes, at), self.contents.clone(), b"trak").collect()
    }

    pub(super) fn rotation_tag(&self) -> Option<&'static str> {
        mp4_rotation::tag(&|at| four_bytes(self.bytes, at), self.contents.end)
    }

    /// Whether it has VP9 video, all of which is full range and names no matrix.
    pub(super) fn has_full_range_vp9(&self) -> bool {
        const UNSPECIFIED: u64 = 2;
        let is_full = |track: &Range<u64>| {
            // The child boxes follow 8 bytes of fields in the table, and 78 in an entry for video.
            let table = self.find(track, &[b"mdia", b"minf", b"stbl", b"stsd"])?;
            let entry = self.find(&(table.start + 8..table.end), &[b"vp09"])?;
            let header = self.find(&(entry.start + 78..entry.end), &[b"vpcC"])?;
            let [version, flags, matrix] = [0, 6, 9].map(|at| self.number(header.start + at, 1));
            Some(version? == 1 && flags? & 1 == 1 && matrix? == UNSPECIFIED)
        };
        self.tracks().iter().filter_map(is_full).min() == Some(true)
    }

    /// Version 1 of a box has times of 8 bytes, and version 0 of 4.
    fn width(&self, full_box: &Range<u64>) -> Option<usize> {
        Some(if self.number(full_box.start, 1)? == 1 { 8 } else { 4 })
    }

    pub(super) fn number(&self, at: u64, width: usize) -> Option<u64> {
        let digits = self.bytes.get(at as usize..)?.get(..width)?;
        Some(digits.iter().fold(0, |number, digit| number << 8 | u64::from(*digit)))
    }

    /// That of a track, or else of the whole movie. `None` if it is unknown.
    pub(super) fn duration(&self, track: Option<&Range<u64>>) -> Option<Duration> {
        let header = match track {
            Some(track) => self.find(track, &[b"mdia", b"mdhd"])?,
            None => self.find(&self.contents, &[b"mvhd"])?,
        };
        let width = self.width(&header)?;
        let offset = header.start + 8 + 2 * width as u64;
        let scale = self.number(offset - 4, 4).filter(|scale| *scale > 0)?;
        self.duration_at(offset, width, scale)
    }

    fn duration_at(&self, offset: u64, width: usize, scale: u64) -> Option<Duration> {
        let ticks = self.number(offset, width).filter(|it| *it > 0 && !is_negative(*it, width))?;
        let nanoseconds = ticks.mul_div_floor(SECOND, scale)?;
        Some(Duration { offset: offset as usize, width, scale, nanoseconds })
    }

    /// The offset of each entry of a track's edit list, and the width of its times.
    fn edits(&self, track: &Range<u64>) -> Option<(impl Iterator<Item = u64> + use<>, usize)> {
        let list = self.find(track, &[b"edts", b"elst"])?;
        let width = self.width(&list)?;
        Some(((list.start + 8..list.end).step_by(2 * width + 4), width))
    }

    pub(super) fn last_edit(&self, track: &Range<u64>) -> Option<Duration> {
        let (entries, width) = self.edits(track)?;
        self.duration_at(entries.last()?, width, self.duration(None)?.scale)
    }

    /// The most nanoseconds that a track has before the start of an edit. `None` for fragments.
    pub(super) fn skipped(&self) -> Option<u64> {
        let of = |track: &Range<u64>| {
            let (entries, width) = self.edits(track)?;
            let starts = entries.filter_map(|entry| self.number(entry + width as u64, width));
            // An empty edit starts at -1.
            let start = starts.filter(|start| !is_negative(*start, width)).max()?;
            start.mul_div_ceil(SECOND, self.duration(Some(track))?.scale)
        };
        let is_whole = self.find(&self.contents, &[b"mvex"]).is_none();
        self.tracks().iter().filter_map(of).max().filter(|_| is_whole)
    }

    /// Returns the nanoseconds after rounding, or `None` if they do not fit.
    pub(super) fn set(&mut self, duration: &Duration, nanoseconds: u64) -> Option<u64> {
        let &Duration { offset, width, scale, .. } = duration;
        let ticks =
            nanoseconds.mul_div_ceil(scale, SECOND).filter(|it| !is_negative(*it, width))?;
        self.bytes[offset..][..width].copy_from_slice(&ticks.to_be_bytes()[8 - width..]);
        ticks.mul_div_floor(SECOND, scale)
    }
}

fn is_negative(number: u64, width: usize) -> bool {
    number >> (8 * width - 1) != 0
}

fn contents(bytes: &[u8]) -> Option<Range<u64>> {
    boxes(&|at| four_bytes(bytes, at), 0..bytes.len() as u64, b"moov").next()
}

/// What is pushed to the demuxer, as from a server or a pipe.
#[derive(Default)]
struct Stream {
    finder: MovieFinder,
    has_had_movie: bool,
    /// The first buffer that is held back, and the bytes of them all.
    held: Option<(gst::Buffer, Vec<u8>)>,
}

impl Stream {
    /// Holds the pieces of the box back, and then puts them all in `buffer`. Returns whether that
    /// is to be pushed.
    fn take(&mut self, buffer: &mut gst::Buffer, change: impl Fn(&mut [u8])) -> bool {
        let Ok(piece) = buffer.clone().into_mapped_buffer_readable() else { return true };
        let found = self.finder.take(&piece);
        if found.is_none() && self.held.is_none() && !self.finder.is_gathering() {
            return true;
        }
        let (first, mut bytes) = self.held.take().unwrap_or_else(|| (buffer.clone(), Vec::new()));
        bytes.extend_from_slice(&piece);
        if self.finder.is_gathering() {
            self.held = Some((first, bytes));
            return false;
        }
        if let Some((movie, after)) = found {
            let start = bytes.len() - after - movie.len();
            change(&mut bytes[start..]);
            self.has_had_movie = true;
        }
        let offset_end = buffer.offset_end();
        *buffer = first;
        buffer.make_mut().replace_all_memory(gst::Memory::from_mut_slice(bytes));
        buffer.make_mut().set_offset_end(offset_end);
        true
    }
}

/// Calls `change` with the box of each file that reaches `sink`.
pub(super) fn edit(
    sink: &gst::Pad,
    change: impl Fn(&gst::Pad, &mut Movie) + Send + Sync + 'static,
) {
    let stream = Mutex::new(Stream::default());
    sink.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        let change = |bytes: &mut [u8]| {
            if let Some(contents) = contents(bytes) {
                change(pad, &mut Movie { bytes, contents });
            }
        };
        let (is_pulled, mut stream) = (info.mask.contains(PadProbeType::PULL), stream.lock());
        match info.event().map(|event| event.type_()) {
            Some(EventType::StreamStart) => *stream = Stream::default(),
            // The demuxer has skipped the samples, to find the box after them.
            Some(EventType::Segment) if !stream.has_had_movie => *stream = Stream::default(),
            _ => {}
        }
        let Some(buffer) = info.buffer_mut() else { return PadProbeReturn::Ok };
        if !is_pulled {
            return match stream.take(buffer, change) {
                true => PadProbeReturn::Ok,
                // With `Drop`, the bindings make GStreamer 1.22 free a buffer that is no longer there.
                false => PadProbeReturn::Handled,
            };
        }
        // The demuxer pulls the box in one piece.
        if buffer.map_readable().is_ok_and(|bytes| contents(&bytes).is_some()) {
            buffer.make_mut().map_writable().iter_mut().for_each(|bytes| change(bytes));
        }
        PadProbeReturn::Ok
    });
}
