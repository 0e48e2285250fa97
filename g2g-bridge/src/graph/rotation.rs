//! Takes the rotation of a file to its decoded frames, and on to a file made of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use g2g_core::ByteStreamEncoding::{IsoBmff, Matroska, Mp4};
use g2g_core::log::Target;
use g2g_core::meta::Orientation;
use g2g_core::runtime::GraphNode;
use g2g_core::{Caps, Edge, Graph, NodeId, g2g_debug};
use pyml_catalogue::Value;

use super::converter::{Abilities, Converters, Kind};
use super::wanted::Search;
use super::{nodes, placement};
use crate::compat::file_rotation::{self, MatrixWriter, RotationReader};
use crate::compat::plugins::mp4_durations::is_mp4_muxer;
use crate::elements::base::rotation::orientation;
use crate::hosted::bus::LOG_CATEGORY;
use crate::survey::hosted_at;

/// Empty while a stream has shown no rotation.
type Tag = Arc<OnceLock<Orientation>>;
/// By the demuxer of each file that has a rotation, and of each stream that may have one.
type Tags = HashMap<NodeId, Tag>;

pub(super) fn carry(graph: &mut Graph<GraphNode>, converters: &mut Converters) {
    let tags =
        Tags::from_iter(nodes::all(graph).filter_map(|node| Some((node, read(graph, node)?))));
    for node in nodes::all(graph) {
        if nodes::is_a(graph, node, "Decoder/Video")
            && let Some(rotation) = of_source(graph, &tags, node)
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
            (writer(graph, converters, &tags, node), &nodes::outputs(graph, node)[..])
        {
            graph.insert_on_edge(*link, GraphNode::element(writer));
        }
    }
}

/// If `flip` is a `videoflip` that is set by hand to do what the tag asks or may ask, no element
/// ahead of it rotates the frames too.
fn leave_to_flip(graph: &Graph<GraphNode>, converters: &Converters, flip: NodeId) -> Option<()> {
    let flip = Some(flip).filter(|node| nodes::type_name(graph, *node) == "VideoFlip")?;
    let method = nodes::property(graph, flip, "method")?;
    let own = pyml_media::Orientation::named(method.as_str()?).filter(|it| it.rotates())?;
    let tag = nodes::upstream(graph, flip).find_map(|it| converters.get(&it)?.rotation.as_ref())?;
    let is_asked = tag.get().is_none_or(|asked| orientation(*asked) == own);
    let ahead = nodes::upstream(graph, flip).filter(|_| is_asked);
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
    let rotates = plans().find_map(|plan| plan.rotation.as_ref())?.get()?.swaps_dims()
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

/// The tag of what `demuxer` is given, if that is a demuxer of files that may have one.
fn read(graph: &mut Graph<GraphNode>, demuxer: NodeId) -> Option<Tag> {
    let may_rotate = nodes::demuxes(graph, demuxer, &[Mp4, IsoBmff, Matroska]);
    let source = nodes::upstream(graph, demuxer).last().filter(|_| may_rotate)?;
    let location =
        (!nodes::is_hosted(graph, source)).then(|| nodes::property(graph, source, "location"));
    let path = location.flatten().and_then(|it| it.as_str().map(PathBuf::from));
    // To open a pipe would take its data from the pipeline.
    if let Some(path) = path.filter(|path| path.is_file()) {
        return file_rotation::read(&path).map(|rotation| Arc::new(rotation.into()));
    }
    let link = graph.edges().iter().position(|edge| edge.dst.node == demuxer)?;
    let reader = RotationReader::default();
    let tag = reader.rotation.clone();
    graph.insert_on_edge(link, GraphNode::element(reader));
    Some(tag)
}

/// The tag of the file that `node` is fed from.
fn of_source(graph: &Graph<GraphNode>, tags: &Tags, node: NodeId) -> Option<Tag> {
    // Frames that were encoded on the way may have been rotated first.
    let path = [node].into_iter().chain(nodes::upstream(graph, node));
    path.take_while(|it| !nodes::is_a(graph, *it, "Encoder")).find_map(|it| tags.get(&it)).cloned()
}

/// What writes the rotation into the output of `node`, if that is an MP4 muxer which may need it.
fn writer(
    graph: &Graph<GraphNode>,
    converters: &Converters,
    tags: &Tags,
    node: NodeId,
) -> Option<MatrixWriter> {
    if !is_mp4_muxer(graph, node) {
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
            let tag = remuxed.find_map(|feeder| of_source(graph, tags, *feeder))?;
            Some(MatrixWriter::new(move || tag.get().copied()))
        }
    }
}
