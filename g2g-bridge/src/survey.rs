//! Tells each hosted element of a graph what g2g does not: what lies around it.

use std::cell::Cell;
use std::sync::Arc;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId, PropValue};
use pyml_host::{Host, log};

use crate::compat::file_throttle::FileThrottle;
use crate::compat::fixed_latency;
use crate::compat::input_probe::InputProbe;
use crate::elements::LIVE_INPUTS_PROPERTY;
use crate::follow::effect::is_ours;
use crate::hosted::Hosted;
use crate::hosted::surroundings::{self, LiveStreams};

/// Reading it has a hosted element put itself in [`OFFERED`]. A graph has no other way to an
/// element's own type.
pub(crate) const PROPERTY: &str = "host-survey";

thread_local! {
    static OFFERED: Cell<Option<Arc<Hosted>>> = const { Cell::new(None) };
}

pub(crate) fn offer(hosted: &Arc<Hosted>) {
    OFFERED.set(Some(hosted.clone()));
}

pub(crate) fn hosted_at(graph: &Graph<GraphNode>, node: NodeId) -> Option<Arc<Hosted>> {
    OFFERED.take();
    match graph.element(node)? {
        GraphNodeRef::Element(element) => element.get_property(PROPERTY),
        GraphNodeRef::Demux(element) => element.get_property(PROPERTY),
        GraphNodeRef::Muxer(element) => element.get_property(PROPERTY),
        _ => None,
    };
    OFFERED.take()
}

/// The host of the class or the companion at `node`, for a program that drives it directly.
#[doc(hidden)]
pub fn host_at(graph: &Graph<GraphNode>, node: NodeId) -> Option<Arc<Host>> {
    let hosted = match graph.element(node).filter(|element| is_ours(element))? {
        GraphNodeRef::Source(source) => {
            source.get_property(PROPERTY);
            OFFERED.take()
        }
        _ => hosted_at(graph, node),
    };
    Some(hosted?.host.clone())
}

/// Tells each hosted element which of its streams are live and whether only displays follow it, and
/// lets the results of workers and batches leave as soon as they are ready.
///
/// Call it on a graph before running it. Without it, no stream counts as live, `qos` drops frames
/// whatever follows, and the results of an element with `workers` or `max-batch` wait for its next packet.
///
/// ```
/// let mut graph = g2g_core::Graph::new();
/// pyml_g2g_bridge::post_lookouts(&mut graph);
/// assert_eq!(graph.node_count(), 0);
/// ```
pub fn post_lookouts(graph: &mut Graph<GraphNode>) {
    for node in (0..graph.node_count() as u32).map(NodeId) {
        prepare_fan_in(graph, node);
        let Some(hosted) = hosted_at(graph, node) else { continue };
        let (live, ends) = (LiveStreams::of(graph, node), surroundings::ends(graph, node));
        log!(hosted.bus, Debug, "{live:?}");
        let is_live = !live.0.is_empty();
        let displays =
            Vec::from_iter(ends.iter().filter(|it| surroundings::is_display(graph, **it)));
        hosted.host.set_feeds_only_displays(displays.len() == ends.len());
        if is_live && !hosted.host.is_builtin() {
            displays.into_iter().for_each(|it| fixed_latency::show_late_frames(graph, *it));
        }
        let is_new = hosted.live_streams.set(live).is_ok();
        let is_muxer = matches!(graph.element(node), Some(GraphNodeRef::Muxer(_)));
        let input = graph.edges().iter().position(|edge| edge.dst.node == node);
        if let Some(edge) =
            input.filter(|_| is_new && !is_muxer && hosted.is_to_have_workers(is_live))
        {
            graph.insert_on_edge(edge, GraphNode::element(InputProbe::new(&hosted.input_signal)));
        }
    }
}

/// If `node` is a muxer or an aggregator of ours that has a live input, tells it so, and holds its
/// other inputs back.
fn prepare_fan_in(graph: &mut Graph<GraphNode>, node: NodeId) {
    let is_fan_in = |it: &GraphNode| matches!(it, GraphNodeRef::Muxer(_)) && is_ours(it);
    let live =
        graph.element(node).filter(|it| is_fan_in(it)).map(|_| LiveStreams::of(graph, node).0);
    let Some(live) = live.filter(|live| !live.is_empty()) else { return };
    if let Some(GraphNodeRef::Muxer(muxer)) = graph.element_mut(node) {
        // Every one of ours has the property.
        let _ = muxer.set_property(LIVE_INPUTS_PROPERTY, PropValue::Bool(true));
    }
    let inputs = graph.edges().iter().enumerate().filter(|(_, edge)| edge.dst.node == node);
    let inputs = Vec::from_iter(inputs.map(|(link, edge)| (link, usize::from(edge.dst.index))));
    let is_inline =
        |hosted: Arc<Hosted>| !hosted.host.is_builtin() && !hosted.is_to_have_workers(true);
    let feeds_inline_class =
        surroundings::batch_path(graph, node).any(|it| hosted_at(graph, it).is_some_and(is_inline));
    for (link, _) in inputs.iter().filter(|(_, it)| inputs.len() > 1 && !live.contains(it)) {
        graph.insert_on_edge(*link, GraphNode::element(FileThrottle::new(feeds_inline_class)));
    }
}
