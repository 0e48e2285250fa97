//! What GStreamer's compositor works out and g2g's does not: its size, and which frames go together.

use std::collections::HashSet;

use g2g_core::log::Target;
use g2g_core::runtime::GraphNode;
use g2g_core::{Edge, Graph, NodeId, NodeKind, PropValue, g2g_debug};
use pyml_media::{Result, error};

use super::converter::Converters;
use super::wanted::Search;
use super::{nodes, settings};
use crate::compat::plugins::compositor_order;
use crate::hosted::bus::LOG_CATEGORY;

/// Each side's name, that of an input's offset along it, and its default on g2g.
const SIDES: [(&str, &str, u64); 2] = [("width", "xpos", 320), ("height", "ypos", 240)];

fn is_compositor(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    matches!(graph.node_kind(node), Some(NodeKind::Muxer(_)))
        && !nodes::is_hosted(graph, node)
        && nodes::property(graph, node, "sink0-xpos").is_some()
}

fn source_of(graph: &Graph<GraphNode>, link: &Edge) -> NodeId {
    nodes::upstream(graph, link.src.node).last().unwrap_or(link.src.node)
}

/// Has a compositor of files and test sources take its frames by their times.
pub(super) fn align_inputs(graph: &mut Graph<GraphNode>) {
    for node in nodes::all(graph) {
        let is_recorded = |input: &Edge| {
            let source = source_of(graph, input);
            ["FileSrc", "MultiFileSrc", "HttpSrc", "VideoTestSrc"]
                .contains(&nodes::type_name(graph, source))
        };
        if is_compositor(graph, node)
            && nodes::property(graph, node, "timed-output") != Some(PropValue::Bool(true))
            && graph.edges().iter().filter(|edge| edge.dst.node == node).all(is_recorded)
        {
            g2g_debug!(
                Target::category(LOG_CATEGORY),
                "a compositor takes its inputs by their times"
            );
            let inputs = graph.edges().iter().filter(|edge| edge.dst.node == node);
            let sources: Vec<_> = inputs.map(|input| source_of(graph, input)).collect();
            let are_apart = sources.iter().collect::<HashSet<_>>().len() == sources.len();
            compositor_order::wrap(graph, node, are_apart);
        }
    }
}

/// Makes each just large enough for its inputs, unless a filter after it has a size.
pub(super) fn set_sizes(graph: &mut Graph<GraphNode>, converters: &Converters) -> Result<()> {
    for node in nodes::all(graph) {
        let is_default =
            |(side, _, usual): (_, _, u64)| number(graph, node, side) == Some(usual as i64);
        if !is_compositor(graph, node) || !SIDES.into_iter().all(is_default) {
            continue;
        }
        let wanted = Search::new(graph, converters).after(node);
        let wanted = wanted.as_ref().and_then(|set| set.alternatives().first()?.dims());
        let asked = wanted.map_or([None; 2], |(width, height, _)| [width.fixed(), height.fixed()]);
        for ((side, offset, _), asked) in SIDES.into_iter().zip(asked) {
            let extent = |input: &Edge| {
                let of_pad = |name| number(graph, node, &format!("sink{}-{name}", input.dst.index));
                let length = of_pad(side).filter(|length| *length > 0);
                Some(of_pad(offset)? + length.or_else(|| stated(graph, input.src.node, side))?)
            };
            let inputs = graph.edges().iter().filter(|edge| edge.dst.node == node);
            let needed = || inputs.map(extent).try_fold(1, |most, one| Some(one?.max(most)));
            let Some(length) = asked.map(i64::from).or_else(needed) else {
                return Err(error!(
                    Caps,
                    "g2g's compositor needs its size before the first frame. Put a filter such as \
                     video/x-raw,width=1280,height=720 right after it"
                ));
            };
            settings::set(graph, node, side, PropValue::Uint(length.unsigned_abs()));
        }
    }
    Ok(())
}

fn number(graph: &Graph<GraphNode>, node: NodeId, name: &str) -> Option<i64> {
    let value = nodes::property(graph, node, name)?;
    value.as_int().or_else(|| value.as_uint()?.try_into().ok())
}

/// The width or height that a filter or a property gives the output of `node`.
fn stated(graph: &Graph<GraphNode>, node: NodeId, side: &str) -> Option<i64> {
    let moves = |node: &NodeId| {
        ["VideoFlip", "VideoCrop", "VideoBox"].contains(&nodes::type_name(graph, *node))
    };
    let path = [node].into_iter().chain(nodes::upstream(graph, node));
    path.take_while(|node| !moves(node) && !nodes::is_a(graph, *node, "Decoder")).find_map(|node| {
        match settings::filtered(graph, node) {
            Some(filter) => filter.get(side)?.parse().ok(),
            None if nodes::is_hosted(graph, node)
                && graph.node_kind(node) != Some(NodeKind::Source) =>
            {
                None
            }
            None => number(graph, node, side).filter(|length| *length > 0),
        }
    })
}
