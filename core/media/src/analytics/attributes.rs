//! What later stages found out about a detection.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Attribute {
    Text(SmolStr),
    Bool(bool),
    Int(i64),
    /// Finite, as are the numbers of a vector.
    Float(f64),
    Vector(Arc<[f32]>),
}

/// The name for a classifier's result that comes with none, and how many of those a box keeps.
const UNNAMED: &str = "classification";
const MOST_UNNAMED: usize = 16;

type Entry = (SmolStr, Attribute);

/// Values by name, sorted by name. An empty one allocates nothing, and clones share their values
/// until one of them changes.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Attributes(Option<Arc<Vec<Entry>>>);

impl Attributes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    fn entries(&self) -> &[Entry] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(other, _)| other.as_str().cmp(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &Attribute)> {
        self.entries().iter().map(|(name, value)| (name, value))
    }

    pub fn get(&self, name: &str) -> Option<&Attribute> {
        Some(&self.entries()[self.position(name).ok()?].1)
    }

    pub fn insert(&mut self, name: SmolStr, value: Attribute) {
        match self.position(&name) {
            Ok(at) if self.entries()[at].1 == value => {}
            Ok(at) => Arc::make_mut(self.0.get_or_insert_default())[at].1 = value,
            Err(at) => Arc::make_mut(self.0.get_or_insert_default()).insert(at, (name, value)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        let at = self.position(name).ok()?;
        let entries = Arc::make_mut(self.0.as_mut()?);
        let (_, value) = entries.remove(at);
        if entries.is_empty() {
            self.0 = None;
        }
        Some(value)
    }

    /// The values that are text, which a framework can hold as a classifier's labels.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.iter().filter_map(|(_, value)| match value {
            Attribute::Text(text) if !text.is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// Adds a classifier's label from a meta that has no names, unless it is one of the values.
    pub fn add_unnamed(&mut self, label: &str) {
        if label.is_empty() || self.texts().any(|text| text == label) {
            return;
        }
        let later = (2..=MOST_UNNAMED).map(|number| format_smolstr!("{UNNAMED}_{number}"));
        let mut names = std::iter::once(UNNAMED.into()).chain(later);
        if let Some(name) = names.find(|name: &SmolStr| self.get(name).is_none()) {
            self.insert(name, Attribute::Text(label.into()));
        }
    }

    /// Adds those of `other`, which replace any of the same name.
    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        other.iter().for_each(|(name, value)| self.insert(name.clone(), value.clone()));
    }
}

/// Of two with one name, the later stays.
impl FromIterator<Entry> for Attributes {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.reverse();
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries.dedup_by(|later, first| later.0 == first.0);
        Self((!entries.is_empty()).then(|| entries.into()))
    }
}
