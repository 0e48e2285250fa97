//! Finds the record for a time. Only an index is in memory, however long the file is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use pyml_media::Timing;
use pyml_media::limits::RECORD_BYTES;

use super::json;
use super::parse::{Record, parse};

/// How far a record may be from a frame of unknown duration.
const TOLERANCE: u64 = 20_000_000;

struct Place {
    /// `None` for a record that suits every stream.
    stream: Option<u16>,
    pts: i64,
    offset: u64,
    len: u32,
}

pub struct Replay {
    name: String,
    file: File,
    /// In the order of their streams and times, which are distinct.
    places: Vec<Place>,
    line: Vec<u8>,
}

impl Replay {
    /// Checks every record, so that none fails once the stream is under way.
    pub fn open(path: &Path, mut warn: impl FnMut(String)) -> Result<Self, String> {
        let name = path.display().to_string();
        let unreadable = |cause| unreadable(&name, cause);
        let file = File::open(path).map_err(unreadable)?;
        // A pipe can be read only once.
        let is_file = file.metadata().map_err(unreadable)?.is_file();
        let mut copy = (!is_file).then(tempfile::tempfile).transpose().map_err(unreadable)?;

        let mut source = BufReader::with_capacity(1 << 16, &file);
        let (mut places, mut line, mut offset, mut untimed) = (Vec::new(), Vec::new(), 0, 0);
        for number in 1u64.. {
            line.clear();
            let mut bounded = source.by_ref().take((RECORD_BYTES.most + "\r\n".len() + 1) as u64);
            let len = bounded.read_until(b'\n', &mut line).map_err(unreadable)?;
            if len == 0 {
                break;
            }
            match parse(&line) {
                Ok(Some(Record { pts: Some(pts), stream, .. })) => {
                    places.push(Place { stream, pts, offset, len: len as u32 });
                }
                Ok(Some(_)) => untimed += 1,
                Ok(None) => {}
                Err(_) if !line.ends_with(b"\n") && json::is_cut_short(&line) => {
                    warn(format!("{name}:{number}: the file ends in half a record"));
                    break;
                }
                Err(cause) => return Err(format!("{name}:{number}: {cause}")),
            }
            copy.iter_mut().try_for_each(|copy| copy.write_all(&line)).map_err(unreadable)?;
            offset += len as u64;
        }
        if untimed > 0 {
            warn(format!("{name}: records with no \"pts\" match no frame, and it has {untimed}"));
        }
        // A file that was recorded to twice has each time twice, and the later run counts.
        places.sort_unstable_by_key(|it| (it.stream, it.pts, std::cmp::Reverse(it.offset)));
        places.dedup_by_key(|place| (place.stream, place.pts));
        Ok(Self { name, file: copy.unwrap_or(file), places, line })
    }

    /// The nearest record of a stream, if it is within half the frame's duration.
    pub fn at(&mut self, stream: usize, timing: Timing) -> Result<Option<Record>, String> {
        let Some(pts) = timing.pts.and_then(|pts| i64::try_from(pts).ok()) else { return Ok(None) };
        let tolerance = timing.duration.filter(|span| *span > 0).map_or(TOLERANCE, |span| span / 2);
        let around = [u16::try_from(stream).ok(), None].into_iter().flat_map(|stream| {
            let next = self.places.partition_point(|it| (it.stream, it.pts) < (stream, pts));
            self.places[next.saturating_sub(1)..]
                .iter()
                .take(2)
                .filter(move |it| it.stream == stream)
        });
        let distance = |place: &&Place| place.pts.abs_diff(pts);
        let Some(place) = around.min_by_key(distance).filter(|place| distance(place) <= tolerance)
        else {
            return Ok(None);
        };

        let changed = || format!("{} was changed while it was being replayed", self.name);
        self.line.resize(place.len as usize, 0);
        self.file.read_exact_at(&mut self.line, place.offset).map_err(|cause| {
            let is_shorter = cause.kind() == io::ErrorKind::UnexpectedEof;
            if is_shorter { changed() } else { unreadable(&self.name, cause) }
        })?;
        match parse(&self.line) {
            Ok(Some(record)) if record.pts == Some(place.pts) => Ok(Some(record)),
            _ => Err(changed()),
        }
    }
}

fn unreadable(name: &str, cause: io::Error) -> String {
    format!("cannot read {name}: {cause}")
}
