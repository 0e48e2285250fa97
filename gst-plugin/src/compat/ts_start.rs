//! `tsdemux`, in GStreamer 1.22 to 1.28, counts stream time from a file's first clock reference,
//! which comes some tenths of a second before its first frame. FFmpeg, and so most players, count
//! from that frame, and so does g2g.
//! Test: `test_stream_time_starts_at_zero_in_any_container` in tests/pipelines/test_times.py.

use pyml_media::Segment;

/// MPEG-2 lets a frame wait a second to be decoded. A later start must be a seek.
const MAX_LEAD: i64 = 2_000_000_000;

/// By how much a stream's stream times are too high, given its first segment.
pub(crate) fn lead(stream_id: &str, first: &Segment) -> i64 {
    // Only `tsdemux` ends an id with `:PROGRAM/PID`, and the id outlasts decoders and muxers.
    let is_ts = stream_id.rsplit_once(':').and_then(|(_, end)| end.split_once('/')).is_some_and(
        |(program, pid)| {
            program.parse::<u16>().is_ok() && pid.len() == 8 && u16::from_str_radix(pid, 16).is_ok()
        },
    );
    if is_ts && first.time <= MAX_LEAD { first.time } else { 0 }
}
