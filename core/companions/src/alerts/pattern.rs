//! Matches text with a pattern, in which `*` stands for any text.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// An accent can be typed as a character of its own, as it is in file names on macOS.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Whether all of `label` matches a pattern.
pub(super) fn fits(pattern: &str, label: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = label.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip = |rest, part| Some(str::split_once(rest, part)?.1);
    between.and_then(|between| middle.split('*').try_fold(between, skip)).is_some()
}
