//! The raw caps that everything downstream of a link takes.

use std::collections::HashMap;

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    Caps, CapsConstraint, CapsSet, Colorimetry, Dim, Graph, NodeId, NodeKind, Rate, pcm_formats,
};

use super::converter::{Abilities, Converters};
use super::{formats, nodes};
use crate::caps::negotiation::without_refusals;

/// `None` stands for anything.
pub(super) type Wanted = Option<CapsSet>;

// Values that no element gives of itself, so that an output which has one has kept it.
const WIDTH: Dim = Dim::Fixed(8176);
const HEIGHT: Dim = Dim::Fixed(8144);
const FRAME_RATE: Rate = Rate::Fixed(23 << 16);
const CHANNELS: u8 = 5;
const SAMPLE_RATE: u32 = 47_999;

const USUAL_RATES: [u32; 10] =
    [48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 96000];

pub(super) struct Search<'a> {
    graph: &'a Graph<GraphNode>,
    converters: &'a Converters,
    /// By link, and by which stream of a batch is meant.
    known: HashMap<(usize, Option<u8>), Wanted>,
}

impl<'a> Search<'a> {
    pub(super) fn new(graph: &'a Graph<GraphNode>, converters: &'a Converters) -> Self {
        Self { graph, converters, known: HashMap::new() }
    }

    /// What the outputs of `node` must have.
    pub(super) fn after(&mut self, node: NodeId) -> Wanted {
        without_refusals(|| self.outputs(node, None))
    }

    /// What frames on `link` must have.
    pub(super) fn on(&mut self, link: usize) -> Wanted {
        without_refusals(|| self.link(link, None))
    }

    fn outputs(&mut self, node: NodeId, stream: Option<u8>) -> Wanted {
        let links = nodes::outputs(self.graph, node).into_iter();
        links.map(|link| self.link(link, stream)).fold(None, both)
    }

    fn link(&mut self, link: usize, stream: Option<u8>) -> Wanted {
        if let Some(known) = self.known.get(&(link, stream)) {
            return known.clone();
        }
        self.known.insert((link, stream), None);
        // Where nothing fits all of downstream, the next element decides, or g2g's solver says why not.
        let wanted = match self.input(link, stream) {
            Some(set) if set.is_empty() => taken_by_next(self.graph, link),
            wanted => wanted,
        };
        let wanted = wanted.filter(|set| !set.is_empty());
        self.known.insert((link, stream), wanted.clone());
        wanted
    }

    fn input(&mut self, link: usize, stream: Option<u8>) -> Wanted {
        let (graph, pad) = (self.graph, self.graph.edges()[link].dst);
        if let Some(converter) = self.converters.get(&pad.node) {
            return Some(opened(&self.outputs(pad.node, stream)?, converter.abilities));
        }
        match graph.element(pad.node) {
            Some(GraphNodeRef::Element(_) | GraphNodeRef::Muxer(_)) => {
                let after = match graph.element(pad.node) {
                    Some(GraphNodeRef::Muxer(muxer)) if muxer.output_batches_inputs() => {
                        self.outputs(pad.node, Some(pad.index))
                    }
                    Some(GraphNodeRef::Muxer(muxer))
                        if muxer.output_follows_input() != Some(pad.index.into()) =>
                    {
                        None
                    }
                    _ => self.outputs(pad.node, stream),
                };
                through(&constraint(graph, link)?, after)
            }
            Some(GraphNodeRef::Demux(demuxer)) => {
                let mut wanted = through(&demuxer.caps_constraint_as_input(), None);
                for link in nodes::outputs(graph, pad.node) {
                    let port = graph.edges()[link].src.index;
                    if demuxer.ports_unbatch() {
                        wanted = if stream == Some(port) { self.link(link, None) } else { wanted };
                    } else if let Some(constraint) = demuxer.port_caps_constraint(port.into()) {
                        wanted = both(wanted, through(&constraint, self.link(link, stream)));
                    }
                }
                wanted
            }
            _ => self.outputs(pad.node, stream),
        }
    }
}

/// The raw caps that the element at the end of `link` takes, whatever follows it.
pub(super) fn taken_by_next(graph: &Graph<GraphNode>, link: usize) -> Wanted {
    through(&constraint(graph, link)?, None)
}

fn constraint(graph: &Graph<GraphNode>, link: usize) -> Option<CapsConstraint<'_>> {
    let pad = graph.edges()[link].dst;
    Some(match (graph.element(pad.node)?, graph.node_kind(pad.node)?) {
        (GraphNodeRef::Element(sink), NodeKind::Sink) => sink.caps_constraint_as_sink(),
        (GraphNodeRef::Element(filter), _) => filter.caps_constraint_as_transform(),
        // It claims to take any audio, and reads all of it as if it had the output's caps.
        (GraphNodeRef::Muxer(mixer), _) if mixer.metadata().long_name == "Audio mixer" => {
            CapsConstraint::Accepts(CapsSet::one(mixer.output_caps().ok()?))
        }
        (GraphNodeRef::Muxer(muxer), _) => muxer.caps_constraint_as_input(pad.index.into()),
        _ => return None,
    })
}

fn both(one: Wanted, other: Wanted) -> Wanted {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.intersect(&other)),
        (one, other) => one.or(other),
    }
}

fn distinct(all: impl IntoIterator<Item = Caps>) -> CapsSet {
    CapsSet::from_alternatives(Vec::new())
        .union(&CapsSet::from_alternatives(all.into_iter().collect()))
}

/// The inputs from which a converter can make one of `outputs`.
fn opened(outputs: &CapsSet, can: Abilities) -> CapsSet {
    let inputs = |output: &Caps| match output.clone() {
        Caps::RawVideo { format, mut width, mut height, framerate, .. } => {
            if can.size || can.upright {
                (width, height) = (Dim::Any, Dim::Any);
            }
            let all = if can.format { &formats::VIDEO[..] } else { &[format] };
            let caps = |format: &_| {
                formats::video(*format, width.clone(), height.clone(), framerate.clone())
            };
            all.iter().map(caps).collect()
        }
        Caps::Audio { format, channels, sample_rate, .. } => {
            let all = if can.format { &pcm_formats()[..] } else { &[format] };
            let channels = if can.channels { 0 } else { channels };
            let rate = if can.rate { 0 } else { sample_rate };
            all.iter().map(|format| formats::audio(*format, channels, rate)).collect()
        }
        _ => Vec::new(),
    };
    distinct(outputs.alternatives().iter().flat_map(inputs))
}

/// The inputs for which an element gives what is wanted `after` it.
fn through(constraint: &CapsConstraint<'_>, after: Wanted) -> Wanted {
    match constraint {
        CapsConstraint::AcceptsAny | CapsConstraint::IdentityAny => after,
        CapsConstraint::Accepts(set) | CapsConstraint::Identity(set) => {
            both(Some(set.clone()), after)
        }
        CapsConstraint::Produces(_) => None,
        CapsConstraint::Mapping(pairs) => {
            Some(distinct(pairs.iter().flat_map(|(inputs, _)| inputs.alternatives().to_vec())))
        }
        CapsConstraint::DerivedOutput(derive) => Some(probed(derive, after.as_ref())),
        CapsConstraint::DerivedFields(transform) => {
            Some(probed(&|input| transform.derive(input), after.as_ref()))
        }
    }
}

/// Finds what a function from input to outputs takes, by calling it with a sample of each format.
fn probed(derive: &dyn Fn(&Caps) -> CapsSet, after: Option<&CapsSet>) -> CapsSet {
    let inputs = |open: &Caps| -> Vec<Caps> {
        let outputs = derive(&sample(open));
        let Some(after) = after else {
            return if outputs.is_empty() { Vec::new() } else { vec![open.clone()] };
        };
        let first =
            |wanted| outputs.alternatives().iter().find_map(|out| needed(open, out, wanted));
        after.alternatives().iter().filter_map(first).collect()
    };
    let video = formats::VIDEO.map(|format| formats::video(format, Dim::Any, Dim::Any, Rate::Any));
    let mut found: Vec<_> = video.iter().flat_map(inputs).collect();
    for format in pcm_formats() {
        // The most open of these that the element takes.
        let limits: [(&[u8], &[u32]); 4] =
            [(&[0], &[0]), (&[0], &USUAL_RATES), (&[2, 1], &[0]), (&[2, 1], &USUAL_RATES)];
        let taken = limits.into_iter().map(|(counts, rates)| {
            let each = |count: &u8| rates.iter().map(|rate| (*count, *rate)).collect::<Vec<_>>();
            let all = counts.iter().flat_map(each);
            all.flat_map(|(count, rate)| inputs(&formats::audio(format, count, rate))).collect()
        });
        found
            .extend(taken.into_iter().find(|taken: &Vec<_>| !taken.is_empty()).unwrap_or_default());
    }
    distinct(found)
}

fn sample(open: &Caps) -> Caps {
    match *open {
        Caps::RawVideo { format, .. } => formats::video(format, WIDTH, HEIGHT, FRAME_RATE),
        Caps::Audio { format, channels, sample_rate, .. } => formats::audio(
            format,
            if channels == 0 { CHANNELS } else { channels },
            if sample_rate == 0 { SAMPLE_RATE } else { sample_rate },
        ),
        _ => open.clone(),
    }
}

/// The part of `open` that becomes `wanted`, given that its sample becomes `output`.
fn needed(open: &Caps, output: &Caps, wanted: &Caps) -> Option<Caps> {
    let (mut input, mut rest) = (open.clone(), output.clone());
    match (&mut input, &mut rest, wanted) {
        (
            Caps::RawVideo { width, height, framerate, colorimetry, .. },
            Caps::RawVideo {
                width: across, height: down, framerate: rate, colorimetry: tags, ..
            }
            | Caps::CompressedVideo {
                width: across,
                height: down,
                framerate: rate,
                colorimetry: tags,
                ..
            },
            _,
        ) => {
            let (wanted_across, wanted_down, wanted_rate) = wanted.dims()?;
            for (side, wanted) in [(across, wanted_across), (down, wanted_down)] {
                match std::mem::replace(side, Dim::Any) {
                    WIDTH => *width = wanted.clone(),
                    HEIGHT => *height = wanted.clone(),
                    _ => {}
                }
            }
            if std::mem::replace(rate, Rate::Any) == FRAME_RATE {
                *framerate = wanted_rate.clone();
            }
            if let (Caps::RawVideo { colorimetry: wanted, .. }, Colorimetry::UNKNOWN) =
                (wanted, *tags)
            {
                *colorimetry = *wanted;
            }
        }
        (
            Caps::Audio { channels, sample_rate, .. },
            Caps::Audio { channels: count, sample_rate: rate, .. },
            Caps::Audio { channels: wanted_count, sample_rate: wanted_rate, .. },
        ) => {
            if *count == CHANNELS {
                (*channels, *count) = (*wanted_count, *wanted_count);
            }
            if *rate == SAMPLE_RATE {
                (*sample_rate, *rate) = (*wanted_rate, *wanted_rate);
            }
        }
        _ => {}
    }
    rest.intersect(wanted).is_ok().then_some(input)
}
