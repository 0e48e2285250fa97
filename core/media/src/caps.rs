//! GStreamer's caps text, split into structures and fields. Both backends use
//! this spelling to tell the core about a stream, and to hear what a class takes.

use std::fmt;

use crate::{Result, error};

pub const RAW_VIDEO: &str = "video/x-raw";
pub const RAW_AUDIO: &str = "audio/x-raw";
pub const CUDA_MEMORY: &str = "memory:CUDAMemory";

/// One alternative of a caps text. Values stay as they were written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Structure {
    pub name: String,
    /// What stood in brackets after the name.
    pub features: Option<String>,
    pub fields: Vec<(String, String)>,
}

impl Structure {
    /// A field's value, without its `(type)` cast or quotes.
    pub fn get(&self, field: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(name, _)| name == field)?;
        Some(bare(value))
    }

    /// The entries of a `{ list }` field, or its single value.
    pub fn alternatives(&self, field: &str) -> Option<Vec<&str>> {
        let value = self.get(field)?;
        Some(entries(value, '{', '}').unwrap_or_else(|| vec![value]))
    }

    /// The lowest and the highest value of a `[ range ]` field.
    pub fn bounds(&self, field: &str) -> Option<(&str, &str)> {
        let range = entries(self.get(field)?, '[', ']')?;
        Some((range.first()?, range.get(1)?))
    }

    /// Whether a field is absent, or includes this value.
    pub fn allows(&self, field: &str, value: &str) -> bool {
        self.get(field).is_none_or(|allowed| includes(allowed, bare(value)))
    }

    /// Sets a field, unless it rules the value out. Returns whether it did.
    pub fn prefer(&mut self, field: &str, value: &str) -> bool {
        let is_allowed = self.allows(field, value);
        if is_allowed {
            self.set(field, value);
        }
        is_allowed
    }

    pub fn set(&mut self, field: &str, value: impl Into<String>) {
        match self.fields.iter_mut().find(|(name, _)| name == field) {
            Some((_, old)) => *old = value.into(),
            None => self.fields.push((field.into(), value.into())),
        }
    }

    pub fn set_alternatives(&mut self, field: &str, values: &[&str]) {
        match values {
            [only] => self.set(field, *only),
            _ => self.set(field, format!("{{{}}}", values.join(","))),
        }
    }

    /// Gives each list its first entry, and each range its lowest value.
    pub fn fixate(&mut self) {
        for (_, value) in &mut self.fields {
            let choices = || entries(bare(value), '{', '}').or(entries(bare(value), '[', ']'));
            if let Some(first) = choices().and_then(|choices| choices.first().copied()) {
                *value = first.into();
            }
        }
    }

    pub fn in_cuda_memory(&self) -> bool {
        self.features.as_ref().is_some_and(|features| features.contains(CUDA_MEMORY))
    }

    #[must_use]
    pub fn with_features(&self, features: Option<&str>) -> Self {
        Self { features: features.map(String::from), ..self.clone() }
    }
}

impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(features) = &self.features {
            write!(f, "({features})")?;
        }
        self.fields.iter().try_for_each(|(name, value)| write!(f, ",{name}={value}"))
    }
}

/// The alternatives of `text`, of which there is at least one.
pub fn parse(text: &str) -> Result<Vec<Structure>> {
    split(text, ';')
        .into_iter()
        .map(parse_structure)
        .collect::<Option<Vec<_>>>()
        .filter(|structures| !structures.is_empty())
        .ok_or_else(|| {
            error!(Caps, "{text:?} is not caps text, such as \"video/x-raw,format=RGB\"")
        })
}

/// The first alternative of `text`.
pub fn first(text: &str) -> Result<Structure> {
    Ok(parse(text)?.swap_remove(0))
}

pub fn join(structures: &[Structure]) -> String {
    let texts: Vec<_> = structures.iter().map(Structure::to_string).collect();
    texts.join("; ")
}

fn parse_structure(text: &str) -> Option<Structure> {
    let mut parts = split(text, ',').into_iter();
    let head = parts.next()?;
    let (name, features) = match head.split_once('(') {
        Some((name, rest)) => (name.trim(), Some(closed(rest.strip_suffix(')')?)?)),
        None => (head, None),
    };
    let fields = parts.map(|field| {
        let (name, value) = field.split_once('=')?;
        Some((closed(name).filter(|name| !name.is_empty())?, closed(value)?))
    });
    Some(Structure {
        name: is_name(name).then(|| name.into())?,
        features,
        fields: fields.collect::<Option<_>>()?,
    })
}

/// Whether GStreamer allows `name` for a structure.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.:+".contains(c))
}

/// The entries of a list or a range, if `value` is in these brackets.
fn entries(value: &str, open: char, close: char) -> Option<Vec<&str>> {
    Some(split(value.strip_prefix(open)?.strip_suffix(close)?, ',').into_iter().map(bare).collect())
}

/// Whether a list, a range or a single value includes `value`.
fn includes(allowed: &str, value: &str) -> bool {
    if let Some(list) = entries(allowed, '{', '}') {
        return list.iter().any(|entry| includes(entry, value));
    }
    match (entries(allowed, '[', ']').as_deref(), number(value)) {
        // A bound that is no number is MIN or MAX.
        (Some([low, high, step @ ..]), Some(value)) => {
            number(low).is_none_or(|low| low <= value)
                && number(high).is_none_or(|high| value <= high)
                && step.iter().filter_map(|step| number(step)).all(|step| value % step == 0.0)
        }
        _ => allowed == value,
    }
}

fn number(text: &str) -> Option<f64> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?)
}

fn bare(value: &str) -> &str {
    let uncast = value.strip_prefix('(').and_then(|rest| rest.split_once(')'));
    uncast.map_or(value, |(_, rest)| rest).trim().trim_matches('"')
}

/// The non-empty pieces between separators that are outside quotes and brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut nesting = Nesting::default();
    let is_separator = |c: char| nesting.pass(c) && c == separator;
    text.split(is_separator).map(str::trim).filter(|piece| !piece.is_empty()).collect()
}

/// Without the space around it, unless it would swallow what is written after it.
fn closed(text: &str) -> Option<String> {
    let (text, mut nesting) = (text.trim(), Nesting::default());
    text.chars().for_each(|c| _ = nesting.pass(c));
    (nesting.pass(',') && !text.contains('\0')).then(|| text.into())
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    quoted: bool,
    escaped: bool,
}

impl Nesting {
    /// Whether `c` is plain text, outside all quotes and brackets.
    fn pass(&mut self, c: char) -> bool {
        match c {
            _ if self.escaped => self.escaped = false,
            '\\' => self.escaped = true,
            '"' => self.quoted = !self.quoted,
            _ if self.quoted => {}
            '(' | '[' | '{' | '<' => self.depth += 1,
            ')' | ']' | '}' | '>' => self.depth = self.depth.saturating_sub(1),
            _ => return self.depth == 0,
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_lists_ranges_and_features_are_understood() {
        let text = "video/x-raw(memory:CUDAMemory), format = (string){ NV12, (string)RGBA }, \
                    width=(int)[1, 9];\n text/x-raw, note=\"a;b,c\";";
        let [video, words] = &parse(text).unwrap()[..] else {
            panic!("two structures");
        };
        assert!(video.in_cuda_memory());
        assert_eq!(video.alternatives("format").unwrap(), ["NV12", "RGBA"]);
        assert_eq!(video.get("width"), Some("[1, 9]"));
        assert_eq!(words.get("note"), Some("a;b,c"));
    }

    #[test]
    fn text_that_is_not_caps_is_refused() {
        for text in ["", "format=RGB", "video/x-raw,RGB", "video/x-raw format=RGB"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
