//! How a filter answers queries.

use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_host::log;
use pyml_media::{Access, Pad};

use super::imp::Transform;
use crate::caps::{batch, negotiation};
use crate::elements::fan_in::FanInElement;
use crate::elements::pads;
use crate::memory::cuda;

impl Transform {
    pub(super) fn answer_upstream(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        let src = &self.downstream.src;
        let narrow = |index, caps: gst::Caps| {
            let Some(ours) = self.hosted.caps() else { return caps };
            let ask = |wanted: &gst::Caps| batch::query_caps(src, index, wanted);
            ours.through(gst::PadDirection::Sink, Some(ask), Some(&caps))
        };
        if self.hosted.answer_context(pad, query)
            || self.hosted.answer_shared_memory(query)
            || batch::answer_caps(query, narrow)
        {
            return true;
        }
        if query.is_serialized() && !self.fan_in.is_running() {
            // With an output thread, any error is kept for the next buffer.
            let _ = self.hosted.driver().and_then(|it| it.settle_workers(&mut self.outlet()));
        }
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => self.answer_caps(pad, Some(src), query),
            gst::QueryViewMut::AcceptCaps(query) if self.takes_batches(query.caps()) => {
                query.set_result(true);
                true
            }
            gst::QueryViewMut::AcceptCaps(query) => self.hosted.answer_accept_caps(pad, query),
            gst::QueryViewMut::Allocation(query) => self.answer_allocation(pad, query),
            // The task may still be at work on frames that a serialized query would overtake.
            _ => !(query.is_serialized() && self.fan_in.is_running()) && src.peer_query(query),
        }
    }

    pub(super) fn answer_downstream(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => self.answer_caps(pad, self.sink.as_ref(), query),
            gst::QueryViewMut::Latency(query) => {
                let answered = match self.fan_in.is_running() {
                    true => self.answer_latency(query),
                    false => gst::Pad::query_default(pad, Some(&*self.obj()), query),
                };
                let input = self.downstream.input();
                let format = input.as_ref().map(|input| &*input.format);
                let held =
                    self.hosted.driver().map(|driver| driver.latency(format)).unwrap_or_default();
                log!(self.hosted.bus, Debug, "adding {held:?} to the latency");
                pads::add_latency(query, held);
                answered
            }
            // Pulling would bypass the class.
            gst::QueryViewMut::Scheduling(query) => {
                query.add_scheduling_modes([gst::PadMode::Push]);
                true
            }
            _ => {
                self.hosted.answer_context(pad, query)
                    || gst::Pad::query_default(pad, Some(&*self.obj()), query)
            }
        }
    }

    /// `other` is the pad whose peer limits this one, if a single pad does.
    fn answer_caps(
        &self,
        pad: &gst::Pad,
        other: Option<&gst::Pad>,
        query: &mut gst::query::Caps,
    ) -> bool {
        let filter = query.filter();
        let Some(ours) = self.hosted.caps().filter(|_| pad.name() != Pad::TextSrc.name()) else {
            query.set_result(&negotiation::narrowed(pad.pad_template_caps(), filter));
            return true;
        };
        // `through` works in the class's caps. Those of a side that is still sideways are transposed.
        let input = self
            .sink
            .as_ref()
            .filter(|it| !self.fan_in.is_running() && self.hosted.expects_sideways(it));
        let turn = |side: &gst::Pad, caps: &gst::CapsRef| {
            let is_sideways = input.is_some_and(|it| it == side || !ours.contract.gives_upright());
            if is_sideways { negotiation::transposed(caps) } else { caps.to_owned() }
        };
        let ask = other.map(|other| {
            |wanted: &gst::Caps| turn(other, &other.peer_query_caps(Some(&turn(other, wanted))))
        });
        // Asking every element both for plain caps and for batches would take exponential time.
        let mut caps = match filter.is_some_and(batch::is_named_by) {
            true => gst::Caps::new_empty(),
            false => {
                let filter = filter.map(|filter| turn(pad, filter));
                turn(pad, &ours.through(pad.direction(), ask, filter.as_deref()))
            }
        };
        if filter.is_none_or(|filter| filter.can_intersect(&batch::CAPS))
            && self.takes_batches(&batch::CAPS)
            && ask.is_none_or(|ask| !ask(&batch::CAPS).is_empty())
        {
            caps.merge(batch::CAPS.clone());
        }
        query.set_result(&caps);
        true
    }

    fn answer_allocation(&self, pad: &gst::Pad, query: &mut gst::query::Allocation) -> bool {
        let Some(ours) = self.hosted.caps() else { return false };
        let passes = ours.output.is_none()
            && !self.fan_in.is_running()
            && query.get().0.is_some_and(|caps| self.downstream.passes(caps));
        let answered = passes && self.downstream.src.peer_query(query);
        log!(self.hosted.bus, Debug, "upstream may allocate from downstream: {answered}");
        self.hosted.propose_pool(pad, query);
        if ours.contract.access == Access::None {
            return answered;
        }
        // The class is shown whole frames, with any padding.
        negotiation::refuse_crop_meta(query);
        // It also takes formats that could not be repacked, so downstream's answer stands.
        if ours.contract.is_builtin {
            return answered;
        }
        if query.find_allocation_meta::<gst_video::VideoMeta>().is_none() {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        cuda::propose_pool(self.obj().upcast_ref(), query);
        true
    }
}
