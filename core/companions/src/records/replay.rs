//! Finds the record for a time. Only an index is in memory, however long the file is.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;

use pyml_media::Timing;

use super::json;
use super::parse::{Record, parse};
use super::split::{Position, Splitter};

/// How far a record may be from a frame of unknown duration.
const TOLERANCE: u64 = 20_000_000;

/// The time by which a record is matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Clock {
    Pts,
    StreamTime,
}

/// Records are sorted by these, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    clock: Clock,
    /// `None` for a record that suits every stream.
    stream: Option<u16>,
    time: i64,
}

impl Key {
    fn of(record: &Record) -> Option<Self> {
        let (clock, time) = match record.stream_time {
            Some(time) => (Clock::StreamTime, time),
            None => (Clock::Pts, record.pts?),
        };
        Some(Self { clock, stream: record.stream, time })
    }
}

struct Place {
    key: Key,
    offset: u64,
    len: u32,
}

pub struct Replay {
    name: String,
    file: File,
    /// In the order of their keys, which are distinct.
    places: Vec<Place>,
    text: Vec<u8>,
}

impl Replay {
    /// Checks every record, so that none fails once the stream is under way.
    pub fn open(path: &Path, mut warn: impl FnMut(String)) -> Result<Self, String> {
        let name = path.display().to_string();
        let unreadable = |cause| unreadable(&name, cause);
        let file = File::open(path).map_err(unreadable)?;
        // A pipe can be read only once.
        let is_file = file.metadata().map_err(unreadable)?.is_file();
        let copy = (!is_file).then(tempfile::tempfile).transpose().map_err(unreadable)?;

        let mut source = Splitter::new(BufReader::with_capacity(1 << 16, &file));
        let (mut places, mut text, mut untimed) = (Vec::new(), Vec::new(), 0);
        let mut doubt = None;
        loop {
            let Position { offset, line } = source.read(&mut text).map_err(unreadable)?;
            if text.is_empty() {
                if source.is_in_list() {
                    warn(format!("{name}:{line}: the file ends before its list does"));
                }
                break;
            }
            let key = |record: Record| {
                if let (None, Some(cause)) = (&doubt, &record.doubt) {
                    doubt = Some(format!("{name}:{line}: {cause}"));
                }
                Key::of(&record)
            };
            match parse(&text).map(|record| record.map(key)) {
                Ok(Some(Some(key))) => places.push(Place { key, offset, len: text.len() as u32 }),
                Ok(Some(None)) => untimed += 1,
                Ok(None) => {}
                Err(_) if !text.contains(&b'\n') && json::is_cut_short(&text) => {
                    warn(format!("{name}:{line}: the file ends in half a record"));
                    break;
                }
                Err(cause) => return Err(format!("{name}:{line}: {cause}")),
            }
            copy.iter()
                .try_for_each(|copy| copy.write_all_at(&text, offset))
                .map_err(unreadable)?;
        }
        if untimed > 0 && places.is_empty() {
            return Err(format!(
                "{name}: no record has a time. Give each \"pts\" in seconds, or \"pyml-format\": 2 \
                 and \"stream_time\""
            ));
        } else if places.is_empty() {
            warn(format!("{name} has no records"));
        } else if untimed > 0 {
            warn(format!("{name}: records with no \"pts\" match no frame, and it has {untimed}"));
        }
        doubt.into_iter().for_each(warn);
        // A file that was recorded to twice has each time twice, and the later run counts.
        places.sort_unstable_by_key(|place| (place.key, Reverse(place.offset)));
        places.dedup_by_key(|place| place.key);
        Ok(Self { name, file: copy.unwrap_or(file), places, text })
    }

    /// The nearest record of a stream, if it is within half the frame's duration.
    pub fn at(
        &mut self,
        stream: usize,
        timing: Timing,
        stream_time: Option<u64>,
    ) -> Result<Option<Record>, String> {
        let tolerance = timing.duration.filter(|span| *span > 0).map_or(TOLERANCE, |span| span / 2);
        let times = [(Clock::Pts, timing.pts), (Clock::StreamTime, stream_time)];
        let found = times.into_iter().filter_map(|(clock, time)| {
            let (stream, time) = (stream.try_into().ok(), time?.try_into().ok()?);
            nearest(&self.places, Key { clock, stream, time }, tolerance)
        });
        let Some(place) = found.max_by_key(|place| place.offset) else { return Ok(None) };

        let changed = || format!("{} was changed while it was being replayed", self.name);
        self.text.resize(place.len as usize, 0);
        self.file.read_exact_at(&mut self.text, place.offset).map_err(|cause| {
            let is_shorter = cause.kind() == io::ErrorKind::UnexpectedEof;
            if is_shorter { changed() } else { unreadable(&self.name, cause) }
        })?;
        match parse(&self.text) {
            Ok(Some(record)) if Key::of(&record) == Some(place.key) => Ok(Some(record)),
            _ => Err(changed()),
        }
    }
}

fn nearest(places: &[Place], wanted: Key, tolerance: u64) -> Option<&Place> {
    let around = [wanted.stream, None].into_iter().flat_map(|stream| {
        let next = places.partition_point(|place| place.key < Key { stream, ..wanted });
        let is_alike = move |it: &&Place| (it.key.clock, it.key.stream) == (wanted.clock, stream);
        places[next.saturating_sub(1)..].iter().take(2).filter(is_alike)
    });
    let distance = |place: &&Place| place.key.time.abs_diff(wanted.time);
    around.min_by_key(distance).filter(|place| distance(place) <= tolerance)
}

fn unreadable(name: &str, cause: io::Error) -> String {
    format!("cannot read {name}: {cause}")
}
