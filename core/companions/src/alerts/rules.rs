//! Reads rules. One that would match more or less than its author meant is refused.

use std::str::FromStr;

use pyml_media::{Detection, limits, suggestion};
use serde_json::{Map, Value};

use super::conditions::{self, Conditions};
use crate::companion::labels::{LabelPattern, composed};
use crate::zones::is_in_zone;

const EXAMPLE: &str = r#"{"class": "person", "min_score": 0.8, "zone": [0, 0, 320, 240]}"#;

/// Each key, and the words that people use for it by mistake.
const KEYS: [(&str, &[&str]); 4] = [
    ("attributes", &["attribute", "attrs"]),
    ("class", &["classes", "class_name", "label", "labels"]),
    ("min_score", &["score", "confidence", "min_confidence", "threshold"]),
    ("zone", &["zones", "roi", "region", "area", "polygon"]),
];

/// One JSON object, or a list of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rules(pub(super) Vec<Rule>);

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Rule {
    class: Option<LabelPattern>,
    /// With as many bits as a score, so that 0.7 is no less than 0.7.
    min_score: Option<f32>,
    /// Left, top, right and bottom, for the centre of a box.
    zone: Option<[f64; 4]>,
    attributes: Conditions,
    /// In place of that, one of the zones of `pyml_zones`.
    zone_name: Option<String>,
    /// As it was given, with any keys of the user's own.
    pub(super) json: Value,
}

impl FromStr for Rules {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        limits::RULES_BYTES.check(text.len())?;
        // As from `rules="$(cat FILE)"`.
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let listed = match serde_json::from_str(text) {
            Ok(Value::Array(listed)) => listed,
            Ok(only) => vec![only],
            Err(cause) => {
                return Err(format!("the rules are not JSON, such as {EXAMPLE}: {cause}"));
            }
        };
        let read = |(json, number)| {
            Rule::new(json).map_err(|cause| format!("in rule {number} of the rules, {cause}"))
        };
        listed.into_iter().zip(1_usize..).map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Rules {
    pub(super) fn zone_names(&self) -> Vec<String> {
        self.0.iter().filter_map(|rule| rule.zone_name.clone()).collect()
    }
}

impl Rule {
    fn new(json: Value) -> Result<Self, String> {
        let fields = json.as_object().ok_or(format!("an object such as {EXAMPLE} is expected"))?;
        refuse_misspellings(fields)?;
        refuse_wrapper(fields)?;
        let class = field(fields, "class", "text", Value::as_str)?;
        let class = class.and_then(LabelPattern::new);
        let min_score = field(fields, "min_score", "a number", |it| Some(it.as_f64()? as f32))?;
        let corners = "[left, top, right, bottom] in pixels, with left ≤ right and top ≤ bottom, or a zone's name";
        let zone_name =
            json["zone"].as_str().filter(|name| !name.is_empty() && !name.contains(','));
        let zone_name = zone_name.map(|name| composed(name).into_owned());
        let zone = field(fields, "zone", corners, |zone| {
            if zone_name.is_some() {
                return Some(None);
            }
            let numbers: Option<Vec<_>> = zone.as_array()?.iter().map(Value::as_f64).collect();
            let zone @ [left, top, right, bottom]: [f64; 4] = numbers?.try_into().ok()?;
            (left <= right && top <= bottom).then_some(Some(zone))
        })?
        .flatten();
        if zone.is_some_and(|zone| zone.iter().all(|it| *it <= 1.0) && zone[2] > 0.0) {
            return Err("\"zone\" is in pixels, not in parts of the frame from 0 to 1".into());
        }
        let attributes = field(fields, "attributes", conditions::EXPECTED, Conditions::new)?;
        Ok(Self {
            class,
            min_score,
            zone,
            zone_name,
            attributes: attributes.unwrap_or_default(),
            json,
        })
    }

    /// It compares the numbers that a record would show.
    pub(super) fn matches(&self, found: &Detection) -> bool {
        let is_inside = |[left, top, right, bottom]: [f64; 4]| {
            let [x, y, w, h] = found.rect.rounded().map(|pixels| pixels as f64);
            (left..=right).contains(&(x + w / 2.0)) && (top..=bottom).contains(&(y + h / 2.0))
        };
        self.min_score.is_none_or(|least| found.score >= least)
            && self.attributes.hold_for(&found.attributes)
            && self.class.as_ref().is_none_or(|class| class.matches(&found.label))
            && self.zone_name.as_ref().is_none_or(|name| is_in_zone(found, name))
            && self.zone.is_none_or(is_inside)
    }
}

fn field<'a, T>(
    fields: &'a Map<String, Value>,
    key: &str,
    expected: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let given = fields.get(key).filter(|value| !value.is_null());
    given
        .map(|value| read(value).ok_or(format!("{key:?} takes {expected}, not {value}")))
        .transpose()
}

/// Other keys are the user's own, unless they stand where one of ours is missing.
fn refuse_misspellings(fields: &Map<String, Value>) -> Result<(), String> {
    for (key, mistakes) in KEYS.into_iter().filter(|(key, _)| !fields.contains_key(*key)) {
        let is_meant = |given: &&String| {
            mistakes.contains(&&*given.to_ascii_lowercase())
                || !suggestion(given, &[key]).is_empty()
        };
        if let Some(given) = fields.keys().find(is_meant) {
            return Err(format!("{given:?} would have no effect (did you mean {key:?}?)"));
        }
    }
    Ok(())
}

/// An object around the rules would itself be a rule that matches everything.
fn refuse_wrapper(fields: &Map<String, Value>) -> Result<(), String> {
    fn holds_rule(value: &Value) -> bool {
        match value {
            Value::Object(fields) => is_rule(fields) || fields.values().any(holds_rule),
            Value::Array(items) => items.iter().any(holds_rule),
            _ => false,
        }
    }
    fn is_rule(fields: &Map<String, Value>) -> bool {
        KEYS.iter().any(|(key, _)| fields.contains_key(*key))
    }
    let wraps =
        |(key, value): &(&String, &Value)| key.eq_ignore_ascii_case("rules") || holds_rule(value);
    match fields.iter().find(wraps).filter(|_| !is_rule(fields)) {
        Some((key, _)) => Err(format!(
            "what is inside {key:?} would have no effect; give the rule or the list of rules alone"
        )),
        None => Ok(()),
    }
}
