//! A pipeline as data, which the rules edit.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use pyml_catalogue::{Entry, GENERIC_HOSTS, PropertySpec, Role};
use pyml_host::{Contract, Setting};
use pyml_media::caps::{self, RAW_VIDEO, Structure};

const FILTER: &str = "capsfilter";

/// Chains of nodes. Each node is linked to the next in its chain.
#[derive(Default)]
pub(crate) struct Pipeline {
    pub(crate) chains: Vec<Vec<Node>>,
    /// What the rules left out, for the user to know.
    pub(crate) omissions: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Node {
    Element(Element),
    /// `name.` or `name.pad`, which stands only at an end of a chain.
    Reference {
        name: String,
        pad: String,
    },
}

/// A chain's number, and a node's number in that chain.
pub(crate) type Position = (usize, usize);

#[derive(Clone, Default)]
pub(crate) struct Element {
    pub(crate) factory: String,
    /// Names, with dashes, and values, with no quoting.
    pub(crate) properties: Vec<(String, String)>,
    /// The class, if this is a named element.
    pub(crate) entry: Option<Arc<Entry>>,
    /// Whether this is a caps filter that is written as caps alone.
    pub(crate) is_bare: bool,
}

impl Pipeline {
    /// The positions of the elements, in the order written.
    pub(crate) fn places(&self) -> Vec<Position> {
        let nodes = self.chains.iter().enumerate().flat_map(|(chain, nodes)| {
            nodes.iter().enumerate().map(move |(index, node)| ((chain, index), node))
        });
        nodes.filter(|(_, node)| matches!(node, Node::Element(_))).map(|(at, _)| at).collect()
    }

    pub(crate) fn elements_mut(&mut self) -> impl Iterator<Item = &mut Element> {
        self.chains.iter_mut().flatten().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Reference { .. } => None,
        })
    }

    /// Links `element` in behind the one at `place`, which moves the rest of that chain.
    pub(crate) fn insert_after(&mut self, (chain, index): Position, element: Element) {
        self.chains[chain].insert(index + 1, Node::Element(element));
    }

    /// Takes an element out, which moves the rest of its chain. One that others may refer to, or
    /// that is all of its chain, becomes an `identity`.
    pub(crate) fn remove(&mut self, place @ (chain, index): Position) {
        let name = self[place].take("name");
        if name.is_none() && self.chains[chain].len() > 1 {
            self.chains[chain].remove(index);
            return;
        }
        self[place] = Element::new("identity");
        name.into_iter().for_each(|name| self[place].set("name", name));
    }
}

impl Index<Position> for Pipeline {
    type Output = Element;

    fn index(&self, (chain, index): Position) -> &Element {
        match &self.chains[chain][index] {
            Node::Element(element) => element,
            Node::Reference { .. } => unreachable!("only elements have places"),
        }
    }
}

impl IndexMut<Position> for Pipeline {
    fn index_mut(&mut self, (chain, index): Position) -> &mut Element {
        match &mut self.chains[chain][index] {
            Node::Element(element) => element,
            Node::Reference { .. } => unreachable!("only elements have places"),
        }
    }
}

impl Element {
    pub(crate) fn new(factory: &str) -> Self {
        Self { factory: factory.into(), ..Self::default() }
    }

    pub(crate) fn filter(caps: String) -> Self {
        Self { properties: vec![("caps".into(), caps)], is_bare: true, ..Self::new(FILTER) }
    }

    pub(crate) fn get(&self, property: &str) -> Option<&str> {
        let (_, value) = self.properties.iter().rfind(|(name, _)| name == property)?;
        Some(value)
    }

    pub(crate) fn set(&mut self, property: &str, value: impl Into<String>) {
        match self.properties.iter_mut().rfind(|(name, _)| name == property) {
            Some((_, old)) => *old = value.into(),
            None => self.properties.push((property.into(), value.into())),
        }
    }

    /// Removes a property, and returns its value.
    pub(crate) fn take(&mut self, property: &str) -> Option<String> {
        self.properties.extract_if(.., |(name, _)| name == property).last().map(|(_, value)| value)
    }

    pub(crate) fn set_unless_given(&mut self, property: &str, value: impl Into<String>) {
        if self.get(property).is_none() {
            self.set(property, value);
        }
    }

    /// What a caps filter lets through: its first alternative.
    pub(crate) fn filtered(&self) -> Option<Structure> {
        let text = self.get("caps").filter(|_| self.factory == FILTER)?;
        caps::parse(text).ok()?.into_iter().next()
    }

    pub(crate) fn filtered_video(&self) -> Option<Structure> {
        self.filtered().filter(|structure| structure.name == RAW_VIDEO)
    }

    /// The role of a named element or a generic host.
    pub(crate) fn role(&self) -> Option<Role> {
        let generic = GENERIC_HOSTS.iter().find(|(name, _)| *name == self.factory);
        self.entry.as_ref().map(|entry| entry.description.class.role).or(generic.map(|row| row.1))
    }

    /// The properties of a named element's class.
    pub(crate) fn declared(&self) -> &[PropertySpec] {
        self.entry.as_ref().map_or(&[], |entry| &entry.description.properties)
    }

    /// The value given to a property of the host.
    pub(crate) fn setting(&self, setting: Setting) -> Option<&str> {
        let name = setting.name_beside(self.declared());
        self.get(&displaced(setting)).or(self.get(&name)).filter(|_| self.role().is_some())
    }

    pub(crate) fn set_setting_unless_given(&mut self, setting: Setting, value: &str) {
        self.set_unless_given(&setting.name_beside(self.declared()), value);
    }

    /// The caps that a named element's class declares.
    pub(crate) fn contract(&self) -> Option<Contract> {
        Contract::of(&self.entry.as_ref()?.description.class).ok()
    }
}

pub(crate) fn generic_host(role: Role) -> &'static str {
    GENERIC_HOSTS.iter().find(|row| row.1 == role).expect("each role has a host").0
}

/// What a host's property is called when the class has one of the same name.
pub(crate) fn displaced(setting: Setting) -> String {
    setting.name_beside(std::slice::from_ref(setting.spec()))
}
