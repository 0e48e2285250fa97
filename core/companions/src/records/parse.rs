//! Reads one record.

use pyml_media::{
    Analytics, Attribute, Classification, Detection, Skip, Stage, check_pixels, limits,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::format::Skipped;
use super::found::{self, Found};
use super::{
    CAPTURE_TIME, CLASSIFICATIONS, CURRENT_FORMAT, DETECTIONS, ESCAPE, FORMAT, PTS, RESERVED,
    SECOND, SKIPPED, STREAM, STREAM_TIME, TEXT, Whole, json,
};

/// How much of an error message is kept, since it may quote a whole value.
const COMPLAINT_LEN: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub struct Record {
    /// Whether its boxes are on the upright image, and not on the one that was stored.
    pub is_upright: bool,
    pub(super) pts: Option<i64>,
    pub(super) stream_time: Option<i64>,
    pub(super) stream: Option<u16>,
    pub analytics: Analytics,
    /// Why a key that became a blob was probably meant as something else.
    pub(super) doubt: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Class {
    label: String,
    score: f32,
}

/// Takes a line, or one object of a list. `None` for a blank line.
pub(super) fn parse(line: &[u8]) -> Result<Option<Record>, String> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    limits::RECORD_BYTES.check(line.strip_suffix(b"\r").unwrap_or(line).len())?;
    let text = str::from_utf8(line).map_err(|_| "this is not UTF-8 text")?;
    // Files that were joined have a byte order mark on later lines too.
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(None);
    }
    record(text).or_else(|_| record(&json::standard(text))).map(Some)
}

fn record(text: &str) -> Result<Record, String> {
    let mut rest = Rest(text);
    if !rest.skip('{') {
        return Err("a record is one JSON object, starting with {".into());
    }
    let (mut record, mut text_blob, mut has_detections) = (Record::default(), None, false);
    let Analytics { detections, classifications, blobs, skips, .. } = &mut record.analytics;
    let (mut times, mut is_closed) = ([None; 2], rest.skip('}'));
    while !is_closed {
        let (key, _) = rest.value::<String>()?;
        limits::LABEL_BYTES.check(key.len())?;
        rest.expect(':')?;
        let named = |cause| format!("in {key:?}, {cause}");
        match key.as_str() {
            PTS => record.pts = rest.time().map_err(named)?,
            FORMAT => {
                let Whole(format) = rest.value().map_err(named)?.0;
                if format > CURRENT_FORMAT {
                    return Err(format!("a record of format {format} needs a later pyml"));
                }
                record.is_upright = format >= 2;
            }
            STREAM => {
                let stream = rest.value::<Option<Whole>>().map_err(named)?.0;
                let stream = stream.map(|it| u16::try_from(it.0)).transpose();
                record.stream = stream.map_err(|_| named("the number is too large".into()))?;
            }
            SKIPPED if record.is_upright => {
                let Skipped { age } = rest.value().map_err(named)?.0;
                let age = age.map(|seconds| (seconds * SECOND).round() as u64);
                *skips =
                    vec![Skip { producer: None, age, has_boxes: true, stage: Stage::Detector }];
            }
            // Whether they are blobs is known only once the format is.
            STREAM_TIME => times[0] = Some(rest.value::<IgnoredAny>().map_err(named)?.1),
            CAPTURE_TIME => times[1] = Some(rest.value::<IgnoredAny>().map_err(named)?.1),
            DETECTIONS => {
                let (found, source) = rest.value::<Option<Vec<Found>>>().map_err(named)?;
                let found = found.unwrap_or_default();
                let numbers = || found.iter().map(|it| it.rect);
                let boxes: Vec<_> = numbers().map(|all| all.map(|it| it.pixels)).collect();
                check_pixels(&boxes, || numbers().flatten().all(|it| it.is_integer))?;
                *detections = found::detections(found)?;
                refine_floats(source, detections)?;
                has_detections = true;
            }
            TEXT => text_blob = Some(rest.value::<IgnoredAny>().map_err(named)?.1),
            _ => {
                let (IgnoredAny, value) = rest.value().map_err(named)?;
                if let Some(classes) = (key == CLASSIFICATIONS).then(|| classes(value)).flatten() {
                    *classifications = classes;
                } else {
                    blobs.insert(unescaped(&key).into(), value.as_bytes().into());
                }
            }
        }
        limits::BLOBS.check(blobs.len())?;
        is_closed = rest.skip('}');
        if !is_closed {
            rest.expect(',')?;
        }
    }
    if !rest.0.is_empty() {
        return Err("the line has more text after its record".into());
    }
    if record.is_upright {
        let time = times[0].map(|time| Rest(time).time()).transpose();
        record.stream_time =
            time.map_err(|cause| format!("in {STREAM_TIME:?}, {cause}"))?.flatten();
    } else {
        let named = [STREAM_TIME, CAPTURE_TIME].into_iter().zip(times);
        blobs.extend(named.filter_map(|(key, it)| Some((key.into(), it?.as_bytes().into()))));
    }
    // A key in the wrong case would become a blob, and leave the record with no time or no boxes.
    let is_timed = record.pts.or(record.stream_time).is_some();
    for (key, is_present) in [(PTS, is_timed), (DETECTIONS, has_detections)] {
        let mut others = blobs.keys().filter(|name| !is_present && *name != key);
        others.try_for_each(|name| json::check_spelling(name, &[key]))?;
    }
    limits::BLOBS.check(blobs.len())?;
    limits::BOXES.check(detections.len())?;
    limits::CLASSIFICATIONS.check(classifications.len())?;
    let points = detections.iter().filter_map(|found| found.keypoints.as_deref());
    limits::KEYPOINTS.check(points.map(<[_]>::len).sum())?;
    // Without detections it is a text buffer's payload, which was never a blob.
    if let Some(value) = text_blob.filter(|_| has_detections) {
        blobs.insert(TEXT.into(), value.as_bytes().into());
    }
    record.doubt = doubt(&record.analytics, has_detections);
    Ok(record)
}

/// Reads each attribute that is a float again from the list's text. serde_json may miss its last bit.
fn refine_floats(list: &str, boxes: &mut [Detection]) -> Result<(), String> {
    let is_float = |value: &Attribute| matches!(value, Attribute::Float(_));
    if !boxes.iter().any(|found| found.attributes.iter().any(|(_, value)| is_float(value))) {
        return Ok(());
    }
    let mut rest = Rest(list);
    for (index, Detection { attributes, .. }) in boxes.iter_mut().enumerate() {
        rest.expect(if index == 0 { '[' } else { ',' })?;
        for (_, object) in rest.members()?.into_iter().filter(|(key, _)| key == "attributes") {
            for (name, text) in Rest(object).members()? {
                if let (true, Ok(exact)) =
                    (attributes.get(&name).is_some_and(is_float), text.parse())
                {
                    attributes.insert(name.into(), Attribute::Float(exact));
                }
            }
        }
    }
    Ok(())
}

/// Any key may be a blob, so none of these is an error.
fn doubt(analytics: &Analytics, has_detections: bool) -> Option<String> {
    let Analytics { classifications, blobs, .. } = analytics;
    let has_box = |value: &[u8]| {
        let text = String::from_utf8_lossy(value);
        text.contains("\"label\"") && text.contains("\"x\"")
    };
    let is_row = ["x", "y"].iter().all(|key| blobs.contains_key(*key));
    blobs.iter().find_map(|(key, value)| {
        let holds_boxes = || json::names_boxes(key) || has_box(value) || (is_row && key == "x");
        if !has_detections && holds_boxes() {
            return Some(format!(
                "{key:?} becomes a blob, and no box. Boxes are a list under {DETECTIONS:?}, \
                 each with label, x, y, w, h and score"
            ));
        }
        let is_meant =
            key != CLASSIFICATIONS && json::check_spelling(key, &[CLASSIFICATIONS]).is_err();
        (is_meant && classifications.is_empty())
            .then(|| format!("{key:?} becomes a blob (did you mean {CLASSIFICATIONS:?}?)"))
    })
}

/// `None` for what can only be a blob of that name.
fn classes(value: &str) -> Option<Vec<Classification>> {
    let classes: Vec<Class> = serde_json::from_str(value).ok()?;
    let class = |Class { label, score }| Classification { label: label.into(), score };
    (!classes.is_empty()).then(|| classes.into_iter().map(class).collect())
}

fn unescaped(key: &str) -> &str {
    let name = key.strip_prefix(ESCAPE);
    name.filter(|name| RESERVED.contains(name) || *name == CLASSIFICATIONS).unwrap_or(key)
}

/// What is left of a line. Going from key to key lets a blob come back as it was written.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn skip(&mut self, mark: char) -> bool {
        self.0.trim_ascii_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), String> {
        match self.skip(mark) {
            true => Ok(()),
            false if self.0.is_empty() => Err(ENDS_EARLY.into()),
            false => Err(format!("expected `{mark}` before {:?}", shortened(self.0, 20))),
        }
    }

    /// Each key of the next object, and its value's text. Anything else has none.
    fn members(&mut self) -> Result<Vec<(String, &'a str)>, String> {
        let mut members = Vec::new();
        while self.skip(if members.is_empty() { '{' } else { ',' }) && !self.skip('}') {
            let (key, _) = self.value()?;
            self.expect(':')?;
            members.push((key, self.value::<IgnoredAny>()?.1));
        }
        self.skip('}');
        Ok(members)
    }

    /// Seconds, or `null`, as nanoseconds.
    fn time(&mut self) -> Result<Option<i64>, String> {
        Ok(self.value::<Option<f64>>()?.0.map(|seconds| (seconds * SECOND).round() as i64))
    }

    /// The next value, and its text.
    fn value<T: Deserialize<'a>>(&mut self) -> Result<(T, &'a str), String> {
        let text = self.0.trim_ascii_start();
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let value = values.next().ok_or(ENDS_EARLY)?.map_err(complaint)?;
        let (source, rest) = text.split_at(values.byte_offset());
        self.0 = rest;
        Ok((value, source))
    }
}

const ENDS_EARLY: &str = "the line ends before its record does";

fn complaint(cause: serde_json::Error) -> String {
    if cause.is_eof() {
        return ENDS_EARLY.into();
    }
    // Its line and column are those within the value.
    let text = cause.to_string();
    shortened(text.rsplit_once(" at line ").map_or(&text, |(what, _)| what), COMPLAINT_LEN).into()
}

fn shortened(text: &str, len: usize) -> &str {
    &text[..text.floor_char_boundary(len)]
}
