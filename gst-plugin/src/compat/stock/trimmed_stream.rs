//! When it is fed from a server or a pipe, `qtdemux` in GStreamer 1.22 to 1.28 ends each of several
//! tracks 2 s after the end of its edit list, counted from before the list's start. A file with audio that
//! was cut long after a key frame then loses its last frames or all of them. This lengthens the edits in
//! the header that the demuxer reads, and ends its segments with the movie.
//! Test: `test_a_cut_file_with_short_audio_is_whole` in tests/g2g/ordinary/test_timing.py.

use std::sync::Arc;

use gst::prelude::*;
use gst::{ClockTime, PadProbeData, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::movie::{Movie, SECOND};
use crate::log::CAT;

/// Returns what edits the header.
pub(super) fn correct(demuxer: &gst::Element) -> impl Fn(&gst::Pad, &mut Movie) + use<> {
    let end = Arc::<Mutex<Option<ClockTime>>>::default();
    let known = end.clone();
    demuxer.connect_pad_added(move |_, src| {
        let end = end.clone();
        src.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(gst::EventView::Segment(event)) = info.event().map(|it| it.view())
                && let Some(segment) = end.lock().and_then(|end| ended(event.segment(), end))
            {
                let event = gst::event::Segment::builder(&segment).seqnum(event.seqnum());
                info.data = Some(PadProbeData::Event(event.build()));
            }
            PadProbeReturn::Ok
        });
    });
    move |pad, movie| *known.lock() = lengthen(pad, movie)
}

/// Returns the movie's duration, if it has changed the edits.
fn lengthen(pad: &gst::Pad, movie: &mut Movie) -> Option<ClockTime> {
    let is_affected = pad.mode() == gst::PadMode::Push && movie.tracks().len() > 1;
    let most = movie.skipped().filter(|most| is_affected && *most > SECOND)?;
    let whole = ClockTime::try_from(movie.duration(None)?.nanoseconds).ok()?;
    gst::debug!(CAT, obj = pad, "lengthening the edits by {most} ns");
    for track in movie.tracks() {
        if let Some(edit) = movie.last_edit(&track) {
            movie.set(&edit, edit.nanoseconds.saturating_add(most));
        }
    }
    Some(whole)
}

/// `None` unless the segment goes on past the stream time `end`.
fn ended(segment: &gst::Segment, end: ClockTime) -> Option<gst::FormattedSegment<ClockTime>> {
    let mut segment = segment.downcast_ref::<ClockTime>()?.clone();
    let stop = segment.start()?.checked_add(end.saturating_sub(segment.time()?))?;
    let is_longer = segment.stop().is_none_or(|old| old > stop);
    segment.set_stop(stop);
    is_longer.then_some(segment)
}
