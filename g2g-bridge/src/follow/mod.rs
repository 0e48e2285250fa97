//! Takes analytics through g2g's own filters, most of which make a new frame with no metas.

pub(crate) mod effect;
mod filter;
mod mixer;
pub(crate) mod outputs;

use std::collections::HashSet;
use std::sync::Arc;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId};

use self::effect::Effect;
use self::outputs::Loss;

/// Has boxes, keypoints and masks follow the image through flips, crops and borders, and has all
/// analytics stay with their frame through the other filters. Where boxes cannot follow, as through a
/// compositor, reading them afterwards is an error.
///
/// Call it once on a graph, after any other pass that adds filters.
///
/// ```
/// let mut graph = g2g_core::Graph::new();
/// pyml_g2g_bridge::follow_boxes(&mut graph);
/// assert_eq!(graph.node_count(), 0);
/// ```
pub fn follow_boxes(graph: &mut Graph<GraphNode>) {
    let nodes = || (0..graph.node_count() as u32).map(NodeId);
    let ours = nodes().filter(|node| graph.element(*node).is_some_and(effect::is_ours));
    // No other filter is slowed.
    let mut concerned = downstream(graph, ours.clone());
    concerned.extend(reach(ours, graph.edges().iter().map(|edge| (edge.dst.node, edge.src.node))));
    let effects: Vec<_> = nodes()
        .filter(|node| concerned.contains(node))
        .filter_map(|node| Some((node, Effect::of(graph, node)?)))
        .collect();

    // What an encoder loses, each decoder after it reports.
    let encoders = effects.iter().filter(|(_, effect)| *effect == Effect::Encodes);
    let losses: Vec<_> = encoders
        .map(|(node, _)| (downstream(graph, [*node]), *node, Arc::<Loss>::default()))
        .collect();
    for (node, effect) in effects {
        let is_linked = |(after, encoder, _): &&(HashSet<_>, _, _)| match effect {
            Effect::Decodes => after.contains(&node),
            _ => *encoder == node,
        };
        let losses: Vec<_> = losses.iter().filter(is_linked).map(|it| it.2.clone()).collect();
        let name = graph.node_name(node).map(String::from);
        match graph.element_mut(node) {
            Some(GraphNodeRef::Element(_)) if effect == Effect::Decodes && losses.is_empty() => {}
            Some(GraphNodeRef::Element(element)) => filter::wrap(element, effect, name, losses),
            Some(muxer) => mixer::wrap(muxer, name),
            None => {}
        }
    }
}

fn downstream(
    graph: &Graph<GraphNode>,
    starts: impl IntoIterator<Item = NodeId>,
) -> HashSet<NodeId> {
    reach(starts, graph.edges().iter().map(|edge| (edge.src.node, edge.dst.node)))
}

/// The nodes that `links` lead to from `starts`.
fn reach(
    starts: impl IntoIterator<Item = NodeId>,
    links: impl Iterator<Item = (NodeId, NodeId)>,
) -> HashSet<NodeId> {
    let (mut waiting, mut links) = (Vec::from_iter(starts), Vec::from_iter(links));
    let mut reached = HashSet::new();
    while let Some(node) = waiting.pop() {
        let next = links.extract_if(.., |(from, _)| *from == node).map(|(_, to)| to);
        waiting.extend(next.filter(|to| reached.insert(*to)));
    }
    reached
}
