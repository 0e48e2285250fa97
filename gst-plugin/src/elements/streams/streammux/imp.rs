use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{PadDirection, glib};
use parking_lot::Mutex;
use pyml_host::rounds::{Queued, Round};
use pyml_host::{Clock, SystemClock};
use pyml_media::Timing;

use crate::caps::stream::StreamCaps;
use crate::caps::{batch, negotiation};
use crate::compat::stock;
use crate::elements::batch::{Batch, Content, addressed};
use crate::elements::fan_in::{FanIn, FanInElement, Item, within};
use crate::elements::pads::{self, Flow, PadHandler, TimeSegment, new_pad};
use crate::elements::streams::templates;
use crate::memory::shared;
use crate::{log, report};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlstreammux", "Makes batches of several streams"));

/// A stream that has had nothing for so many nanoseconds is told when it continues.
const SILENCE: u64 = 100_000_000;

pub(crate) struct StreamMux {
    src: gst::Pad,
    fan_in: FanIn,
    /// For each index, the running time up to which the stream has had frames or gaps.
    covered: Mutex<HashMap<usize, Option<u64>>>,
}

impl FanInElement for StreamMux {
    const KEEPS_STREAMS_APART: bool = true;

    fn fan_in(&self) -> &FanIn {
        &self.fan_in
    }

    fn src(&self) -> &gst::Pad {
        &self.src
    }

    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let fail = |cause: String| report::fail(&*self.obj(), gst::CoreError::Negotiation, cause);
        let caps = caps.ok_or_else(|| fail("an input has no caps; it must be raw video".into()))?;
        StreamCaps::new(caps.to_owned()).map_err(|cause| fail(cause.to_string()))
    }

    fn send(&self, event: gst::Event) -> bool {
        let begins = event.type_() == gst::EventType::StreamStart;
        self.src.push_event(event)
            & (!begins || self.src.push_event(gst::event::Caps::new(&batch::CAPS)))
    }

    fn flush(&self) {
        self.covered.lock().clear();
    }

    fn process_round(&self, round: Round<Item>, segment: &TimeSegment) -> Flow {
        let earliest = round.items.iter().map(|queued| queued.timing).min_by_key(|it| it.pts);
        let earliest = earliest.unwrap_or_default();
        let mut batch = Batch {
            slots: vec![],
            inputs: vec![],
            timing: within(segment, earliest),
            made_at: SystemClock.now(),
        };
        let mut covered = self.covered.lock();
        for Queued { item: (info, buffer), timing, .. } in round.items {
            covered.insert(info.index, timing.end());
            let gap = Content::Gap(within(&info.segment, timing));
            batch.slots.push((info, buffer.map_or(gap, Content::Frame)));
        }
        for input in &self.fan_in.state.lock().rounds.inputs {
            let is_in_round = batch.slots.iter().any(|(info, _)| info.index == input.index);
            batch.inputs.push((input.index, input.is_finished() && !is_in_round));
            // Its sink could not start, nor a mixer continue, and the other streams would wait for that.
            let is_silent = covered.get(&input.index).is_none_or(|end| {
                end.is_some_and(|end| Some(end.saturating_add(SILENCE)) < earliest.pts)
            });
            if let Some(Queued { item: (info, _), timing, .. }) =
                input.queue.front().filter(|_| is_silent)
            {
                covered.insert(input.index, timing.pts);
                let gap = within(&info.segment, Timing { duration: Some(0), ..*timing });
                batch.slots.push((info.clone(), Content::Gap(gap)));
            }
        }
        drop(covered);
        self.src.push(batch.pack())
    }
}

impl PadHandler for StreamMux {
    fn chain(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        self.fan_in_chain(pad, buffer)
    }

    fn sink_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        gst::debug!(CAT, obj = pad, "{}", pads::describe(&event));
        self.fan_in_event(pad, event)
    }

    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => {
                let offered = negotiation::narrowed(pad.pad_template_caps(), query.filter());
                query.set_result(&batch::query_caps(&self.src, pads::pad_index(pad), &offered));
                true
            }
            // An element downstream that does not take them can say why.
            gst::QueryViewMut::AcceptCaps(query) => {
                query.set_result(query.caps().can_intersect(&batch::STREAM_CAPS));
                true
            }
            gst::QueryViewMut::Allocation(query) => {
                shared::is_wanted_after(&self.src)
                    && shared::propose_pool(self.obj().upcast_ref(), query)
            }
            // The task may still hold frames that a serialized query would overtake.
            _ => !query.is_serialized() && self.src.peer_query(query),
        }
    }

    fn src_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        if let Some((index, event)) = addressed(&event) {
            let mut inputs = self.obj().sink_pads().into_iter();
            let input = inputs.find(|input| pads::pad_index(input) == index);
            return input.is_some_and(|input| input.push_event(event));
        }
        match event.view() {
            gst::EventView::Seek(seek) => return self.seek_inputs(seek),
            gst::EventView::Latency(_) => self.fan_in.forget_latency(),
            _ => {}
        }
        gst::Pad::event_default(pad, Some(&*self.obj()), event)
    }

    fn src_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Latency(query) => self.answer_latency(query),
            gst::QueryViewMut::Duration(query) if query.format() == gst::Format::Time => {
                let inputs = self.obj().sink_pads();
                let each =
                    inputs.iter().filter_map(|it| it.peer_query_duration::<gst::ClockTime>());
                each.max().map(|longest| query.set(longest)).is_some()
            }
            gst::QueryViewMut::Scheduling(_) => false,
            _ => gst::Pad::query_default(pad, Some(&*self.obj()), query),
        }
    }
}

#[glib::object_subclass]
impl ObjectSubclass for StreamMux {
    const NAME: &'static str = "GstPymlStreamMux";
    const ABSTRACT: bool = true;
    type Type = super::StreamMux;
    type ParentType = gst::Element;

    fn with_class(class: &Self::Class) -> Self {
        let src = new_pad::<Self>(&class.pad_template("src").expect("declared"), "src");
        Self { src, fan_in: FanIn::default(), covered: Mutex::default() }
    }
}

impl ObjectImpl for StreamMux {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().add_pad(&self.src).expect("the first pad");
    }
}

impl GstObjectImpl for StreamMux {}

impl ElementImpl for StreamMux {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let description = "Makes batches of several streams' frames, for one model to work on";
            templates::metadata("Stream muxer", "Muxer/Video", description)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            [templates::streams(PadDirection::Sink), templates::batches(PadDirection::Src)]
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::PausedToReady {
            self.fan_in.interrupt();
        }
        let outcome = self.parent_change_state(transition)?;
        match transition {
            gst::StateChange::NullToReady => stock::watch(self.obj().upcast_ref()),
            gst::StateChange::ReadyToPaused => self.start_fan_in()?,
            gst::StateChange::PausedToReady => {
                self.stop_fan_in();
                self.flush();
            }
            _ => {}
        }
        Ok(outcome)
    }

    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let pad = new_pad::<Self>(template, &pads::pad_name(&*self.obj(), template, name, 0)?);
        self.obj().add_pad(&pad).ok()?;
        self.fan_in.add(&pad);
        Some(pad)
    }

    fn release_pad(&self, pad: &gst::Pad) {
        self.remove_input(pad);
        self.covered.lock().remove(&pads::pad_index(pad));
        pads::remove_pad(&*self.obj(), pad);
    }
}
