//! `qtdemux` in GStreamer 1.22 to 1.28 takes any track with under a fifth of the movie's length for a
//! preview image, and drops it. This lengthens audio tracks in the header that the demuxer reads, and
//! those that are short only because [the movie was lengthened](super::trimmed_mp4).
//! Test: `test_a_cut_file_with_short_audio_is_whole` in tests/g2g/ordinary/test_timing.py.

use super::movie::Movie;
use crate::log::CAT;

const AUDIO: u32 = u32::from_be_bytes(*b"soun");

/// `added` is the nanoseconds by which the movie was lengthened.
pub(super) fn lengthen(pad: &gst::Pad, movie: &mut Movie, added: u64) {
    let Some(whole) = movie.duration(None).map(|it| it.nanoseconds) else { return };
    for track in movie.tracks() {
        let handler = movie.find(&track, &[b"mdia", b"hdlr"]);
        let is_audio = handler.and_then(|it| movie.number(it.start + 8, 4)) == Some(AUDIO.into());
        let endangered = if is_audio { 0 } else { (whole - added) / 5 }..whole / 5 + 1;
        let duration = movie.duration(Some(&track));
        if let Some(short) = duration.filter(|it| endangered.contains(&it.nanoseconds)) {
            gst::debug!(CAT, obj = pad, "lengthening a track of {} ns", short.nanoseconds);
            movie.set(&short, whole / 4);
        }
    }
}
