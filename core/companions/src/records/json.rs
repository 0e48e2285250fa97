//! JSON as it is found in blobs and files.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Number;

/// What Python writes for numbers that JSON lacks.
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A count or an index. It may have a point, as numbers from an array do.
#[derive(Deserialize)]
#[serde(try_from = "Number")]
pub(crate) struct Whole(pub(crate) u64);

impl TryFrom<Number> for Whole {
    type Error = String;

    fn try_from(number: Number) -> Result<Self, String> {
        let is_whole = |it: &f64| (0.0..u64::MAX as f64).contains(it) && it.fract() == 0.0;
        let whole = number.as_u64().or(number.as_f64().filter(is_whole).map(|it| it as u64));
        whole.map(Self).ok_or_else(|| format!("{number} is not a whole number"))
    }
}

/// Trackers give -1 to what they do not follow.
#[derive(Default, Deserialize)]
#[serde(try_from = "Option<Number>")]
pub(crate) struct TrackId(pub(crate) Option<u64>);

impl TryFrom<Option<Number>> for TrackId {
    type Error = String;

    fn try_from(number: Option<Number>) -> Result<Self, String> {
        let id = number.filter(|it| it.as_f64().is_some_and(|it| it >= 0.0)).map(Whole::try_from);
        Ok(Self(id.transpose()?.map(|id| id.0)))
    }
}

/// A coordinate, and whether it was written without a point.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "Number")]
pub(crate) struct Coordinate {
    pub(crate) pixels: f32,
    pub(crate) is_integer: bool,
}

impl From<Number> for Coordinate {
    fn from(number: Number) -> Self {
        Self { pixels: number.as_f64().unwrap_or(f64::NAN) as f32, is_integer: !number.is_f64() }
    }
}

/// Whether other tools keep a frame's boxes under this key.
pub(super) fn names_boxes(key: &str) -> bool {
    let names =
        "detections detection dets objects object boxes box bboxes bbox predictions annotations";
    names.split(' ').any(|name| name.eq_ignore_ascii_case(key))
}

/// The keys of an object that mean nothing to its reader.
#[derive(Deserialize)]
pub(crate) struct OtherKeys(BTreeMap<String, IgnoredAny>);

impl OtherKeys {
    /// One that seems to hold boxes.
    pub(crate) fn of_boxes(&self) -> Option<&str> {
        self.0.keys().map(String::as_str).find(|key| names_boxes(key))
    }

    /// Fails if one is an optional key in another spelling, whose value would be lost unnoticed.
    pub(crate) fn check(&self, optional: &[&str]) -> Result<(), String> {
        self.0.keys().try_for_each(|key| check_spelling(key, optional))
    }
}

/// Fails if `key` is one of `known` but for its letter case and its separators.
pub(super) fn check_spelling(key: &str, known: &[&str]) -> Result<(), String> {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|it| !" _-".contains(*it)).map(|it| it.to_ascii_lowercase())
    }
    match known.iter().find(|known| letters(known).eq(letters(key))) {
        Some(meant) => Err(format!("{key:?} would have no effect (did you mean {meant:?}?)")),
        None => Ok(()),
    }
}

pub(super) fn check(text: &str) -> serde_json::Result<()> {
    serde_json::from_str(text).map(|IgnoredAny| ())
}

/// `text` with `null` in place of Python's `NaN` and `Infinity`.
pub fn standard(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut replaced, mut rest) = (String::with_capacity(text.len()), text);
    let (mut quoted, mut escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        if !quoted && let Some(after) = NOT_FINITE.iter().find_map(|word| rest.strip_prefix(word)) {
            replaced.push_str("null");
            rest = after;
            continue;
        }
        quoted ^= next == '"' && !escaped;
        escaped = next == '\\' && !escaped;
        replaced.push(next);
        rest = &rest[next.len_utf8()..];
    }
    replaced.into()
}

/// A blob on one line, if it is JSON. Its numbers and the order of its keys stay as they are.
pub(super) fn of_blob(blob: &[u8]) -> Option<Cow<'_, str>> {
    let text = standard(str::from_utf8(blob).ok()?.trim_start_matches('\u{feff}'));
    check(&text).ok()?;
    // In valid JSON these can only be spacing.
    let breaks = text.contains('\n') || text.contains('\r');
    Some(if breaks { text.replace(['\n', '\r'], "").into() } else { text })
}

/// Whether a file's last line, which has no end, is a record that was being written.
pub(super) fn is_cut_short(line: &[u8]) -> bool {
    (line == b"{" || line.starts_with(b"{\""))
        && check(&standard(&String::from_utf8_lossy(line))).is_err_and(|cause| {
            // A number that ends too early is called invalid.
            cause.is_eof() || (cause.column() >= line.len() && !line.ends_with(b"}"))
        })
}
