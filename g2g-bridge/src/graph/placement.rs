//! Where a graph gets converters, and what each may change.
//!
//! None is added for the sake of a class or a caps filter alone: what they refuse on GStreamer,
//! they refuse here.

use g2g_core::log::Target;
use g2g_core::runtime::{GraphNode, GraphNodeRef, Registry, is_raw_audio, is_raw_video};
use g2g_core::{
    AudioShape, Caps, CapsConstraint, CapsSet, CapsTransform, Colorimetry, Graph, MemoryDomainKind,
    NodeId, PropValue, RawVideoShape, g2g_debug, pcm_formats,
};

use super::converter::{self, Abilities, Converter, Converters, Kind, Plan};
use super::wanted::{self, Search};
use super::{formats, nodes, settings};
use crate::hosted::bus::LOG_CATEGORY;

const NONE: Abilities = Abilities::NONE;
const FORMAT: Abilities = Abilities { format: true, ..NONE };
const ALL_OF_AUDIO: Abilities = Abilities { channels: true, rate: true, ..FORMAT };

const REPLACED: [(&str, Kind, Abilities); 6] = [
    ("VideoConvert", Kind::Video, FORMAT),
    ("VideoScale", Kind::Video, Abilities { size: true, ..NONE }),
    ("VideoConvertScale", Kind::Video, Abilities { size: true, ..FORMAT }),
    (converter::AUTOMATIC_FLIP, Kind::Video, Abilities { upright: true, ..NONE }),
    ("AudioConvert", Kind::Audio, Abilities { channels: true, ..FORMAT }),
    ("AudioResample", Kind::Audio, Abilities { rate: true, ..NONE }),
];

/// They give one format, where GStreamer's give another or several.
const ONE_FORMAT: [(&str, Kind); 6] = [
    ("Camera", Kind::Video),
    ("MjpegDec", Kind::Video),
    ("PngDec", Kind::Video),
    ("WebPDec", Kind::Video),
    ("WavParse", Kind::Audio),
    ("AudioTestSrc", Kind::Audio),
];

/// Marks g2g's converters for replacement, and adds a node for each further one.
pub(super) fn place(graph: &mut Graph<GraphNode>) -> Converters {
    let mut converters: Converters =
        nodes::all(graph).filter_map(|node| Some((node, replacement(graph, node)?))).collect();
    let mut narrow = Vec::new();
    for link in 0..graph.edges().len() {
        let next = graph.edges()[link].dst.node;
        if let Some(kind) = shortfall(graph, &converters, link) {
            // A filter's output is converted back, so its channels and rate are for others to set.
            let is_filter = gives_raw(graph, next);
            let is_mixer = matches!(graph.element(next), Some(GraphNodeRef::Muxer(_)));
            let can =
                if kind == Kind::Audio && (is_mixer || !is_filter) { ALL_OF_AUDIO } else { FORMAT };
            let feeder = graph.edges()[link].src.node;
            let is_decoded = nodes::upstream(graph, next).any(|it| nodes::is_a(graph, it, "Codec"));
            let hides_size = is_decoded && minds_size(graph, next);
            if nodes::type_name(graph, feeder) == "FfmpegVideoDec" {
                // `decodebin` has chosen a format for the next element, which the decoder may not reach.
                settings::set(graph, feeder, "output-format", PropValue::Str("auto".into()));
            }
            on_link(graph, &mut converters, link, feeder, kind, can).hides_size = hides_size;
            narrow.extend(is_filter.then_some((next, kind, can)));
        }
    }
    for (node, kind, can) in narrow {
        if let Some(plan) = after(graph, &mut converters, node, kind, can) {
            plan.restores_format = true;
        }
    }
    for node in nodes::all(graph) {
        let listed = ONE_FORMAT.iter().find(|row| row.0 == nodes::type_name(graph, node));
        let decodes_audio = nodes::is_a(graph, node, "Decoder/Audio").then_some(Kind::Audio);
        if let Some(kind) = listed.map(|row| row.1).or(decodes_audio)
            && !feeds_a_decoder(graph, node)
        {
            after(graph, &mut converters, node, kind, FORMAT);
        }
    }
    converters
}

fn replacement(graph: &Graph<GraphNode>, node: NodeId) -> Option<Plan> {
    let name = nodes::type_name(graph, node);
    let (_, kind, abilities) = REPLACED.into_iter().find(|row| row.0 == name)?;
    // One whose properties fix its output is an ordinary filter.
    let is_free = match nodes::element(graph, node)?.caps_constraint_as_transform() {
        CapsConstraint::DerivedFields(CapsTransform::RawVideo { shapes, .. }) => {
            shapes.contains(&RawVideoShape::PASSTHROUGH)
        }
        CapsConstraint::DerivedFields(CapsTransform::Audio { shapes, .. }) => {
            shapes.contains(&AudioShape::PASSTHROUGH)
        }
        _ => false,
    };
    let is_linked = !nodes::outputs(graph, node).is_empty();
    (is_free && is_linked).then(|| Plan::new(name, kind, abilities))
}

/// The kind of raw frames on `link`, if it ends at one of g2g's elements that takes only some.
fn shortfall(graph: &Graph<GraphNode>, converters: &Converters, link: usize) -> Option<Kind> {
    let (feeder, next) = (graph.edges()[link].src.node, graph.edges()[link].dst.node);
    let name = nodes::type_name(graph, next);
    let is_exempt = converters.contains_key(&next)
        || nodes::is_hosted(graph, next)
        || name == "CapsFilter"
        || name.starts_with("Cuda");
    let is_on_device = !graph.element(next)?.input_domains().contains(MemoryDomainKind::System)
        || graph.element(feeder).is_some_and(|it| it.output_memory() != MemoryDomainKind::System);
    if is_exempt || is_on_device {
        return None;
    }
    let taken = wanted::taken_by_next(graph, link)?;
    let all = taken.alternatives();
    let takes_every = |kind| match kind {
        Kind::Video => all.len() >= formats::VIDEO.len(),
        Kind::Audio => pcm_formats().iter().all(|it| all.contains(&formats::audio(*it, 0, 0))),
    };
    // An element that takes more than one kind does not say which it is going to get.
    let kind = match all {
        [] => return None,
        _ if all.iter().all(is_raw_video) => Kind::Video,
        _ if all.iter().all(is_raw_audio) => Kind::Audio,
        _ => return None,
    };
    (minds_size(graph, next) || !takes_every(kind)).then_some(kind)
}

/// Whether the node may refuse the tiny size that g2g guesses for a decoder's frames.
fn minds_size(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    ["VideoCrop", "VideoBox", "AspectRatioCrop"].contains(&nodes::type_name(graph, node))
        || nodes::is_a(graph, node, "Encoder/Video")
}

fn gives_raw(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    match graph.element(node) {
        Some(GraphNodeRef::Muxer(muxer)) => {
            muxer.output_follows_input().is_some()
                || muxer.output_caps().is_ok_and(|caps| is_raw_video(&caps) || is_raw_audio(&caps))
        }
        _ => !["Encoder", "Muxer", "Sink"].iter().any(|class| nodes::is_a(graph, node, class)),
    }
}

/// As `wavparse` does for a file of A-law or ADPCM.
fn feeds_a_decoder(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    let takes_no_raw = |link| {
        let is_raw = |taken: CapsSet| taken.alternatives().iter().any(is_raw_audio);
        nodes::type_name(graph, node) == "WavParse"
            && wanted::taken_by_next(graph, link).is_some_and(|taken| !is_raw(taken))
    };
    let is_ours = |link: &usize| nodes::is_hosted(graph, graph.edges()[*link].dst.node);
    nodes::outputs(graph, node).into_iter().filter(|link| !is_ours(link)).any(takes_no_raw)
}

/// The converter that follows `node`, which is added if there is none.
pub(super) fn after<'a>(
    graph: &mut Graph<GraphNode>,
    converters: &'a mut Converters,
    node: NodeId,
    kind: Kind,
    can: Abilities,
) -> Option<&'a mut Plan> {
    let link = *nodes::outputs(graph, node).first()?;
    let next = graph.edges()[link].dst.node;
    Some(on_link(graph, converters, link, next, kind, can))
}

/// The converter at the `end` of `link`, or else a new one on it.
pub(super) fn on_link<'a>(
    graph: &mut Graph<GraphNode>,
    converters: &'a mut Converters,
    link: usize,
    end: NodeId,
    kind: Kind,
    can: Abilities,
) -> &'a mut Plan {
    let node = if converters.contains_key(&end) {
        end
    } else {
        let beside = nodes::type_name(graph, end);
        g2g_debug!(Target::category(LOG_CATEGORY), "adding a converter beside {beside:?}: {can:?}");
        graph.insert_on_edge(link, GraphNode::Element(converter::placeholder()))
    };
    let name = if kind == Kind::Video { "VideoConvert" } else { "AudioConvert" };
    let plan = converters.entry(node).or_insert_with(|| Plan::new(name, kind, can));
    plan.abilities = plan.abilities.with(can);
    plan
}

/// Puts each converter in its node, now that what follows it is settled.
pub(super) fn install(
    graph: &mut Graph<GraphNode>,
    mut converters: Converters,
    registry: &Registry,
) {
    let mut search = Search::new(graph, &converters);
    let surroundings: Vec<_> = nodes::all(graph)
        .filter(|node| converters.contains_key(node))
        .map(|node| {
            let previous = nodes::upstream(graph, node)
                .take_while(|other| !nodes::is_a(graph, *other, "Decoder"))
                .find_map(|other| match converters.get(&other) {
                    Some(plan) => Some(plan.history.clone()),
                    None => {
                        makes_bt601(graph, other).then(|| converter::tagged(Colorimetry::BT601))
                    }
                });
            (node, search.after(node), previous, has_square_pixels(graph, &converters, node))
        })
        .collect();
    for (node, wanted, previous, keeps_shape) in surroundings {
        let plan = converters.remove(&node).expect("the node has one");
        if let Some(GraphNodeRef::Element(element)) = graph.element_mut(node) {
            let own = std::mem::replace(element, converter::placeholder());
            let wanted: Option<Vec<Caps>> = wanted.map(|set| set.alternatives().to_vec());
            let plan = Plan { wanted, previous, keeps_shape, ..plan };
            *element = Box::new(Converter::new(plan, own, registry));
        }
    }
}

/// Whether the node makes YUV with no tags, which for g2g is BT.601 at any size.
fn makes_bt601(graph: &Graph<GraphNode>, node: NodeId) -> bool {
    match nodes::type_name(graph, node) {
        "VideoTestSrc" => true,
        "VideoConvert" | "VideoConvertScale" => {
            !nodes::upstream(graph, node).any(|other| nodes::is_a(graph, other, "Decoder"))
        }
        _ => false,
    }
}

/// Whether the filter that sets the size after `node` also sets the shape of a pixel.
fn has_square_pixels(graph: &Graph<GraphNode>, converters: &Converters, node: NodeId) -> bool {
    if !converters[&node].abilities.size {
        return false;
    }
    let next = |node: &NodeId| Some(graph.edges()[*nodes::outputs(graph, *node).first()?].dst.node);
    let mut filters = std::iter::successors(next(&node), next)
        .take(graph.node_count())
        .take_while(|other| converters.get(other).is_none_or(|plan| !plan.abilities.size))
        .filter_map(|other| settings::filtered(graph, other));
    filters.any(|filter| matches!(filter.get("pixel-aspect-ratio"), Some("1/1" | "1")))
}
