//! Compares the labels of boxes.

use std::borrow::Cow;

use pyml_media::split_track;
use smol_str::SmolStr;
use unicode_normalization::UnicodeNormalization;

/// A whole label, in which `*` stands for any text.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LabelPattern(String);

impl LabelPattern {
    /// `None` for empty text.
    pub(crate) fn new(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self(composed(text).into()))
    }

    /// With or without a tracker's `_id_3`.
    pub(crate) fn matches(&self, label: &str) -> bool {
        let label = composed(label);
        fits(&self.0, &label) || split_track(&label).is_some_and(|(name, _)| fits(&self.0, name))
    }
}

/// An accent can be typed as a character of its own, as it is in file names on macOS.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Whether all of `label` matches a pattern.
pub(crate) fn fits(pattern: &str, label: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = label.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip = |rest, part| Some(str::split_once(rest, part)?.1);
    between.and_then(|between| middle.split('*').try_fold(between, skip)).is_some()
}

/// The label that most of a track's boxes have had, if any has had most.
#[derive(Default)]
pub(crate) struct UsualLabel {
    pub(crate) label: SmolStr,
    lead: u32,
}

impl UsualLabel {
    pub(crate) fn vote(&mut self, label: &SmolStr) {
        if self.label == *label {
            self.lead = self.lead.saturating_add(1);
        } else if self.lead > 0 {
            self.lead -= 1;
        } else {
            *self = Self { label: label.clone(), lead: 1 };
        }
    }
}
