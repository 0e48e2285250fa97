//! Has the classes ahead of a hosted aggregator report the frames that they drop.

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId, PropValue};
use pyml_g2g_bridge::GAPS_PROPERTY;

pub(crate) fn ask_for(graph: &mut Graph<GraphNode>) {
    // g2g's own elements have no such property.
    let is_hosted_aggregator = |node: &NodeId| match graph.element(*node) {
        Some(GraphNodeRef::Muxer(muxer)) => muxer.get_property(GAPS_PROPERTY).is_some(),
        _ => false,
    };
    let nodes = (0..graph.node_count() as u32).map(NodeId);
    let mut waiting: Vec<_> = nodes.filter(is_hosted_aggregator).collect();
    let mut edges: Vec<_> =
        graph.edges().iter().map(|edge| (edge.src.node, edge.dst.node)).collect();
    while let Some(node) = waiting.pop() {
        for (feeder, _) in edges.extract_if(.., |(_, fed)| *fed == node) {
            match graph.element_mut(feeder) {
                Some(GraphNodeRef::Element(element)) => {
                    let _ = element.set_property(GAPS_PROPERTY, PropValue::Bool(true));
                }
                // A tee has no element.
                None => {}
                // Beyond a muxer or a demuxer, a gap would be another stream's.
                Some(_) => continue,
            }
            waiting.push(feeder);
        }
    }
}
