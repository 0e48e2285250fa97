//! Makes a buffer's record.

use pyml_media::{Analytics, Detection};
use serde::Serialize;
use serde_json::json;

use super::{CLASSIFICATIONS, DETECTIONS, ESCAPE, PTS, SECOND, TEXT, json, track_in};

#[derive(Serialize)]
struct Found<'a> {
    label: &'a str,
    x: i64,
    y: i64,
    w: i64,
    h: i64,
    score: f64,
    /// Left out where the label says it, so that a tracker's records are the same as on g2g.
    #[serde(skip_serializing_if = "Option::is_none")]
    track_id: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keypoints: Option<&'a [[f32; 3]]>,
}

/// Widened, as the other writers have it. Their readers take no `null`.
fn score(score: f32) -> f64 {
    if score.is_finite() { score.into() } else { 0.0 }
}

/// A detection as a record holds it.
pub fn of_detection(detection: &Detection) -> impl Serialize {
    let Detection { label, rect, track_id, keypoints, .. } = detection;
    let [x, y, w, h] = rect.rounded();
    let track_id = (*track_id != track_in(label)).then_some(*track_id);
    let keypoints = keypoints.as_deref();
    Found { label, x, y, w, h, score: score(detection.score), track_id, keypoints }
}

/// The record of a buffer of text.
pub fn of_text(pts: Option<u64>, text: &str) -> String {
    record(pts, vec![member(TEXT, &text)])
}

/// The record of any other buffer. Masks, and blobs that are not JSON, are left out.
pub fn of_analytics(pts: Option<u64>, analytics: &Analytics) -> String {
    let Analytics { detections, classifications, blobs, .. } = analytics;
    let found: Vec<_> = detections.iter().map(of_detection).collect();
    let mut members = vec![member(DETECTIONS, &found)];
    if !classifications.is_empty() {
        let classes = classifications.iter();
        let classes =
            classes.map(|class| json!({"label": class.label, "score": score(class.score)}));
        members.push(member(CLASSIFICATIONS, &classes.collect::<Vec<_>>()));
    }
    for (name, blob) in blobs {
        let Some(value) = json::of_blob(blob) else { continue };
        let is_taken = [PTS, DETECTIONS].contains(&name.as_str())
            || (name == CLASSIFICATIONS && !classifications.is_empty());
        let key = [if is_taken { ESCAPE } else { "" }, name].concat();
        members.push(format!("{}:{value}", to_json(&key)));
    }
    record(pts, members)
}

fn record(pts: Option<u64>, mut members: Vec<String>) -> String {
    members.splice(..0, pts.map(|pts| member(PTS, &(pts as f64 / SECOND))));
    format!("{{{}}}", members.join(","))
}

fn member(key: &str, value: &impl Serialize) -> String {
    format!("\"{key}\":{}", to_json(value))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("JSON can hold any of these values")
}
