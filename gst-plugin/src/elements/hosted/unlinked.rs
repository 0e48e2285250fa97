//! Says why a decoder's pad was not linked. GStreamer only says `not-linked`, or that linking failed.

use std::sync::Arc;

use gst::prelude::*;
use pyml_media::{Error, error};

use super::Hosted;

/// The demuxer or decoder for which the parser could not make a link, and why. A class that refuses
/// one of its streams knows best.
pub(crate) fn failed_link(message: &gst::Message) -> Option<(gst::Element, Error)> {
    let gst::MessageView::Warning(warning) = message.view() else { return None };
    let source = message.src().filter(|_| warning.error().matches(gst::ParseError::DelayedLink));
    let demuxer = source?.downcast_ref::<gst::Element>()?;
    // The last line of the details ends in the name of the element that was to be linked.
    let details = warning.debug().unwrap_or_default();
    let link = details.lines().last().unwrap_or_default();
    let refusal = |element: gst::Element| {
        let first = open_pad(&element)?.parent()?.name();
        let class = Hosted::of(element.upcast_ref());
        class.filter(|_| link.ends_with(&format!(" named {first}")))?.refusal_of(demuxer)
    };
    let neighbours = demuxer.parent().and_downcast::<gst::Bin>().map(|bin| bin.children());
    let cause = neighbours.into_iter().flatten().find_map(refusal).unwrap_or_else(|| {
        let kind = |pad: &gst::Pad| {
            Some(format!("{} ({})", pad.name(), pad.current_caps()?.structure(0)?.name()))
        };
        let streams = Vec::from_iter(demuxer.src_pads().iter().filter_map(kind)).join(", ");
        error!(Caps, "it has no stream that the next element takes ({link}). It has {streams}")
    });
    Some((demuxer.clone(), cause))
}

/// The sink pad at which the chain that ends in `element` still lacks a peer.
fn open_pad(element: &gst::Element) -> Option<gst::Pad> {
    /// A pipeline may have a cycle.
    const MOST_ELEMENTS: usize = 64;
    let feeder = |pad: &gst::Pad| pad.peer()?.parent_element()?.sink_pads().into_iter().next();
    let pads = std::iter::successors(element.sink_pads().into_iter().next(), feeder);
    pads.take(MOST_ELEMENTS).find(|pad| !pad.is_linked())
}

impl Hosted {
    /// If the element waits for a link, watches those beside it that add pads later.
    pub(super) fn explain_missing_link(self: &Arc<Self>) {
        const KEY: &str = "pyml-awaits-link";
        let Some(element) = self.bus.element.upgrade() else { return };
        let bin = open_pad(&element).and_then(|_| element.parent()).and_downcast::<gst::Bin>();
        // SAFETY: this key only ever holds this type.
        let Some(bin) = bin.filter(|_| unsafe { element.data::<()>(KEY) }.is_none()) else {
            return;
        };
        // SAFETY: as above.
        unsafe { element.set_data(KEY, ()) };
        for decoder in bin.children() {
            let this = Arc::downgrade(self);
            decoder.connect_no_more_pads(move |decoder| {
                this.upgrade().iter().for_each(|this| this.check_pads(decoder));
            });
        }
    }

    fn check_pads(&self, decoder: &gst::Element) {
        let Some(cause) = self.refusal_of(decoder) else { return };
        // Another decoder may yet link to the element, but this one's stream cannot go on with no link.
        match decoder.src_pads().iter().any(gst::Pad::is_linked) {
            true => pyml_host::Bus::warn(&*self.bus, &cause),
            false => self.host.fail(&cause),
        }
    }

    /// Present if the element waits for a link, and takes no unlinked stream of `decoder` as it is.
    fn refusal_of(&self, decoder: &gst::Element) -> Option<Error> {
        let open = open_pad(&self.bus.element.upgrade()?)?;
        let (ours, takes) = (self.caps()?, open.query_caps(None));
        let is_refused = |caps: &gst::Caps| {
            let is_our_kind = |given: &gst::StructureRef| {
                ours.input.iter().any(|taken| taken.name() == given.name())
            };
            caps.iter().any(is_our_kind)
                && !caps.can_intersect(&takes)
                && !caps.can_intersect(&ours.input)
        };
        let unlinked = decoder.src_pads().into_iter().filter(|pad| !pad.is_linked());
        let refused = unlinked.filter_map(|pad| pad.current_caps()).find(is_refused)?;
        Some(ours.refusal(&refused).after(format!("{} cannot be linked", decoder.name())))
    }
}
