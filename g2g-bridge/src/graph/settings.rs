//! Properties that g2g's elements must be given, where GStreamer's negotiate them.

use g2g_core::ByteStreamEncoding::Mp4;
use g2g_core::caps::framerate_q16_to_fraction;
use g2g_core::log::Target;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Caps, Graph, NodeId, PropValue, Rate, g2g_debug};
use pyml_media::caps::{self, RAW_VIDEO, Structure};

use super::converter::Converters;
use super::wanted::Search;
use super::{formats, nodes};
use crate::compat::plugins::rate_ending;
use crate::hosted::bus::LOG_CATEGORY;

/// What a caps filter was given.
pub(super) fn filtered(graph: &Graph<GraphNode>, node: NodeId) -> Option<Structure> {
    let filter = Some(node).filter(|node| nodes::type_name(graph, *node) == "CapsFilter")?;
    let text = nodes::property(graph, filter, "caps")?;
    caps::parse(text.as_str()?).ok()?.into_iter().next()
}

/// Has `video/x-raw` with no format mean every format, and not five.
pub(super) fn open_filters(graph: &mut Graph<GraphNode>) {
    for node in nodes::all(graph) {
        let is_open =
            |filter: &Structure| filter.name == RAW_VIDEO && filter.get("format").is_none();
        if let Some(mut filter) = filtered(graph, node).filter(is_open) {
            filter.set_alternatives("format", &formats::VIDEO.map(|format| format.gst_name()));
            set(graph, node, "caps", PropValue::Str(filter.to_string()));
        }
    }
}

/// Gives the elements that make a rate the one that is wanted after them.
pub(super) fn set_rates(graph: &mut Graph<GraphNode>, converters: &Converters) {
    for node in nodes::all(graph) {
        let name = nodes::type_name(graph, node);
        if !["VideoRate", "ImageFreeze", "AudioTestSrc"].contains(&name) {
            continue;
        }
        let wanted = Search::new(graph, converters).after(node);
        match wanted.as_ref().and_then(|wanted| wanted.alternatives().first()) {
            Some(Caps::RawVideo { framerate: Rate::Fixed(rate), .. }) => {
                let (count, seconds) = framerate_q16_to_fraction(*rate);
                set(graph, node, "framerate", PropValue::Fraction(count as i32, seconds as i32));
            }
            Some(&Caps::Audio { channels, sample_rate, .. }) => {
                for (name, value) in [("channels", channels.into()), ("samplerate", sample_rate)] {
                    if value != 0 {
                        set(graph, node, name, PropValue::Uint(value.into()));
                    }
                }
            }
            _ => {}
        }
    }
}

/// Has each `videorate` behind an MP4 demuxer end where the file does.
pub(super) fn end_rates_with_their_files(graph: &mut Graph<GraphNode>) {
    for node in nodes::all(graph) {
        let reads_mp4 = |other| nodes::demuxes(graph, other, &[Mp4]);
        if nodes::type_name(graph, node) == rate_ending::RATE
            && nodes::upstream(graph, node).any(reads_mp4)
        {
            graph.element_mut(node).into_iter().for_each(rate_ending::wrap);
        }
    }
}

pub(super) fn set(graph: &mut Graph<GraphNode>, node: NodeId, name: &str, value: PropValue) {
    let element = nodes::type_name(graph, node);
    g2g_debug!(Target::category(LOG_CATEGORY), "setting {name} of a {element} to {value:?}");
    // If the element refuses, g2g's solver reports the link that then does not fit.
    let _ = match graph.element_mut(node) {
        Some(GraphNodeRef::Element(element)) => element.set_property(name, value),
        Some(GraphNodeRef::Source(source)) => source.set_property(name, value),
        Some(GraphNodeRef::Muxer(muxer)) => muxer.set_property(name, value),
        _ => Ok(()),
    };
}
