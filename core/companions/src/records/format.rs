//! Makes a buffer's record.

use pyml_media::{Analytics, Detection, MediaTimes, Parents};
use serde::{Deserialize, Serialize};

use super::{
    AsJson, CAPTURE_TIME, CLASSIFICATIONS, CURRENT_FORMAT, DETECTIONS, ESCAPE, FORMAT, PTS,
    RESERVED, SECOND, SKIPPED, STREAM, STREAM_TIME, TEXT, json, mask, track_in,
};

/// A buffer's times, in nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    pub pts: Option<u64>,
    pub media: MediaTimes,
}

#[derive(Serialize)]
struct Found<'a> {
    label: &'a str,
    x: i64,
    y: i64,
    w: i64,
    h: i64,
    score: f32,
    /// Left out where the label says it, so that a tracker's records are the same as ModelPipe's.
    #[serde(skip_serializing_if = "Option::is_none")]
    track_id: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keypoints: Option<&'a [[f32; 3]]>,
    #[serde(rename = "pyml-mask", skip_serializing_if = "Option::is_none")]
    mask: Option<String>,
    #[serde(skip_serializing_if = "AsJson::is_empty")]
    attributes: AsJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Skipped {
    pub(super) age: Option<f64>,
}

#[derive(Serialize)]
struct Class<'a> {
    label: &'a str,
    score: f32,
}

/// The other readers take no `null`.
fn score(score: f32) -> f32 {
    if score.is_finite() { score } else { 0.0 }
}

/// A detection as a record holds it, with the index of its parent.
fn of_detection(detection: &Detection, parent: Option<usize>) -> impl Serialize {
    let Detection { label, rect, track_id, keypoints, attributes, .. } = detection;
    let [x, y, w, h] = rect.rounded();
    let track_id = (*track_id != track_in(label)).then_some(*track_id);
    let (keypoints, attributes) = (keypoints.as_deref(), AsJson(attributes));
    Found {
        label,
        x,
        y,
        w,
        h,
        score: score(detection.score),
        track_id,
        keypoints,
        mask: detection.mask.as_deref().and_then(mask::write),
        attributes,
        parent,
    }
}

/// The record of a buffer of text.
pub fn of_text(times: Times, text: &str) -> String {
    let mut record = Object::at(times, text.len());
    record.add(TEXT, &text);
    record.close()
}

/// The record of any other buffer. Blobs that are not JSON are left out.
pub fn of_analytics(times: Times, muxed: Option<usize>, analytics: &Analytics) -> String {
    let Analytics { detections, classifications, blobs, .. } = analytics;
    let mut record = Object::at(times, 128 * detections.len());
    muxed.iter().for_each(|stream| record.add(STREAM, stream));
    if let Some(skip) = analytics.skip() {
        record.add(SKIPPED, &Skipped { age: skip.age.map(|age| age as f64 / SECOND) });
    }
    let parents = Parents::among(detections);
    let boxes = detections.iter().map(|found| of_detection(found, parents.index_for(found)));
    record.add(DETECTIONS, &boxes.collect::<Vec<_>>());
    if !classifications.is_empty() {
        let classes = classifications.iter();
        let classes = classes.map(|class| Class { label: &class.label, score: score(class.score) });
        record.add(CLASSIFICATIONS, &classes.collect::<Vec<_>>());
    }
    for (name, blob) in blobs {
        let Some(value) = json::of_blob(blob) else { continue };
        let is_taken = RESERVED.contains(&name.as_str())
            || (name == CLASSIFICATIONS && !classifications.is_empty());
        record.key(&[if is_taken { ESCAPE } else { "" }, name].concat());
        record.0.extend(value.as_bytes());
    }
    record.close()
}

/// A JSON object so far.
struct Object(Vec<u8>);

impl Object {
    fn at(Times { pts, media }: Times, room: usize) -> Self {
        let mut object = Self(Vec::with_capacity(room + 128));
        object.add(FORMAT, &CURRENT_FORMAT);
        let times =
            [(PTS, pts), (STREAM_TIME, media.stream_time), (CAPTURE_TIME, media.capture_time)];
        for (key, time) in times {
            time.iter().for_each(|time| object.add(key, &(*time as f64 / SECOND)));
        }
        object
    }

    fn key(&mut self, key: &str) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        self.value(&key);
        self.0.push(b':');
    }

    fn value(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.0, value).expect("memory takes any of these values");
    }

    fn add(&mut self, key: &str, value: &impl Serialize) {
        self.key(key);
        self.value(value);
    }

    fn close(mut self) -> String {
        self.0.push(b'}');
        String::from_utf8(self.0).expect("it was made of text")
    }
}
