//! Questions about the nodes of a graph and their links.

use std::collections::HashSet;

use g2g_core::element::DynAsyncElement;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{ByteStreamEncoding, Caps, CapsConstraint, Edge, Graph, NodeId, PropValue};

use crate::follow::effect::is_ours;
use crate::hosted::FACTORY_PROPERTY;

pub(super) fn all(graph: &Graph<GraphNode>) -> impl Iterator<Item = NodeId> + use<> {
    (0..graph.node_count() as u32).map(NodeId)
}

/// The numbers of the links that leave `node`.
pub(super) fn outputs(graph: &Graph<GraphNode>, node: NodeId) -> Vec<usize> {
    let edges = graph.edges().iter().enumerate();
    edges.filter(|(_, edge)| edge.src.node == node).map(|(number, _)| number).collect()
}

/// The nodes that feed `node` through each one's first input, nearest first.
pub(super) fn upstream(graph: &Graph<GraphNode>, node: NodeId) -> impl Iterator<Item = NodeId> {
    let feeder = |node: &NodeId| {
        let is_first = |edge: &&Edge| edge.dst == (*node).into();
        Some(graph.edges().iter().find(is_first)?.src.node)
    };
    // A graph with a cycle is refused only when it runs.
    std::iter::successors(feeder(&node), feeder).take(graph.node_count())
}

/// The element of a node that has one input and at most one output.
pub(super) fn element(graph: &Graph<GraphNode>, node: NodeId) -> Option<&dyn DynAsyncElement> {
    match graph.element(node)? {
        GraphNodeRef::Element(element) => Some(&**element),
        _ => None,
    }
}

/// The name of the type of one of g2g's sources, filters or sinks.
pub(super) fn type_name(graph: &Graph<GraphNode>, node: NodeId) -> &'static str {
    graph.element(node).map_or("", GraphNodeRef::log_category)
}

/// Whether the node is of a class such as `Decoder`.
pub(super) fn is_a(graph: &Graph<GraphNode>, node: NodeId, class: &str) -> bool {
    element(graph, node).is_some_and(|element| element.metadata().klass.contains(class))
}

/// Whether the node is g2g's demuxer for one of these containers.
pub(super) fn demuxes(
    graph: &Graph<GraphNode>,
    node: NodeId,
    kinds: &[ByteStreamEncoding],
) -> bool {
    let takes = |caps: Caps| match graph.element(node) {
        Some(GraphNodeRef::Demux(demuxer)) => matches!(demuxer.caps_constraint_as_input(),
            CapsConstraint::Accepts(taken) if taken.alternatives().contains(&caps)),
        Some(GraphNodeRef::Element(element)) => {
            is_a(graph, node, "Demuxer") && element.intercept_caps(&caps).is_ok()
        }
        _ => false,
    };
    !is_hosted(graph, node) && kinds.iter().any(|&encoding| takes(Caps::ByteStream { encoding }))
}

/// A hosted element may make an instance of its class to answer, so ask it only if need be.
pub(super) fn property(graph: &Graph<GraphNode>, node: NodeId, name: &str) -> Option<PropValue> {
    match graph.element(node)? {
        GraphNodeRef::Source(source) => source.get_property(name),
        GraphNodeRef::Element(element) => element.get_property(name),
        GraphNodeRef::Muxer(muxer) => muxer.get_property(name),
        GraphNodeRef::Demux(demuxer) => demuxer.get_property(name),
        GraphNodeRef::FanoutSource(_) => None,
    }
}

pub(super) fn is_hosted(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    graph.element(node).is_some_and(is_ours)
}

/// Names the hosted elements as GStreamer does, after their factories. The runner would do it
/// too late for a class that fails to load, and would name some after their Rust types.
pub(super) fn name_hosted(graph: &mut Graph<GraphNode>) {
    let mut taken: HashSet<_> =
        all(graph).filter_map(|node| graph.node_name(node).map(String::from)).collect();
    for node in all(graph).filter(|node| is_hosted(graph, *node)).collect::<Vec<_>>() {
        let numbered = || {
            let factory = property(graph, node, FACTORY_PROPERTY)?.to_string();
            (0..).map(|number| format!("{factory}{number}")).find(|name| taken.insert(name.clone()))
        };
        let Some(name) = graph.node_name(node).map(String::from).or_else(numbered) else {
            continue;
        };
        graph.set_node_name(node, name.clone());
        match graph.element_mut(node) {
            Some(GraphNodeRef::Source(source)) => source.set_instance_name(name),
            Some(GraphNodeRef::Element(element)) => element.set_instance_name(name),
            Some(GraphNodeRef::Muxer(muxer)) => muxer.set_instance_name(name),
            Some(GraphNodeRef::Demux(demuxer)) => demuxer.set_instance_name(name),
            _ => {}
        }
    }
}
