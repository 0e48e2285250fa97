//! Checks a value for one of g2g's own elements, whose refusals have no text.

use std::collections::HashMap;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId, PropValue, PropertySpec};
use pyml_media::{Result, error, suggestion};

/// The node and the properties of each element that has a name.
pub(super) struct Properties(HashMap<String, (NodeId, &'static [PropertySpec])>);

impl Properties {
    pub(super) fn of(graph: &Graph<GraphNode>) -> Self {
        let named = |node| {
            let specs = match graph.element(node) {
                Some(GraphNodeRef::Source(source)) => source.properties(),
                Some(GraphNodeRef::Element(element)) => element.properties(),
                Some(GraphNodeRef::Muxer(muxer)) => muxer.properties(),
                _ => &[],
            };
            Some((graph.node_name(node)?.into(), (node, specs)))
        };
        Self((0..graph.node_count() as u32).map(NodeId).filter_map(named).collect())
    }

    pub(super) fn check(
        &self,
        element: &str,
        name: &str,
        text: &str,
    ) -> Result<(NodeId, PropValue)> {
        let found = self.0.get(element);
        let (node, specs) =
            found.ok_or_else(|| error!(Property, "there is no element named {element:?}"))?;
        let spec = specs.iter().find(|spec| spec.name == name).ok_or_else(|| {
            let hint = suggestion(name, &Vec::from_iter(specs.iter().map(|spec| spec.name)));
            error!(Property, "{element} has no property {name:?} on g2g{hint}")
        })?;
        let value = spec.parse_value(text).map_err(|_| refusal(element, name, text))?;
        Ok((*node, value))
    }
}

pub(super) fn refusal(element: &str, name: &str, text: &str) -> pyml_media::Error {
    error!(Property, "{element}: property {name:?} cannot be {text:?}")
}

/// For a graph that has not started. Returns whether the element took the value.
pub(super) fn set(
    graph: &mut Graph<GraphNode>,
    node: NodeId,
    name: &str,
    value: PropValue,
) -> bool {
    match graph.element_mut(node) {
        Some(GraphNodeRef::Source(source)) => source.set_property(name, value).is_ok(),
        Some(GraphNodeRef::Element(element)) => element.set_property(name, value).is_ok(),
        Some(GraphNodeRef::Muxer(muxer)) => muxer.set_property(name, value).is_ok(),
        _ => false,
    }
}
