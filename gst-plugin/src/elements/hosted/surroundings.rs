//! What lies around an element: whether a stream's source is live, and whether only displays follow.

use std::collections::HashSet;
use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Host, log};

use super::Hosted;
use crate::elements::pads::pad_index;
use crate::elements::streams::{StreamDemux, StreamMux};
use crate::topology::{self, internal_links};

/// The probes that keep a display beside the element from having its file's frames dropped.
#[derive(Default)]
pub(crate) struct Guards(Mutex<Vec<(gst::Pad, gst::PadProbeId)>>);

impl Guards {
    fn add(&self, pad: gst::Pad, host: &Arc<Host>) {
        let (mut guards, host) = (self.0.lock(), Arc::downgrade(host));
        if guards.iter().any(|(guarded, _)| *guarded == pad) {
            return;
        }
        let probe = pad.add_probe(gst::PadProbeType::EVENT_UPSTREAM, move |_, info| {
            let is_qos = info.event().is_some_and(|event| event.type_() == gst::EventType::Qos);
            match is_qos && host.upgrade().is_some_and(|host| !host.allows_late_drops(false)) {
                // With `Drop`, the bindings make GStreamer 1.22 free an event that is no longer there.
                true => gst::PadProbeReturn::Handled,
                false => gst::PadProbeReturn::Ok,
            }
        });
        guards.extend(probe.map(|probe| (pad, probe)));
    }

    pub(super) fn clear(&self) {
        let guards = std::mem::take(&mut *self.0.lock());
        guards.into_iter().for_each(|(pad, probe)| pad.remove_probe(probe));
    }
}

impl Hosted {
    /// Whether the stream on `sink`, or that of a muxer's input, is live. If not, it is guarded.
    pub(crate) fn examine_source(&self, sink: &gst::Pad, muxed: Option<usize>) -> bool {
        let (is_live, forks) = trace(sink, muxed);
        log!(self.bus, Debug, "the source of stream {} is live: {is_live}", muxed.unwrap_or(0));
        if !is_live {
            self.examine_ends();
            forks.into_iter().for_each(|pad| self.guards.add(pad, &self.host));
        }
        is_live
    }

    /// A display is a sink that reports lateness, as only video sinks do by default.
    pub(crate) fn examine_ends(&self) {
        let Some(element) = self.bus.element.upgrade() else { return };
        let mut pads = element.sink_pads();
        pads.truncate(1);
        pads.extend(pads.first().map(topology::downstream).unwrap_or_default());
        pads.retain(|pad| internal_links(pad).next().is_none());
        let ends: Vec<_> = pads.iter().filter_map(|pad| pad.parent_element()).collect();
        let is_display = |end: &gst::Element| {
            end.has_property_with_type("qos", bool::static_type()) && end.property::<bool>("qos")
        };
        self.host.set_feeds_only_displays(ends.iter().all(is_display));
    }
}

/// Follows a stream up to its sources, since `clocksync` answers as if it were a live one.
/// Also returns the sink pads on the way at which it forks.
fn trace(sink: &gst::Pad, muxed: Option<usize>) -> (bool, Vec<gst::Pad>) {
    let (mut is_live, mut forks) = (false, Vec::new());
    let (mut waiting, mut seen) = (vec![(sink.clone(), muxed)], HashSet::new());
    while let Some((sink, muxed)) = waiting.pop() {
        let Some(src) = sink.peer().filter(|src| seen.insert((src.clone(), muxed))) else {
            continue;
        };
        let element = src.parent_element();
        let is_source = |element: &gst::Element| {
            let class = element.metadata(gst::ELEMENT_METADATA_KLASS).unwrap_or_default();
            class.contains("Source") && element.sink_pads().is_empty()
        };
        let inputs: Vec<_> = match &element {
            Some(source) if is_source(source) => Vec::new(),
            Some(demux) if demux.is::<StreamDemux>() => {
                demux.sink_pads().into_iter().map(|pad| (pad, Some(pad_index(&src)))).collect()
            }
            Some(mux) if mux.is::<StreamMux>() => {
                let is_wanted = |pad: &gst::Pad| muxed.is_none_or(|index| index == pad_index(pad));
                mux.sink_pads().into_iter().filter(is_wanted).map(|pad| (pad, None)).collect()
            }
            _ => internal_links(&src).map(|pad| (pad, muxed)).collect(),
        };
        if inputs.is_empty() {
            let mut query = gst::query::Latency::new();
            is_live |= src.query(&mut query) && query.result().0;
        }
        let can_fork = |element: &gst::Element| {
            let is_repeated = |it: &gst::PadTemplate| {
                it.direction() == gst::PadDirection::Src
                    && it.presence() == gst::PadPresence::Request
            };
            !element.is::<gst::Bin>()
                && Hosted::of(element.upcast_ref()).is_none()
                && element.pad_template_list().iter().any(is_repeated)
        };
        if element.as_ref().is_some_and(can_fork) {
            forks.extend(inputs.iter().map(|(pad, _)| pad.clone()));
        }
        waiting.extend(inputs);
    }
    (is_live, forks)
}
