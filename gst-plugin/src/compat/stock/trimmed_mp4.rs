//! `qtdemux` in GStreamer 1.22 ends a track at its first key frame that lies past the movie's duration,
//! counted from before the edit list's start. A file that was cut without encoding it again, as by
//! `ffmpeg -ss 4 -t 3 -c copy`, then loses its last frames or all of them. 1.28 and g2g do not.
//! This lengthens the movie in the header that the demuxer reads, and answers for the real duration.
//! Test: `test_a_file_that_was_cut_between_key_frames_is_whole` in tests/g2g/ordinary/test_timing.py.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gst::prelude::*;
use gst::{GenericFormattedValue, PadProbeReturn, PadProbeType, QueryViewMut};

use super::movie::{Movie, SECOND};
use crate::log::CAT;

/// An edit list that skips less is that of B-frames or of an audio encoder's delay.
const LEAST_SKIP: u64 = SECOND / 4;

/// Returns what edits the header, and gives the nanoseconds that it added.
pub(super) fn correct(demuxer: &gst::Element) -> impl Fn(&gst::Pad, &mut Movie) -> u64 + use<> {
    let added = Arc::<AtomicU64>::default();
    let known = added.clone();
    demuxer.connect_pad_added(move |_, src| {
        let added = added.clone();
        src.add_probe(PadProbeType::QUERY_UPSTREAM | PadProbeType::PULL, move |_, info| {
            let added = gst::ClockTime::from_nseconds(added.load(Relaxed));
            let real = |end| match end {
                GenericFormattedValue::Time(Some(end)) => end.saturating_sub(added).into(),
                other => other,
            };
            match info.query_mut().map(|it| it.view_mut()) {
                Some(QueryViewMut::Duration(query)) => query.set(real(query.result())),
                Some(QueryViewMut::Seeking(query)) => {
                    let (is_seekable, start, end) = query.result();
                    query.set(is_seekable, start, real(end));
                }
                _ => {}
            }
            PadProbeReturn::Ok
        });
    });
    move |pad, movie| {
        let time = lengthen(movie).unwrap_or(0);
        gst::debug!(CAT, obj = pad, "lengthened the movie by {time} ns");
        known.store(time, Relaxed);
        time
    }
}

/// Returns the nanoseconds that the movie gains.
fn lengthen(movie: &mut Movie) -> Option<u64> {
    let most = movie.skipped().filter(|most| *most >= LEAST_SKIP)?;
    let old = movie.duration(None)?;
    Some(movie.set(&old, old.nanoseconds.checked_add(most)?)? - old.nanoseconds)
}
