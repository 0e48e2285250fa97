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
use pyml_media::mp4::{boxes, four_bytes};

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
            && buffer.make_mut().copy_from_slice(change.offset, &change.bytes).is_ok()
        {
            gst::info!(CAT, obj = pad, "lengthening a trimmed movie by {} ns", change.time);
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

/// New bytes for the movie's duration.
struct Lengthening {
    offset: usize,
    bytes: Vec<u8>,
    /// The nanoseconds that they add.
    time: u64,
}

/// `None` unless `data` has a whole `moov` box with a trimmed track, as the demuxer pulls it from a file.
fn lengthening(data: &[u8]) -> Option<Lengthening> {
    let read = |at| four_bytes(data, at);
    let child = |parent: Range<u64>, kind| boxes(&read, parent, kind).next();
    let word = |at| read(at).map(|bytes| u64::from(u32::from_be_bytes(bytes)));
    // Version 1 of a box has times of 8 bytes, and version 0 of 4.
    let width = |full_box: &Range<u64>| Some(if read(full_box.start)?[0] == 1 { 8 } else { 4 });
    let time =
        |at, width| if width == 8 { Some(word(at)? << 32 | word(at + 4)?) } else { word(at) };
    let scale_at = |header: &Range<u64>| Some(header.start + 4 + 2 * width(header)?);
    let skipped = |track: Range<u64>| {
        let list = child(child(track.clone(), b"edts")?, b"elst")?;
        let scale = word(scale_at(&child(child(track, b"mdia")?, b"mdhd")?)?)?;
        let width = width(&list)?;
        let starts = (list.start + 8..list.end).step_by(2 * width as usize + 4);
        // An empty edit starts at -1.
        let starts = starts.filter_map(|entry| time(entry + width, width));
        starts
            .filter(|start| start >> (8 * width - 1) == 0)
            .max()?
            .checked_mul(SECOND)?
            .checked_div(scale)
    };
    let movie = child(0..data.len() as u64, b"moov")?;
    let skip = boxes(&read, movie.clone(), b"trak").filter_map(skipped).max()?;
    let header = child(movie, b"mvhd").filter(|_| skip >= LEAST_SKIP)?;
    let (width, at) = (width(&header)?, scale_at(&header)? + 4);
    let (scale, old) = (word(at - 4)?, time(at, width).filter(|it| *it > 0)?);
    let ticks = skip.checked_mul(scale)?.div_ceil(SECOND);
    let new = old.checked_add(ticks).filter(|it| it >> (8 * width - 1) == 0)?;
    let bytes = new.to_be_bytes()[8 - width as usize..].into();
    Some(Lengthening { offset: at as usize, bytes, time: (ticks * SECOND).checked_div(scale)? })
}
