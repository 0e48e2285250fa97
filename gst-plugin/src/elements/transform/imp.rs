use std::sync::{Arc, OnceLock};

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Host, Setting};
use pyml_media::{Access, Analytics, Outlet, Pad};

use super::batched::Batches;
use super::downstream::Downstream;
use super::qos::Qos;
use super::{Flow, queued};
use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::fan_in::{self, FanIn, FanInElement, Input};
use crate::elements::hosted::Hosted;
use crate::elements::hosted::utf8::Utf8Joiner;
use crate::memory::cuda;
use crate::memory::input::{self, InputBuffer};
use crate::meta;

pub(crate) struct Transform {
    hosted: OnceLock<Arc<Hosted>>,
    /// The pad that is always there, which an aggregator lacks.
    sink: Option<gst::Pad>,
    input: Mutex<Input>,
    pub(super) downstream: Downstream,
    pub(super) fan_in: FanIn,
    pub(super) batches: Batches,
    qos: Qos,
    characters: Utf8Joiner,
}

impl Transform {
    pub(super) fn hosted(&self) -> &Arc<Hosted> {
        self.hosted.get_or_init(|| Hosted::new(self.obj().upcast_ref()))
    }

    fn chain(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        if self.fan_in.is_running() {
            return self.gather(pad, buffer);
        }
        let known = self.input.lock().stream.clone();
        let stream = match known {
            Some(stream) => stream,
            None => {
                let assumed = self.admit(None)?;
                self.input.lock().stream.insert(assumed).clone()
            }
        };
        if stream.is_batch {
            return self.process_batch(buffer, &stream);
        }
        if self.qos.is_behind()
            && stream.format.video().is_some()
            && self.hosted().host.flag(Setting::Qos)
        {
            let segment = self.input.lock().segment.clone();
            if segment
                .is_some_and(|segment| self.qos.sheds(self.obj().upcast_ref(), &buffer, &segment))
            {
                self.downstream.skip();
                self.hosted().host.stats().count_drop();
                return Ok(gst::FlowSuccess::Ok);
            }
        }

        let Some(mut buffer) = self.characters.complete(&stream, buffer) else {
            return Ok(gst::FlowSuccess::Ok);
        };
        meta::receive(pad, &mut buffer, stream.format.geometry());
        let lent = InputBuffer::new(buffer, &stream, true);
        if self.hosted().turns.is_running() {
            return self.submit(vec![(0, lent)], true);
        }
        self.deliver(&lent, self.configure(&stream)?, true, |host, outlet| {
            let mut buffer = &lent;
            let mut frames = [input::frame(&mut buffer, 0)];
            Ok((host.process(&mut frames, outlet)?, frames[0].analytics.take()))
        })
    }

    /// The stream of the results of a call whose first frame is of `input`.
    pub(super) fn output_for(
        &self,
        input: &Arc<StreamCaps>,
        may_go_on: bool,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let unchanged = self
            .downstream
            .output()
            .filter(|output| !may_go_on && output.format.name == input.format.name);
        unchanged.map_or_else(|| self.configure(input), Ok)
    }

    /// Sends on what comes of one call, whose first frame is `lead`.
    /// Unless it `may_go_on`, only what the class makes of it does.
    pub(super) fn deliver(
        &self,
        lead: &InputBuffer,
        output: Arc<StreamCaps>,
        may_go_on: bool,
        call: impl FnOnce(&Host, &mut dyn Outlet) -> pyml_media::Result<(bool, Option<Arc<Analytics>>)>,
    ) -> Flow {
        let hosted = self.hosted();
        let mut outlet = self.downstream.outlet(hosted, Some(output), Some(lead));
        let (forward, analytics) = hosted.call(|host| call(host, &mut outlet))?;
        if !(forward && may_go_on) || outlet.flow.is_err() {
            return outlet.flow;
        }
        let mut buffer = hosted.call(|_| lead.take_buffer())?;
        meta::update(&mut buffer, analytics);
        self.downstream.forward(hosted, buffer, &lead.stream)
    }

    /// The stream for an input's caps, or for buffers that come with none.
    pub(super) fn admit(
        &self,
        caps: Option<&gst::CapsRef>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let terms = self.hosted().terms().ok_or(gst::FlowError::Flushing)?;
        if let Some(caps) = caps.filter(|caps| self.takes_batches(caps)) {
            return self.hosted().call(|_| StreamCaps::new(caps.to_owned()));
        }
        self.hosted().call(|_| caps.map_or_else(|| terms.assume(), |caps| terms.admit(caps)))
    }

    /// Lets the class give up what it holds. `call` posts any error, ahead of the end of the stream.
    pub(super) fn drain(&self) {
        self.in_last_turn(Self::drain_here);
    }

    fn drain_here(&self) {
        let hosted = self.hosted();
        if let Err(cause) = hosted.turns.flow() {
            fan_in::report_flow(self.obj().upcast_ref(), cause);
        }
        if self.drain_batches() {
            return;
        }
        // An empty stream may have brought neither caps nor a segment.
        let output = self.downstream.output().or_else(|| {
            let terms = hosted.terms()?;
            let assumed = terms.assume().ok();
            (assumed.is_some() || terms.output.is_some())
                .then(|| self.downstream.configure(hosted, assumed.as_ref()).ok())?
        });
        let mut outlet = self.downstream.outlet(hosted, output, None);
        let _ = hosted.call(|host| host.drain(&mut outlet));
        // No upstream element is left to report this.
        if let Err(cause) = outlet.flow {
            fan_in::report_flow(self.obj().upcast_ref(), cause);
        }
    }

    pub(super) fn flush(&self) {
        self.qos.reset();
        self.hosted().flush();
    }

    fn sink_event(&self, pad: &gst::Pad, mut event: gst::Event) -> bool {
        if self.fan_in.is_running() {
            return self.gather_event(pad, event);
        }
        if queued::can_queue(&event) {
            return self.send(event);
        }
        self.hosted().make_way(&event);
        match event.view() {
            gst::EventView::Caps(caps) => {
                let Ok(stream) = self.admit(Some(caps.caps())) else { return false };
                self.input.lock().stream = Some(stream.clone());
                return self.downstream.configure(self.hosted(), Some(&stream)).is_ok();
            }
            gst::EventView::Segment(segment) => {
                self.input.lock().segment = Some(segment.segment().clone());
                self.hosted().host.new_segment();
                self.characters.begin(segment.segment());
                // What a class makes of a file's bytes is counted in time.
                let converts = self.hosted().terms().is_some_and(|terms| {
                    terms.output.is_some() || self.downstream.text.is_linked()
                });
                if converts && segment.segment().format() != gst::Format::Time {
                    let timed = gst::FormattedSegment::<gst::ClockTime>::new();
                    event = gst::event::Segment::builder(&timed).seqnum(event.seqnum()).build();
                }
            }
            gst::EventView::FlushStop(_) => self.flush(),
            gst::EventView::Eos(_) => {
                // `chain` posts any error, ahead of the end of the stream.
                self.characters.end().map(|rest| self.chain(pad, rest));
                self.drain();
                return self.send(event);
            }
            _ => {}
        }
        self.downstream.event(event)
    }

    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        if cuda::answer_query(self.hosted(), pad, query) || self.answer_about_batches(query) {
            return true;
        }
        if query.is_serialized() && !self.fan_in.is_running() {
            self.hosted().settle();
        }
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => {
                self.answer_caps(pad, Some(&self.downstream.src), query)
            }
            gst::QueryViewMut::AcceptCaps(query) => {
                negotiation::answer_accept_caps(self.hosted(), pad, query)
            }
            gst::QueryViewMut::Allocation(query) => self.answer_allocation(query),
            // The task may still be at work on frames that a serialized query would overtake.
            _ => {
                !(query.is_serialized() && self.fan_in.is_running())
                    && self.downstream.src.peer_query(query)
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
        let caps = match self.hosted().terms().filter(|_| pad.name() != Pad::TextSrc.name()) {
            Some(terms) => self.with_batches(other, query.filter(), || {
                let ask =
                    other.map(|other| |wanted: &gst::Caps| other.peer_query_caps(Some(wanted)));
                terms.through(pad.direction(), ask, query.filter())
            }),
            None => negotiation::narrowed(pad.pad_template_caps(), query.filter()),
        };
        query.set_result(&caps);
        true
    }

    fn answer_allocation(&self, query: &mut gst::query::Allocation) -> bool {
        let Some(terms) = self.hosted().terms() else { return false };
        let passes = terms.output.is_none()
            && !self.fan_in.is_running()
            && query.get().0.is_some_and(|caps| self.downstream.passes(caps));
        let answered = passes && self.downstream.src.peer_query(query);
        self.hosted().ask_for_spare_buffers(query);
        if terms.contract.access == Access::None {
            return answered;
        }
        // The class is shown whole pictures, with any padding.
        negotiation::refuse_crop_meta(query);
        if query.find_allocation_meta::<gst_video::VideoMeta>().is_none() {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        cuda::propose_pool(self.obj().upcast_ref(), query);
        true
    }

    fn src_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        let is_main = *pad == self.downstream.src;
        match event.view() {
            gst::EventView::Qos(_) | gst::EventView::Reconfigure(_) if !is_main => return true,
            gst::EventView::Qos(qos) => self.qos.update(qos),
            gst::EventView::Reconfigure(_) => self.downstream.reconsider(),
            gst::EventView::Seek(seek) if self.fan_in.is_running() => {
                return self.seek_inputs(seek);
            }
            gst::EventView::Latency(_) => self.fan_in.forget_latency(),
            _ => {}
        }
        gst::Pad::event_default(pad, Some(&*self.obj()), event)
    }

    fn src_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => self.answer_caps(pad, self.sink.as_ref(), query),
            gst::QueryViewMut::Latency(query) => {
                let answered = match self.fan_in.is_running() {
                    true => self.answer_latency(query),
                    false => gst::Pad::query_default(pad, Some(&*self.obj()), query),
                };
                self.add_crew_latency(query);
                answered
            }
            // Pulling would bypass the class.
            gst::QueryViewMut::Scheduling(query) => {
                query.add_scheduling_modes([gst::PadMode::Push]);
                true
            }
            _ => {
                cuda::answer_query(self.hosted(), pad, query)
                    || gst::Pad::query_default(pad, Some(&*self.obj()), query)
            }
        }
    }
}

fn sink_pad(template: &gst::PadTemplate, name: &str) -> gst::Pad {
    gst::Pad::builder_from_template(template)
        .name(name)
        .chain_function(|pad, parent, buffer| {
            Transform::catch_panic_pad_function(
                parent,
                || Err(gst::FlowError::Error),
                |this| this.chain(pad, buffer),
            )
        })
        .event_function(|pad, parent, event| {
            Transform::catch_panic_pad_function(
                parent,
                || false,
                |this| this.sink_event(pad, event),
            )
        })
        .query_function(|pad, parent, query| {
            Transform::catch_panic_pad_function(
                parent,
                || false,
                |this| this.sink_query(pad, query),
            )
        })
        .build()
}

fn src_pad(template: &gst::PadTemplate) -> gst::Pad {
    gst::Pad::builder_from_template(template)
        .event_function(|pad, parent, event| {
            Transform::catch_panic_pad_function(parent, || false, |this| this.src_event(pad, event))
        })
        .query_function(|pad, parent, query| {
            Transform::catch_panic_pad_function(parent, || false, |this| this.src_query(pad, query))
        })
        .build()
}

#[glib::object_subclass]
impl ObjectSubclass for Transform {
    const NAME: &'static str = "GstPymlTransform";
    const ABSTRACT: bool = true;
    type Type = super::Transform;
    type ParentType = gst::Element;
    type Interfaces = (gst::ChildProxy,);

    fn with_class(class: &Self::Class) -> Self {
        let src =
            class.pad_template(Pad::Src.name()).expect("every filter's element_class has one");
        Self {
            hosted: OnceLock::new(),
            sink: class.pad_template("sink").map(|template| sink_pad(&template, "sink")),
            input: Mutex::default(),
            downstream: Downstream::new(src_pad(&src)),
            fan_in: FanIn::default(),
            batches: Batches::default(),
            qos: Qos::default(),
            characters: Utf8Joiner::default(),
        }
    }
}

impl ObjectImpl for Transform {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted();
        for pad in self.sink.iter().chain([&self.downstream.src]) {
            self.obj().add_pad(pad).expect("the names differ");
        }
    }
}

impl GstObjectImpl for Transform {}

crate::elements::hosted::child::implement_proxy!(Transform);

impl ElementImpl for Transform {
    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        self.hosted().change_state(transition, || {
            if transition == gst::StateChange::PausedToReady {
                self.fan_in.interrupt();
            }
            let outcome = self.parent_change_state(transition)?;
            match transition {
                gst::StateChange::ReadyToPaused
                    if self.sink.is_none() || self.obj().num_sink_pads() > 1 =>
                {
                    self.start_gathering()?
                }
                gst::StateChange::PausedToReady => {
                    self.stop_gathering();
                    self.hosted().turns.stop();
                    *self.input.lock() = Input::default();
                    self.downstream.reset();
                    self.batches.reset();
                    self.qos.reset();
                }
                _ => {}
            }
            Ok(outcome)
        })
    }

    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let element = self.obj();
        if template.direction() == gst::PadDirection::Src {
            let pad =
                element.static_pad(Pad::TextSrc.name()).is_none().then(|| src_pad(template))?;
            element.add_pad(&pad).ok()?;
            self.downstream.text.set(Some(pad.clone()));
            return Some(pad);
        }
        // A lone input that is under way cannot be joined by others.
        if element.current_state() > gst::State::Ready && !self.fan_in.is_running() {
            return None;
        }
        let name = fan_in::pad_name(&*element, template, name, self.sink.is_some().into())?;
        let pad = sink_pad(template, &name);
        element.add_pad(&pad).ok()?;
        self.fan_in.add(&pad);
        Some(pad)
    }

    fn release_pad(&self, pad: &gst::Pad) {
        match pad.direction() {
            gst::PadDirection::Src => self.downstream.text.set(None),
            _ => self.fan_in.remove(pad),
        }
        // Both fail only for a pad that is not ours.
        let _ = pad.set_active(false);
        let _ = self.obj().remove_pad(pad);
    }
}
