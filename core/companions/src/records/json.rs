//! JSON as it is found in blobs and files.

use std::borrow::Cow;

use serde::de::IgnoredAny;

/// What Python writes for numbers that JSON lacks.
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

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
