//! A pipeline line as data, which the rules edit.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use pyml_catalogue::{Entry, PropertySpec, Role};
use pyml_host::{Contract, Setting};
use pyml_media::caps::{self, RAW_VIDEO, Structure};

const FILTER: &str = "capsfilter";

const GENERIC_HOSTS: [(&str, Role); 4] = [
    ("pyelement", Role::Transform),
    ("pysink", Role::Sink),
    ("pysrc", Role::Source),
    ("pyaggregator", Role::Aggregator),
];

/// Chains of nodes. Each node is linked to the next in its chain.
#[derive(Default)]
pub(super) struct Line {
    pub(super) chains: Vec<Vec<Node>>,
}

#[derive(Clone)]
pub(super) enum Node {
    Element(Element),
    /// `name.` or `name.pad`, which stands only at an end of a chain.
    Reference {
        name: String,
        pad: String,
    },
}

/// A chain's number, and a node's number in that chain.
pub(super) type Place = (usize, usize);

#[derive(Clone, Default)]
pub(super) struct Element {
    pub(super) factory: String,
    /// Names, with dashes, and values, with no quoting.
    pub(super) properties: Vec<(String, String)>,
    /// The class, if this is a named element.
    pub(super) entry: Option<Arc<Entry>>,
    /// Whether this is a caps filter that is written as caps alone.
    pub(super) is_bare: bool,
}

impl Line {
    /// The places of the elements, in the order written.
    pub(super) fn places(&self) -> Vec<Place> {
        let nodes = self.chains.iter().enumerate().flat_map(|(chain, nodes)| {
            nodes.iter().enumerate().map(move |(index, node)| ((chain, index), node))
        });
        nodes.filter(|(_, node)| matches!(node, Node::Element(_))).map(|(at, _)| at).collect()
    }

    pub(super) fn elements_mut(&mut self) -> impl Iterator<Item = &mut Element> {
        self.chains.iter_mut().flatten().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Reference { .. } => None,
        })
    }

    /// Links `element` in behind the one at `place`, which moves the rest of that chain.
    pub(super) fn insert_after(&mut self, (chain, index): Place, element: Element) {
        self.chains[chain].insert(index + 1, Node::Element(element));
    }
}

impl Index<Place> for Line {
    type Output = Element;

    fn index(&self, (chain, index): Place) -> &Element {
        match &self.chains[chain][index] {
            Node::Element(element) => element,
            Node::Reference { .. } => unreachable!("only elements have places"),
        }
    }
}

impl IndexMut<Place> for Line {
    fn index_mut(&mut self, (chain, index): Place) -> &mut Element {
        match &mut self.chains[chain][index] {
            Node::Element(element) => element,
            Node::Reference { .. } => unreachable!("only elements have places"),
        }
    }
}

impl Element {
    pub(super) fn new(factory: &str) -> Self {
        Self { factory: factory.into(), ..Self::default() }
    }

    pub(super) fn filter(caps: String) -> Self {
        Self { properties: vec![("caps".into(), caps)], is_bare: true, ..Self::new(FILTER) }
    }

    pub(super) fn get(&self, property: &str) -> Option<&str> {
        let (_, value) = self.properties.iter().rfind(|(name, _)| name == property)?;
        Some(value)
    }

    pub(super) fn set(&mut self, property: &str, value: impl Into<String>) {
        match self.properties.iter_mut().rfind(|(name, _)| name == property) {
            Some((_, old)) => *old = value.into(),
            None => self.properties.push((property.into(), value.into())),
        }
    }

    pub(super) fn set_unless_given(&mut self, property: &str, value: impl Into<String>) {
        if self.get(property).is_none() {
            self.set(property, value);
        }
    }

    /// What a caps filter lets through: its first alternative.
    pub(super) fn filtered(&self) -> Option<Structure> {
        let text = self.get("caps").filter(|_| self.factory == FILTER)?;
        caps::parse(text).ok()?.into_iter().next()
    }

    pub(super) fn filtered_video(&self) -> Option<Structure> {
        self.filtered().filter(|structure| structure.name == RAW_VIDEO)
    }

    /// The role of a named element or a generic host.
    pub(super) fn role(&self) -> Option<Role> {
        let generic = GENERIC_HOSTS.iter().find(|(name, _)| *name == self.factory);
        self.entry.as_ref().map(|entry| entry.description.class.role).or(generic.map(|row| row.1))
    }

    /// The properties of a named element's class.
    pub(super) fn declared(&self) -> &[PropertySpec] {
        self.entry.as_ref().map_or(&[], |entry| &entry.description.properties)
    }

    /// The value given to a property of the host.
    pub(super) fn setting(&self, setting: Setting) -> Option<&str> {
        let name = setting.name_beside(self.declared());
        self.get(&displaced(setting)).or(self.get(&name)).filter(|_| self.role().is_some())
    }

    pub(super) fn set_setting_unless_given(&mut self, setting: Setting, value: &str) {
        self.set_unless_given(&setting.name_beside(self.declared()), value);
    }

    /// The caps that a named element's class declares.
    pub(super) fn contract(&self) -> Option<Contract> {
        Contract::of(&self.entry.as_ref()?.description.class).ok()
    }
}

pub(super) fn generic_host(role: Role) -> &'static str {
    GENERIC_HOSTS.iter().find(|row| row.1 == role).expect("each role has a host").0
}

/// What a host's property is called when the class has one of the same name.
pub(super) fn displaced(setting: Setting) -> String {
    setting.name_beside(std::slice::from_ref(setting.spec()))
}
