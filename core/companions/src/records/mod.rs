//! Records: one line of JSON for each buffer, as ModelPipe and g2g write and read them.

mod attributes;
mod format;
mod found;
mod json;
mod mask;
mod metareplay;
mod metasink;
mod parse;
mod replay;
mod split;
mod writer;

pub(crate) use self::attributes::AsJson;
pub use self::format::{Times, of_analytics, of_text};
pub use self::json::standard as standard_json;
pub(crate) use self::json::{Coordinate, OtherKeys, TrackId, Whole};
pub(crate) use self::metareplay::DEFINITION as REPLAY_DEFINITION;
pub(crate) use self::metasink::DEFINITION as SINK_DEFINITION;
pub use self::parse::Record;
pub use self::replay::Replay;
pub use self::writer::Writer;

/// Times are in nanoseconds here, and in seconds in a record.
const SECOND: f64 = 1e9;

/// A record without this key is of format 1. Its boxes are on the image as it was stored, and
/// `pts` is its only time.
const FORMAT: &str = "pyml-format";
const CURRENT_FORMAT: u64 = 2;
const PTS: &str = "pts";
const STREAM_TIME: &str = "stream_time";
const CAPTURE_TIME: &str = "capture_time";
/// The muxer's input, in a record that was written behind `streammux`.
const STREAM: &str = "pyml-stream";
/// Present if the element that makes the boxes did not see the frame. Its `age` is the seconds
/// since the frame that it did see, or `null` if the frame carries nothing from that.
const SKIPPED: &str = "pyml-skipped";
const TEXT: &str = "text";
const DETECTIONS: &str = "detections";
const CLASSIFICATIONS: &str = "classifications";

/// Goes before the name of a blob that would take the place of one of the keys above.
const ESCAPE: &str = "gst-";

/// The keys that no blob is written under.
const RESERVED: [&str; 7] = [FORMAT, PTS, STREAM_TIME, CAPTURE_TIME, STREAM, SKIPPED, DETECTIONS];

/// The N of `cat_id_N`, which is how a record from ModelPipe or g2g gives a track.
fn track_in(label: &str) -> Option<u64> {
    pyml_media::split_track(label).map(|(_, track)| track)
}
