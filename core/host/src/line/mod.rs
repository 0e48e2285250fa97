//! A pipeline in gst-launch spelling, as data.

mod parse;
mod words;

pub use self::parse::{is_identifier, parse};
pub use self::words::split;

/// Chains of nodes. Each node is linked to the next in its chain.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    pub chains: Vec<Vec<Node>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Element(Element),
    Caps(String),
    /// `name.` or `name.pad`, which stands only at an end of a chain.
    Reference {
        name: String,
        pad: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Element {
    /// The word as it was written, which may be none that a backend knows.
    pub factory: String,
    pub properties: Vec<Property>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Property {
    /// With dashes, but for the name of any child ahead of it.
    pub name: String,
    /// With no quoting.
    pub value: String,
    /// Whether the value comes from a program, and so is no parser's to read.
    pub is_bound: bool,
}

impl Line {
    pub fn from_text(text: &str) -> Result<Self, String> {
        let words = split(text.as_ref())?;
        parse(&Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned())))
    }
}

impl Element {
    pub fn new(factory: &str) -> Self {
        Self { factory: factory.into(), properties: Vec::new() }
    }

    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        let (child, own) = name.split_at(name.rfind("::").unwrap_or(0));
        let name = child.to_owned() + &own.replace('_', "-");
        self.properties.push(Property { name, value: value.into(), is_bound: false });
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        Some(&self.properties.iter().rfind(|property| property.name == name)?.value)
    }
}
