//! Reads the property `zones`. A zone that could not mean what its author meant is refused.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};

use glam::Vec2;
use pyml_media::limits::{LABEL_BYTES, ZONE_CORNERS, ZONES, ZONES_BYTES};
use pyml_media::suggestion;
use serde_json::Value;
use smol_str::SmolStr;

use super::geometry::{Line, Polygon};
use crate::companion::labels::{LabelPattern, composed};

pub(super) const EXAMPLE: &str = r#"[{"name": "door", "line": [320, 0, 320, 480]}]"#;
const KEYS: [&str; 5] = ["name", "line", "polygon", "class", "stream"];
/// No image has a pixel further out than this.
const FURTHEST: f64 = 1e6;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Zone {
    pub(super) name: SmolStr,
    pub(super) outline: Outline,
    /// Empty for any label.
    pub(super) classes: Vec<LabelPattern>,
    /// The one of a muxer's streams that it is on, if not all.
    pub(super) stream: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Outline {
    Line(Line),
    Polygon(Polygon),
}

/// Takes JSON, or the path of a file of it.
pub(super) fn read(given: &str) -> Result<Vec<Zone>, String> {
    if given.trim_start_matches('\u{feff}').trim_start().starts_with(['[', '{']) {
        return parse(given);
    }
    let most = ZONES_BYTES.most as u64 + 1;
    let text = File::open(given).and_then(|file| io::read_to_string(file.take(most)));
    let text = text.map_err(|cause| format!("cannot read the zones in {given}: {cause}"))?;
    parse(&text).map_err(|cause| format!("{given}: {cause}"))
}

fn parse(text: &str) -> Result<Vec<Zone>, String> {
    ZONES_BYTES.check(text.len())?;
    let listed = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(Value::Array(listed)) => listed,
        Ok(only) => vec![only],
        Err(cause) => return Err(format!("the zones are not JSON, such as {EXAMPLE}: {cause}")),
    };
    ZONES.check(listed.len())?;
    if listed.is_empty() {
        return Err(format!("the list of zones is empty; give one such as {EXAMPLE}"));
    }
    let read = |(json, number): (&Value, usize)| {
        let name = json["name"].as_str().map_or(number.to_string(), |name| format!("{name:?}"));
        zone(json).map_err(|cause| format!("in zone {name}, {cause}"))
    };
    let zones: Vec<Zone> = listed.iter().zip(1..).map(read).collect::<Result<_, _>>()?;
    let (mut seen, mut names) = (HashSet::new(), HashSet::new());
    for Zone { name, stream, .. } in &zones {
        let is_repeated = !names.insert(name) && (stream.is_none() || seen.contains(&(name, None)));
        if is_repeated || !seen.insert((name, *stream)) {
            return Err(format!("two zones have the name {name:?}"));
        }
    }
    Ok(zones)
}

fn zone(json: &Value) -> Result<Zone, String> {
    let fields = json.as_object().ok_or(format!("an object such as in {EXAMPLE} is expected"))?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        let (hint, known) = (suggestion(key, &KEYS), KEYS.join(", "));
        return Err(format!("{key:?} would have no effect{hint}; the keys are {known}"));
    }
    let name = json["name"].as_str().filter(|name| !name.trim().is_empty() && !name.contains(','));
    let name = name.ok_or("\"name\" is needed, as text with no comma")?;
    LABEL_BYTES.check(name.len())?;
    let outline = match (&json["line"], &json["polygon"]) {
        (Value::Null, Value::Null) => return Err("a \"line\" or a \"polygon\" is needed".into()),
        (line, Value::Null) => match points(line, "line", "[x1, y1, x2, y2]")?[..] {
            [from, to] if from.distance(to) >= 1.0 => Outline::Line(Line { from, to }),
            [_, _] => return Err("the \"line\" has no length".into()),
            _ => return Err(format!("\"line\" takes [x1, y1, x2, y2], not {line}")),
        },
        (Value::Null, polygon) => {
            let corners = points(polygon, "polygon", "[[x, y], ...]")?;
            ZONE_CORNERS.check(corners.len())?;
            Outline::Polygon(Polygon::new(corners).map_err(|it| format!("the \"polygon\" {it}"))?)
        }
        _ => {
            return Err("there is both a \"line\" and a \"polygon\"; make two zones of them".into());
        }
    };
    let pattern = |class: &Value| LabelPattern::new(class.as_str()?);
    let classes = match &json["class"] {
        Value::Null => Some(Vec::new()),
        Value::Array(several) if !several.is_empty() => several.iter().map(pattern).collect(),
        one => pattern(one).map(|one| vec![one]),
    };
    let classes = classes
        .ok_or(format!("\"class\" takes a label or a list of them, not {}", json["class"]))?;
    let stream = Some(&json["stream"]).filter(|it| !it.is_null()).map(|it| {
        it.as_u64()
            .map(|it| it as usize)
            .ok_or(format!("\"stream\" takes a stream's number, not {it}"))
    });
    Ok(Zone { name: composed(name).into(), outline, classes, stream: stream.transpose()? })
}

/// Takes a list of pairs, or their numbers in one list.
fn points(json: &Value, key: &str, expected: &str) -> Result<Vec<Vec2>, String> {
    let numbers = |list: &[Value]| -> Option<Vec<Vec2>> {
        let number = |it: &Value| it.as_f64().filter(|it| it.abs() <= FURTHEST).map(|it| it as f32);
        list.chunks(2)
            .map(|pair| Some(Vec2::new(number(&pair[0])?, number(pair.get(1)?)?)))
            .collect()
    };
    let pair = |it: &Value| numbers(it.as_array().filter(|it| it.len() == 2)?)?.pop();
    let points =
        json.as_array().and_then(|all| numbers(all).or_else(|| all.iter().map(pair).collect()));
    let points = points.ok_or(format!("{key:?} takes {expected} in pixels, not {json}"))?;
    if points.iter().all(|point| point.abs().max_element() <= 1.0)
        && points.iter().any(|it| *it != points[0])
    {
        return Err(format!("{key:?} is in pixels, not in parts of the frame from 0 to 1"));
    }
    Ok(points)
}
