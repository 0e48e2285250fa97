//! What g2g knows of a kind of element before it runs: a generic host, or one named after its class.

use std::sync::{Arc, LazyLock};

use g2g_core::{ElementMetadata, PadCaps, PadDirection, PadTemplate, PropertySpec};
use pyml_catalogue::{Entry, Role};
use pyml_host::Contract;

use super::property_specs;
use crate::caps::negotiation::Constraints;

pub(crate) struct ElementClass {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) entry: Option<Arc<Entry>>,
    /// Made on first use, since a pipeline needs few of a catalogue's.
    properties: std::sync::OnceLock<&'static [PropertySpec]>,
}

pub(crate) static GENERIC: LazyLock<[ElementClass; 4]> = LazyLock::new(|| {
    [
        ("pyelement", Role::Transform),
        ("pysink", Role::Sink),
        ("pysrc", Role::Source),
        ("pyaggregator", Role::Aggregator),
    ]
    .map(|(name, role)| ElementClass {
        name,
        role,
        entry: None,
        properties: Default::default(),
    })
});

impl ElementClass {
    pub(crate) fn generic(role: Role) -> &'static Self {
        GENERIC.iter().find(|element_class| element_class.role == role).expect("each role has one")
    }

    /// g2g wants names that live for ever, so this is leaked.
    pub(crate) fn named(entry: Arc<Entry>) -> &'static Self {
        Box::leak(Box::new(Self {
            name: entry.name.clone().leak(),
            role: entry.description.class.role,
            entry: Some(entry),
            properties: Default::default(),
        }))
    }

    /// Whether it can have `text_src` beside `src`.
    pub(crate) fn has_text_src(&self) -> bool {
        self.role == Role::Transform && !self.entry.as_deref().is_some_and(Entry::is_builtin)
    }

    /// Whether several chains can end in the element.
    pub(crate) fn fans_in(&self) -> bool {
        let batches = self.entry.as_ref().is_some_and(|entry| entry.description.class.batches);
        self.role == Role::Aggregator || (self.role == Role::Transform && batches)
    }

    pub(crate) fn properties(&self) -> &'static [PropertySpec] {
        self.properties.get_or_init(|| {
            let own = self.entry.as_ref().map(|entry| entry.description.properties.as_slice());
            property_specs::specs(self.role, self.entry.as_deref(), own).leak()
        })
    }

    pub(crate) fn metadata(&'static self) -> ElementMetadata {
        let (kind, title) = match self.role {
            Role::Transform => ("Filter", "Python transform"),
            Role::Sink => ("Sink", "Python sink"),
            Role::Source => ("Source", "Python source"),
            Role::Aggregator => ("Muxer", "Python aggregator"),
        };
        let (title, description) = match self.entry.as_ref().map(|entry| &entry.description.class) {
            Some(class) => (class.name.as_str(), class.doc.lines().next().unwrap_or_default()),
            None => (title, "Hosts the Python class that module and class name"),
        };
        ElementMetadata::new(title, kind, description, "pyml")
    }

    /// A generic host takes any caps. So does a class whose caps g2g lacks, which says so when it starts.
    pub(crate) fn templates(&self) -> Vec<PadTemplate> {
        let constraints = self.entry.as_ref().and_then(|entry| {
            let contract = Contract::of(&entry.description.class).ok();
            Constraints::new(contract.filter(|it| !it.takes_anything())?.into(), &[], None).ok()
        });
        let template = |direction, side: fn(&Constraints) -> _| PadTemplate {
            direction,
            caps: constraints.as_ref().map(side).map_or(PadCaps::Any, PadCaps::Fixed),
        };
        let sink =
            (self.role != Role::Source).then(|| template(PadDirection::Sink, Constraints::inputs));
        let src =
            (self.role != Role::Sink).then(|| template(PadDirection::Source, Constraints::outputs));
        sink.into_iter().chain(src).collect()
    }
}
