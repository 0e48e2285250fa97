//! The file that `meta-path` names: a JSON document with the objects of each frame.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use pyml_media::limits::META_PATH_BYTES;
use pyml_media::{Analytics, Classification, Detection, Rect, check_pixels};
use serde::Deserialize;

use crate::records::{Coordinate, OtherKeys, TrackId, Whole, standard_json};

/// By frame index. Boxes are in pixels of the frame that they are drawn on.
pub(super) type Annotations = HashMap<u64, Analytics>;

pub(super) fn read(path: &Path) -> Result<Annotations, String> {
    let refusal = |cause: &str| format!("cannot read meta-path {}: {cause}", path.display());
    let parse = |text: String| {
        let text = standard_json(text.trim_start_matches('\u{feff}'));
        Ok(match text.trim_start().starts_with('[') {
            true => serde_json::from_str(&text)?,
            false => serde_json::from_str::<Document>(&text)?.frames,
        })
    };
    let listed: Vec<Frame> =
        text_of(path).and_then(parse).map_err(|cause| refusal(&cause.to_string()))?;
    let mut frames = Annotations::new();
    for Frame { frame_index, objects, others } in listed {
        let in_frame = |cause: String| refusal(&format!("in frame {}, {cause}", frame_index.0));
        others.check(&["objects"]).map_err(in_frame)?;
        if let (None, Some(key)) = (&objects, others.of_boxes()) {
            return Err(in_frame(format!(
                "{key:?} would have no effect (did you mean \"objects\"?)"
            )));
        }
        let analytics = frames.entry(frame_index.0).or_default();
        let (mut boxes, mut are_integers) = (Vec::new(), true);
        for object in objects.into_iter().flatten() {
            match object {
                Finding::Box { found, has_integers } => {
                    let Rect { x, y, w, h } = found.rect;
                    boxes.push([x, y, w, h]);
                    are_integers &= has_integers;
                    analytics.detections.push(found);
                }
                Finding::Class(class) => analytics.classifications.push(class),
            }
        }
        check_pixels(&boxes, || are_integers).map_err(in_frame)?;
    }
    Ok(frames)
}

fn text_of(path: &Path) -> io::Result<String> {
    let check = |len: usize| META_PATH_BYTES.check(len).map_err(io::Error::other);
    let file = File::open(path)?;
    check(file.metadata()?.len() as usize)?;
    // A pipe tells no length.
    let text = io::read_to_string(file.take(META_PATH_BYTES.most as u64 + 1))?;
    check(text.len()).map(|()| text)
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of \"frames\"")]
struct Document {
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
#[serde(expecting = "a frame, with \"frame_index\" and \"objects\"")]
struct Frame {
    frame_index: Whole,
    objects: Option<Vec<Finding>>,
    #[serde(flatten)]
    others: OtherKeys,
}

#[derive(Deserialize)]
#[serde(try_from = "Object")]
enum Finding {
    Box { found: Detection, has_integers: bool },
    Class(Classification),
}

#[derive(Deserialize)]
struct Object {
    r#type: Option<String>,
    label: Option<String>,
    confidence: Option<f32>,
    #[serde(default)]
    track_id: TrackId,
    r#box: Option<Corners>,
    #[serde(flatten)]
    others: OtherKeys,
}

#[derive(Deserialize)]
#[serde(expecting = "a box, with x1, y1, x2 and y2")]
struct Corners {
    x1: Coordinate,
    y1: Coordinate,
    x2: Coordinate,
    y2: Coordinate,
}

impl TryFrom<Object> for Finding {
    type Error = String;

    fn try_from(object: Object) -> Result<Self, String> {
        object.others.check(&["type", "label", "confidence", "track_id", "box"])?;
        let (label, score) =
            (object.label.unwrap_or_default().into(), object.confidence.unwrap_or(1.0));
        if object.r#type.is_some_and(|kind| kind.eq_ignore_ascii_case("classification")) {
            return Ok(Self::Class(Classification { label, score }));
        }
        let Corners { x1, y1, x2, y2 } = object.r#box.ok_or("an object has no \"box\"")?;
        let has_integers = [x1, y1, x2, y2].iter().all(|it| it.is_integer);
        let [x1, y1, x2, y2] = [x1, y1, x2, y2].map(|it| it.pixels);
        let rect = Rect::new(x1, y1, x2 - x1, y2 - y1)?;
        let found = Detection { track_id: object.track_id.0, ..Detection::new(label, rect, score) };
        Ok(Self::Box { found, has_integers })
    }
}
