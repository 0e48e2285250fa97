//! `qtdemux` in GStreamer 1.22 ends a track at its first key frame that lies past the movie's duration,
//! counted from before the edit list's start. A file that was cut without encoding it again, as by
//! `ffmpeg -ss 4 -t 3 -c copy`, then loses its last frames or all of them. 1.28 and g2g do not.
//! This lengthens the movie in the header that the demuxer reads, and answers for the real duration.
//! Test: `test_a_file_that_was_cut_between_key_frames_is_whole` in tests/g2g/ordinary/test_timing.py.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use pyml_media::mp4::{Reader, boxes, four_bytes};

use crate::log::CAT;
use crate::topology::{Mark, pipeline_of};

const SECOND: u64 = 1_000_000_000;
/// An edit list that skips less is that of B-frames or of an audio encoder's delay.
const LEAST_SKIP: u64 = SECOND / 4;

/// Covers each `qtdemux` that is or will be in the pipeline of `element`.
pub(crate) fn watch(element: &gst::Element) {
    static WATCHED: Mark = Mark::new("pyml-watches-qtdemux");
    let Ok(pipeline) = pipeline_of(element).downcast::<gst::Bin>() else { return };
    if gst::version() < (1, 28, 0, 0) && WATCHED.set(&pipeline) {
        pipeline.connect_deep_element_added(|_, _, element| cover(element));
        pipeline.iterate_recurse().into_iter().flatten().for_each(|element| cover(&element));
    }
}

fn cover(demuxer: &gst::Element) {
    let is_qtdemux = demuxer.factory().is_some_and(|factory| factory.name() == "qtdemux");
    let Some(sink) = demuxer.static_pad("sink").filter(|_| is_qtdemux) else { return };
    let added = Arc::<AtomicU64>::default();
    let known = added.clone();
    sink.add_probe(PadProbeType::BUFFER, move |pad, info| {
        if let Some(buffer) = info.buffer_mut()
            && let Some(change) = buffer.map_readable().ok().and_then(|it| lengthening(&it))
        {
            gst::debug!(CAT, obj = pad, "lengthening the movie by {} ns", change.time);
            for (offset, bytes) in change.durations {
                buffer.make_mut().copy_from_slice(offset, &bytes).expect("it was read from there");
            }
            known.store(change.time, Relaxed);
        }
        PadProbeReturn::Ok
    });
    demuxer.connect_pad_added(move |_, src| {
        let added = added.clone();
        src.add_probe(PadProbeType::QUERY_UPSTREAM | PadProbeType::PULL, move |_, info| {
            if let Some(gst::QueryViewMut::Duration(query)) =
                info.query_mut().map(|it| it.view_mut())
                && let gst::GenericFormattedValue::Time(Some(duration)) = query.result()
            {
                query.set(
                    duration.saturating_sub(gst::ClockTime::from_nseconds(added.load(Relaxed))),
                );
            }
            PadProbeReturn::Ok
        });
    });
}

#[derive(Default)]
struct Lengthening {
    /// Each with its offset.
    durations: Vec<(usize, Vec<u8>)>,
    /// The nanoseconds that the movie gains.
    time: u64,
}

/// The duration in an `mvhd` or `mdhd` box.
struct Duration {
    offset: u64,
    width: u64,
    scale: u64,
    nanoseconds: u64,
}

impl Duration {
    fn read(read: Reader<'_>, header: Range<u64>) -> Option<Self> {
        let width = width(read, &header)?;
        let offset = header.start + 8 + 2 * width;
        let scale = number(read, offset - 4, 4)?;
        let nanoseconds = number(read, offset, width)?.mul_div_floor(SECOND, scale.max(1))?;
        (scale > 0).then_some(Self { offset, width, scale, nanoseconds })
    }

    fn set_to(&self, nanoseconds: u64) -> Option<(usize, Vec<u8>)> {
        let ticks = nanoseconds.mul_div_ceil(self.scale, SECOND)?;
        let bytes = ticks.to_be_bytes()[8 - self.width as usize..].into();
        (!is_negative(ticks, self.width)).then_some((self.offset as usize, bytes))
    }
}

/// Version 1 of a box has times of 8 bytes, and version 0 of 4.
fn width(read: Reader<'_>, full_box: &Range<u64>) -> Option<u64> {
    Some(if read(full_box.start)?[0] == 1 { 8 } else { 4 })
}

fn number(read: Reader<'_>, at: u64, width: u64) -> Option<u64> {
    let mut words = (at..at + width).step_by(4).map(read);
    words.try_fold(0, |number, word| Some(number << 32 | u64::from(u32::from_be_bytes(word?))))
}

fn is_negative(number: u64, width: u64) -> bool {
    number >> (8 * width - 1) != 0
}

/// `None` unless `data` has a whole `moov` box, as it does when the demuxer pulls from a file.
fn lengthening(data: &[u8]) -> Option<Lengthening> {
    let read = |at| four_bytes(data, at);
    let child = |parent: &Range<u64>, kind| boxes(&read, parent.clone(), kind).next();
    let duration =
        |track: &Range<u64>| Duration::read(&read, child(&child(track, b"mdia")?, b"mdhd")?);
    let skipped = |track: Range<u64>| {
        let list = child(&child(&track, b"edts")?, b"elst")?;
        let width = width(&read, &list)?;
        let entries = (list.start + 8..list.end).step_by(2 * width as usize + 4);
        let starts = entries.filter_map(|entry| number(&read, entry + width, width));
        // An empty edit starts at -1.
        let start = starts.filter(|start| !is_negative(*start, width)).max()?;
        start.mul_div_ceil(SECOND, duration(&track)?.scale)
    };
    let movie = child(&(0..data.len() as u64), b"moov")?;
    let tracks = || boxes(&read, movie.clone(), b"trak");
    let lengthen = || {
        let time = tracks().filter_map(skipped).max().filter(|skip| *skip >= LEAST_SKIP)?;
        let old = Duration::read(&read, child(&movie, b"mvhd")?).filter(|it| it.nanoseconds > 0)?;
        let new = old.nanoseconds.checked_add(time)?;
        // The demuxer takes a track with under a fifth of the movie's length for a preview image.
        let (least, endangered) = (new / 4, old.nanoseconds / 5..new / 4);
        let short = tracks().filter_map(|track| duration(&track));
        let short = short.filter(|it| endangered.contains(&it.nanoseconds));
        let durations = short.map(|it| it.set_to(least)).chain([old.set_to(new)]);
        Some(Lengthening { durations: durations.collect::<Option<_>>()?, time })
    };
    Some(lengthen().unwrap_or_default())
}
