//! A filter with workers: frames go to the crew at once, and all that leaves takes its turn.

use std::sync::Arc;

use gst::subclass::prelude::*;
use pyml_host::Target;

use super::Flow;
use super::imp::Transform;
use crate::caps::stream::StreamCaps;
use crate::memory::input::{self, InputBuffer};

impl Transform {
    /// Gives the crew one call's frames, each with the index of its input.
    pub(super) fn submit(&self, frames: Vec<(usize, InputBuffer)>, may_go_on: bool) -> Flow {
        let hosted = self.hosted();
        hosted.turns.flow()?;
        let frames: Vec<_> =
            frames.into_iter().map(|(index, one)| (index, Arc::new(one))).collect();
        let lead = frames[0].1.clone();
        let output = self.output_for(&lead.stream, may_go_on)?;
        let target = Target {
            format: Some(output.format.clone()),
            has_text_src: self.downstream.text.is_linked(),
        };
        hosted.turns.take(|| {
            let parcels = frames.iter().map(|(index, one)| input::parcel(one, *index)).collect();
            let ticket = hosted.call(|host| host.submit(parcels, target))?;
            let this = self.ref_counted();
            Ok(move || {
                this.deliver(&lead, output, may_go_on, |host, outlet| host.collect(ticket, outlet))
            })
        })
    }

    /// The output for `input`. New caps wait for the frames that came before them.
    pub(super) fn configure(
        &self,
        input: &Arc<StreamCaps>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        self.downstream.known_output(input).map(Ok).unwrap_or_else(|| {
            self.hosted().settle();
            self.downstream.configure(self.hosted(), Some(input))
        })
    }

    /// Sends an event down both pads, behind any frames that came before it.
    pub(super) fn send(&self, event: gst::Event) -> bool {
        let turns = &self.hosted().turns;
        if turns.is_running() && event.type_() == gst::EventType::Eos {
            return self.in_last_turn(move |this| _ = this.downstream.event(event));
        }
        if !(turns.is_running() && can_queue(&event)) {
            self.hosted().make_way(&event);
            return self.downstream.event(event);
        }
        let this = self.ref_counted();
        let turn = move || {
            this.downstream.event(event);
            Ok(gst::FlowSuccess::Ok)
        };
        turns.take(|| Ok(turn)).is_ok()
    }

    /// Does `work` after all that workers have, and waits for it. It runs on the thread that pushes
    /// the frames, to which the next element's class may be bound. Returns `false` during a flush.
    pub(super) fn in_last_turn(&self, work: impl FnOnce(&Self) + Send + 'static) -> bool {
        let (hosted, this) = (self.hosted(), self.ref_counted());
        let turn = move || {
            work(&this);
            Ok(gst::FlowSuccess::Ok)
        };
        if !hosted.turns.is_running() {
            return turn().is_ok();
        }
        hosted.settle();
        let taken = hosted.turns.take(|| Ok(turn));
        hosted.settle();
        taken.is_ok()
    }

    pub(super) fn add_crew_latency(&self, query: &mut gst::query::Latency) {
        let Some(terms) = self.hosted().terms() else { return };
        let input = self.downstream.input();
        let held = terms.contract.plan.latency(input.as_ref().map(|input| &*input.format));
        let held = gst::ClockTime::try_from(held).unwrap_or_default();
        let (is_live, min, max) = query.result();
        query.set(is_live, min + held, max.map(|max| max + held));
    }
}

/// These can come with every frame, so the workers must not wait for them.
pub(super) fn can_queue(event: &gst::Event) -> bool {
    matches!(
        event.type_(),
        gst::EventType::Gap | gst::EventType::CustomDownstream | gst::EventType::CustomBoth
    )
}
