//! Makes a pipeline for the rules from one in gst-launch spelling.

use pyml_catalogue::Catalogue;
use pyml_host::line::{self, Line};

use super::pipeline::{Element, Node, Pipeline};
use crate::failure::{Failure, refuse};

pub(super) fn parse(words: &[String], catalogue: &Catalogue) -> Result<Pipeline, Failure> {
    convert(line::parse(words)?, catalogue)
}

pub(super) fn convert(line: Line, catalogue: &Catalogue) -> Result<Pipeline, Failure> {
    let chain = |nodes: Vec<_>| nodes.into_iter().map(|one| node(one, catalogue)).collect();
    let chains = line.chains.into_iter().map(chain).collect::<Result<_, Failure>>()?;
    Ok(Pipeline { chains, ..Pipeline::default() })
}

fn node(node: line::Node, catalogue: &Catalogue) -> Result<Node, Failure> {
    let line::Element { factory: word, properties } = match node {
        line::Node::Element(element) => element,
        line::Node::Caps(caps) => return Ok(Node::Element(Element::filter(caps))),
        line::Node::Reference { name, pad } => return Ok(Node::Reference { name, pad }),
    };
    if word.contains(['(', ')']) {
        refuse!("g2g has no bins, so {word:?} cannot stand: write the elements without brackets");
    }
    if !line::is_identifier(&word) {
        refuse!("{word:?} is not an element, a property, caps or a reference such as \"t.\"");
    }
    let properties = properties.into_iter().map(|it| (it.name.replace('_', "-"), it.value));
    let (properties, entry) = (properties.collect(), catalogue.get(&word).cloned());
    Ok(Node::Element(Element { properties, entry, ..Element::new(&word) }))
}
