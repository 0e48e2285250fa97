//! Takes the rotation of an MP4 or MOV file to its decoded frames, and on to a file made of them.

use g2g_core::log::Target;
use g2g_core::meta::Orientation;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{ByteStreamEncoding, Caps, Edge, Graph, NodeId, g2g_debug};
use pyml_catalogue::Value;

use super::converter::{Abilities, Converters, Kind};
use super::wanted::Search;
use super::{nodes, placement};
use crate::compat::mp4_rotation::{self, MatrixWriter};
use crate::elements::base::rotation::orientation;
use crate::hosted::bus::LOG_CATEGORY;
use crate::survey::hosted_at;

pub(super) fn carry(graph: &mut Graph<GraphNode>, converters: &mut Converters) {
    for node in nodes::all(graph) {
        if nodes::is_a(graph, node, "Decoder/Video")
            && let Some(rotation) = of_source(graph, node)
        {
            g2g_debug!(Target::category(LOG_CATEGORY), "tagging decoded frames with {rotation:?}");
            if let Some(plan) =
                placement::after(graph, converters, node, Kind::Video, Abilities::NONE)
            {
                plan.rotation = Some(rotation);
            }
        }
    }
    for node in nodes::all(graph) {
        leave_to_flip(graph, converters, node);
    }
    for link in 0..graph.edges().len() {
        if let Some(can) = needs_upright_size(graph, converters, link) {
            let feeder = graph.edges()[link].src.node;
            placement::on_link(graph, converters, link, feeder, Kind::Video, can)
                .rotates_for_class = true;
        }
    }
    for node in nodes::all(graph) {
        if let (Some(writer), [link]) =
            (writer(graph, converters, node), &nodes::outputs(graph, node)[..])
        {
            graph.insert_on_edge(*link, GraphNode::element(writer));
        }
    }
}

/// If `flip` is a `videoflip` that is set by hand to do what the tag asks, no element ahead of it
/// rotates the frames too.
fn leave_to_flip(graph: &Graph<GraphNode>, converters: &Converters, flip: NodeId) -> Option<()> {
    let flip = Some(flip).filter(|node| nodes::type_name(graph, *node) == "VideoFlip")?;
    let method = nodes::property(graph, flip, "method")?;
    let own = pyml_media::Orientation::named(method.as_str()?).filter(|it| it.rotates())?;
    let asked = nodes::upstream(graph, flip).find_map(|node| converters.get(&node)?.rotation)?;
    let ahead = nodes::upstream(graph, flip).filter(|_| orientation(asked) == own);
    for hosted in ahead.filter_map(|node| hosted_at(graph, node)) {
        g2g_debug!(Target::category(LOG_CATEGORY), "leaving the rotation to a later videoflip");
        hosted.set("host-auto-rotate", Value::Bool(false)).ok()?;
    }
    Some(())
}

/// A class rotates its own frames, but g2g would hold the size that it or a later element asks for against the stored
/// one. Returns what a converter must do for such a class at the end of `link`.
fn needs_upright_size(
    graph: &Graph<GraphNode>,
    converters: &Converters,
    link: usize,
) -> Option<Abilities> {
    let Edge { src, dst, .. } = graph.edges()[link];
    let path = || [src.node].into_iter().chain(nodes::upstream(graph, src.node));
    let plans = || path().filter_map(|node| converters.get(&node));
    let rotates = plans().find_map(|plan| plan.rotation)?.swaps_dims()
        && !plans().any(|plan| plan.abilities.upright)
        && hosted_at(graph, dst.node)?.constraints()?.contract.rotates_pixels();
    let has_size =
        |caps: &Caps| caps.dims().is_some_and(|(x, y, _)| x.fixed().or(y.fixed()).is_some());
    let taken = rotates.then(|| Search::new(graph, converters).on(link))??;
    let size = path()
        .take_while(|node| converters.contains_key(node))
        .any(|node| converters[&node].abilities.size);
    taken.alternatives().iter().all(has_size).then_some(Abilities {
        upright: true,
        size,
        ..Abilities::NONE
    })
}

/// The rotation of the file that `node` is fed from.
fn of_source(graph: &Graph<GraphNode>, node: NodeId) -> Option<Orientation> {
    let source = nodes::upstream(graph, node).last().unwrap_or(node);
    // Frames that were encoded on the way may have been rotated first.
    let is_encoded = nodes::upstream(graph, node).any(|other| nodes::is_a(graph, other, "Encoder"));
    if is_encoded || nodes::is_hosted(graph, source) {
        return None;
    }
    let location = nodes::property(graph, source, "location")?;
    mp4_rotation::read(location.as_str()?.as_ref())
}

/// What writes the rotation into the output of `node`, if that is an MP4 muxer which may need it.
fn writer(graph: &Graph<GraphNode>, converters: &Converters, node: NodeId) -> Option<MatrixWriter> {
    use ByteStreamEncoding::{IsoBmff, Mp4};
    let GraphNodeRef::Muxer(muxer) = graph.element(node)? else { return None };
    if nodes::is_hosted(graph, node)
        || !matches!(muxer.output_caps(), Ok(Caps::ByteStream { encoding: IsoBmff | Mp4 }))
    {
        return None;
    }
    let mut feeders = graph.edges().iter().filter(|edge| edge.dst.node == node);
    let feeders: Vec<_> = feeders.by_ref().map(|edge| edge.src.node).collect();
    let path = |feeder: NodeId| [feeder].into_iter().chain(nodes::upstream(graph, feeder));
    let nearest = |feeder: &NodeId| path(*feeder).find_map(|other| converters.get(&other));
    match feeders.iter().filter_map(nearest).find(|plan| plan.kind == Kind::Video) {
        Some(_) if converters.values().all(|plan| plan.rotation.is_none()) => None,
        Some(plan) => {
            let history = plan.history.clone();
            Some(MatrixWriter::new(move || history.lock().rotation))
        }
        None => {
            let mut remuxed = feeders.iter().filter(|feeder| nearest(feeder).is_none());
            let rotation = remuxed.find_map(|feeder| of_source(graph, *feeder))?;
            Some(MatrixWriter::new(move || Some(rotation)))
        }
    }
}
