//! Reads one detection of a record. A derived reader that also sees unknown keys is slower.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use pyml_media::{Detection, Parents, Rect, limits};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Coordinate, TrackId, attributes, json, mask, track_in};

type Points = Vec<Vec<Option<f32>>>;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(super) struct Found<'a> {
    label: Cow<'a, str>,
    pub(super) rect: [Coordinate; 4],
    score: f32,
    /// `None` if the key is missing, which differs from `null`.
    track_id: Option<TrackId>,
    keypoints: Option<Points>,
    mask: Option<Text<'a>>,
    attributes: Option<BTreeMap<String, Value>>,
    /// An index, which is negative for none as a track's id is.
    parent: Option<u64>,
}

pub(super) fn detections(found: Vec<Found>) -> Result<Vec<Detection>, String> {
    let links = found.iter().enumerate().filter_map(|(child, it)| Some((child, it.parent?)));
    let links = Vec::from_iter(links);
    let mut mask_cells = 0;
    let boxes = found.into_iter().map(|it| it.detection(&mut mask_cells));
    let mut boxes = boxes.collect::<Result<Vec<_>, _>>()?;
    for (child, parent) in links {
        if !Parents::link(&mut boxes, child, parent as usize) {
            return Err(format!(
                "the parent of box {child} is {parent}, which is no other box's index"
            ));
        }
    }
    Ok(boxes)
}

impl Found<'_> {
    fn detection(self, mask_cells: &mut usize) -> Result<Detection, String> {
        let Self { label, rect, score, track_id, keypoints, mask, attributes, .. } = self;
        let [x, y, w, h] = rect.map(|number| number.pixels);
        limits::LABEL_BYTES.check(label.len())?;
        let point = |point: Vec<Option<f32>>| match point[..] {
            [x, y] => Ok([x, y, Some(1.0)]),
            [x, y, score] => Ok([x, y, score]),
            _ => Err("a keypoint is [x, y] or [x, y, score]"),
        };
        let point = |it| point(it).map(|it| it.map(|number| number.unwrap_or(f32::NAN)));
        Ok(Detection {
            track_id: track_id.map_or_else(|| track_in(&label), |id| id.0),
            keypoints: keypoints
                .map(|points| points.into_iter().map(point).collect::<Result<_, _>>())
                .transpose()?,
            mask: mask.map(|text| mask::read(&text.0, mask_cells).map(Arc::new)).transpose()?,
            attributes: attributes.map(attributes::read).transpose()?.unwrap_or_default(),
            ..Detection::new(label.into(), Rect::new(x, y, w, h)?, score)
        })
    }
}

impl<'a> Deserialize<'a> for Found<'a> {
    fn deserialize<D: Deserializer<'a>>(object: D) -> Result<Self, D::Error> {
        object.deserialize_map(Reader)
    }
}

struct Reader;

impl<'a> Visitor<'a> for Reader {
    type Value = Found<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with label, x, y, w, h and score")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Found<'a>, M::Error> {
        let (mut label, mut score, mut track_id, mut keypoints) = (None, None, None, None);
        let (mut mask, mut attributes, mut parent) = (None, None, None::<TrackId>);
        let [mut x, mut y, mut w, mut h] = [None; 4];
        while let Some(Text(key)) = map.next_key()? {
            let is_repeated = match &*key {
                "label" => label.replace(map.next_value::<Text>()?.0).is_some(),
                "x" => x.replace(map.next_value()?).is_some(),
                "y" => y.replace(map.next_value()?).is_some(),
                "w" => w.replace(map.next_value()?).is_some(),
                "h" => h.replace(map.next_value()?).is_some(),
                "score" => score.replace(map.next_value()?).is_some(),
                "track_id" => track_id.replace(map.next_value()?).is_some(),
                "keypoints" => keypoints.replace(map.next_value()?).is_some(),
                "pyml-mask" => mask.replace(map.next_value()?).is_some(),
                "attributes" => attributes.replace(map.next_value()?).is_some(),
                "parent" => parent.replace(map.next_value()?).is_some(),
                other => {
                    json::check_spelling(other, &["track_id", "keypoints", "attributes", "parent"])
                        .map_err(M::Error::custom)?;
                    map.next_value().map(|IgnoredAny| false)?
                }
            };
            if is_repeated {
                return Err(M::Error::custom(format_args!("duplicate field `{key}`")));
            }
        }
        let given =
            |name, number: Option<Coordinate>| number.ok_or_else(|| M::Error::missing_field(name));
        Ok(Found {
            label: label.ok_or_else(|| M::Error::missing_field("label"))?,
            rect: [given("x", x)?, given("y", y)?, given("w", w)?, given("h", h)?],
            score: score.ok_or_else(|| M::Error::missing_field("score"))?,
            track_id,
            keypoints: keypoints.flatten(),
            mask: mask.flatten(),
            attributes: attributes.flatten(),
            parent: parent.and_then(|index| index.0),
        })
    }
}
