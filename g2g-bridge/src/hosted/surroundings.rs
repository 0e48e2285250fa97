//! What lies around an element in its graph: which streams are live, and whether only displays follow.

use std::collections::HashSet;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{ClockPriority, Graph, NodeId, PropValue};
use pyml_catalogue::LIVE_PACER;

/// Sources of a camera or a network that do not say that they are live.
const UNDECLARED: [&str; 6] =
    ["RtspSrc", "SrtSrc", "RtmpSrc", "WebRtcSrc", "ShmSrc", "ScreenCaptureSrc"];

/// The streams of an element whose source is live. One that is not behind `streammux` has its input's number.
#[derive(Debug, Default)]
pub(crate) struct LiveStreams(pub(crate) Vec<usize>);

impl LiveStreams {
    pub(crate) fn of(graph: &Graph<GraphNode>, node: NodeId) -> Self {
        let inputs: Vec<_> = graph.edges().iter().filter(|edge| edge.dst.node == node).collect();
        let is_demuxer = |node| unbatches(graph, node);
        let feeder = |node: &NodeId| {
            let edge = graph.edges().iter().find(|edge| edge.dst.node == *node)?;
            Some(edge.src.node).filter(|feeder| !is_demuxer(*feeder))
        };
        let mut path = std::iter::successors(feeder(&node), feeder).take(graph.node_count());
        let muxer = path.find(|other| batches(graph, *other)).filter(|_| inputs.len() == 1);
        let inputs = graph.edges().iter().filter(|edge| edge.dst.node == muxer.unwrap_or(node));
        let live = inputs.filter(|edge| is_fed_live(graph, edge.src.node, edge.src.index));
        Self(live.map(|edge| edge.dst.index.into()).collect())
    }
}

/// The nodes that a batch passes through, if `node` is a muxer that makes them.
pub(crate) fn batch_path(graph: &Graph<GraphNode>, node: NodeId) -> impl Iterator<Item = NodeId> {
    let next = move |node: &NodeId| {
        let edge = graph.edges().iter().find(|edge| edge.src.node == *node)?;
        Some(edge.dst.node).filter(|next| !unbatches(graph, *next))
    };
    let first = next(&node).filter(|_| batches(graph, node));
    std::iter::successors(first, next).take(graph.node_count())
}

fn batches(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    matches!(graph.element(node), Some(GraphNodeRef::Muxer(it)) if it.output_batches_inputs())
}

/// A demuxer with one output is a filter.
fn unbatches(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    match graph.element(node) {
        Some(GraphNodeRef::Demux(demuxer)) => demuxer.ports_unbatch(),
        Some(GraphNodeRef::Element(element)) => element.metadata().long_name == "Stream demuxer",
        _ => false,
    }
}

/// Whether what leaves a node at `port` comes from a live source.
fn is_fed_live(graph: &Graph<GraphNode>, node: NodeId, port: u8) -> bool {
    let (mut waiting, mut seen) = (vec![(node, port, None)], HashSet::new());
    while let Some((node, port, muxed)) = waiting.pop() {
        if !seen.insert((node, port, muxed)) {
            continue;
        }
        if graph.node_name(node).is_some_and(|name| name.starts_with(LIVE_PACER)) {
            return true;
        }
        let (only, muxed) = match graph.element(node) {
            Some(source) if is_live_source(source) => return true,
            Some(GraphNodeRef::Muxer(muxer)) if muxer.output_batches_inputs() => (muxed, None),
            _ if unbatches(graph, node) => (None, Some(port)),
            _ => (None, muxed),
        };
        let inputs = graph.edges().iter().filter(|edge| edge.dst.node == node);
        let inputs = inputs.filter(|edge| only.is_none_or(|index| index == edge.dst.index));
        waiting.extend(inputs.map(|edge| (edge.src.node, edge.src.index, muxed)));
    }
    false
}

fn is_live_source(node: &GraphNode) -> bool {
    match node {
        GraphNodeRef::Source(source) => match source.get_property("is-live") {
            Some(PropValue::Bool(true)) => true,
            _ => {
                source.latency().live
                    || source
                        .provide_clock()
                        .is_some_and(|it| it.priority == ClockPriority::LiveSource)
                    || UNDECLARED.contains(&node.log_category())
            }
        },
        GraphNodeRef::FanoutSource(source) => source.latency().live,
        _ => false,
    }
}

/// The nodes at which data from `node` ends.
pub(crate) fn ends(graph: &Graph<GraphNode>, node: NodeId) -> Vec<NodeId> {
    let (mut waiting, mut seen, mut ends) = (vec![node], HashSet::new(), Vec::new());
    while let Some(node) = waiting.pop() {
        let outputs = graph.edges().iter().filter(|edge| edge.src.node == node);
        let next: Vec<_> = outputs.map(|edge| edge.dst.node).collect();
        ends.extend(next.is_empty().then_some(node));
        waiting.extend(next.into_iter().filter(|next| seen.insert(*next)));
    }
    ends
}

/// A sink that shows video by the clock, and drops what is late.
pub(crate) fn is_display(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    let Some(GraphNodeRef::Element(sink)) = graph.element(node) else { return false };
    sink.metadata().author != "pyml" && sink.get_property("max-lateness").is_some()
}
