use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::runtime::StreamEvent;
use pyml_host::{Driver, Input};
use pyml_media::Pad;

use super::downstream::Downstream;
use crate::caps::batch;
use crate::caps::stream::StreamCaps;
use crate::elements::batch::addressed;
use crate::elements::fan_in::{FanIn, FanInElement};
use crate::elements::hosted::Hosted;
use crate::elements::hosted::backend::{self, Route};
use crate::elements::hosted::inlet::Inlet;
use crate::elements::hosted::muxed::MuxedInputs;
use crate::elements::hosted::segments::Segments;
use crate::elements::pads::{self, Flow, PadHandler, TimeSegment, new_pad};
use crate::elements::rotation_tag;
use crate::elements::utf8::Utf8Joiner;
use crate::{log, meta};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymltransform", "Python classes as filters and aggregators"));

/// What is known of a lone input.
#[derive(Default)]
pub(super) struct InputState {
    caps: Option<Arc<StreamCaps>>,
    segments: Segments,
    /// As it came. `None` unless it is in time.
    last_segment: Option<pyml_media::Segment>,
    inlet: Inlet,
}

pub(crate) struct Transform {
    pub(super) hosted: Arc<Hosted>,
    /// The pad that is always there, which an aggregator lacks.
    pub(super) sink: Option<gst::Pad>,
    pub(super) input: Mutex<InputState>,
    pub(super) downstream: Arc<Downstream>,
    pub(super) fan_in: FanIn,
    pub(super) muxed: MuxedInputs,
    utf8: Utf8Joiner,
    /// Whether the source of the input that began last is live.
    is_live: AtomicBool,
}

impl Transform {
    pub(super) fn outlet(&self) -> &Downstream {
        &self.downstream
    }

    /// Waits until all that the workers have has left.
    pub(super) fn settle(&self) {
        // With an output thread, any error is kept for the next buffer.
        let _ = self.hosted.driver().and_then(|driver| driver.settle(&mut self.outlet()));
    }

    /// The output's caps for `input`. New ones wait for the frames that came before them.
    pub(super) fn configure(
        &self,
        input: &Arc<StreamCaps>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        self.downstream.known_output(input).map(Ok).unwrap_or_else(|| {
            self.settle();
            self.downstream.configure(Some(input))
        })
    }

    /// Whether `caps` are those of batches, and the element takes them.
    pub(super) fn takes_batches(&self, caps: &gst::CapsRef) -> bool {
        batch::is_named_by(caps)
            && self.obj().num_sink_pads() <= 1
            && self.hosted.caps().is_some_and(|ours| ours.suits_batches())
    }

    pub(super) fn process_batch(&self, carrier: gst::Buffer, link: &Arc<StreamCaps>) -> Flow {
        self.configure(link)?;
        let pad = self.sink.clone().or_else(|| self.obj().sink_pads().pop());
        let pad = pad.ok_or(gst::FlowError::NotLinked)?;
        self.muxed.push(&self.hosted, &pad, carrier, &mut self.outlet())?;
        Ok(gst::FlowSuccess::Ok)
    }

    /// Whether a report of lateness may go upstream, where it would have frames dropped.
    fn passes_qos(&self, muxed: Option<usize>) -> bool {
        let is_live = muxed.and_then(|index| self.muxed.is_live(index));
        self.hosted.host.allows_late_drops(is_live.unwrap_or_else(|| self.is_live.load(Relaxed)))
    }

    pub(super) fn examine_source(&self, pad: &gst::Pad) -> bool {
        let is_live = self.hosted.examine_source(pad, None);
        self.is_live.store(is_live, Relaxed);
        is_live
    }

    /// Has the class give up the frames that it holds, while their times still mean the same.
    pub(super) fn end_segment(&self) {
        if self.hosted.driver().is_ok_and(|driver| driver.needs_drain()) {
            self.drain();
        }
    }

    fn set_caps(&self, pad: &gst::Pad, caps: &gst::CapsRef) -> Result<(), gst::FlowError> {
        let is_batch = self.takes_batches(caps);
        let stored =
            if is_batch { self.admit(Some(caps)) } else { self.hosted.admit_on(pad, caps) }?;
        self.input.lock().caps = Some(stored.clone());
        // If the frames are to be rotated, the output's caps wait for the first of them.
        if !is_batch && self.gives_sideways_input_upright(pad) {
            return Ok(());
        }
        self.configure(&stored).map(drop)
    }

    fn gives_sideways_input_upright(&self, pad: &gst::Pad) -> bool {
        self.hosted.contract().is_some_and(|it| it.gives_upright())
            && self.hosted.expects_sideways(pad)
    }

    fn announce(&self, event: StreamEvent) {
        let output = self.downstream.output().filter(|output| !output.is_batch);
        if let (Ok(driver), Some(_)) = (self.hosted.driver(), &output) {
            // The driver posts any error, and whoever refuses a buffer refuses the next too.
            let _ = driver.announce(event, &Route::to(output), &mut self.outlet());
        }
    }
}

impl PadHandler for Transform {
    fn chain(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        if self.fan_in.is_running() {
            return self.fan_in_chain(pad, buffer);
        }
        let mut input = self.input.lock();
        let caps = match &mut input.caps {
            Some(caps) => caps.clone(),
            unset => unset.insert(self.admit(None)?).clone(),
        };
        if caps.is_batch {
            drop(input);
            return self.process_batch(buffer, &caps);
        }
        let segment = input.segments.of_buffer(&buffer, &caps);
        let admission = input.inlet.admit(&self.hosted, &caps, || self.examine_source(pad))?;
        drop(input);
        if let Some(mut buffer) = self.utf8.complete(&caps, buffer) {
            meta::receive(pad, &mut buffer, caps.format.geometry());
            let route = Route::to(Some(self.configure(admission.caps(&self.hosted))?));
            let running_time = segment.and_then(|it| it.running_time(buffer.pts()?.into()));
            let segment = segment.unwrap_or_default();
            let analytics = meta::get(&buffer);
            let input = admission.input(&self.hosted, buffer, analytics, route)?;
            let input = Input { segment, running_time, ..input };
            self.hosted.driver()?.push(input, &mut self.outlet())?;
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn sink_event(&self, pad: &gst::Pad, mut event: gst::Event) -> bool {
        match event.type_() {
            gst::EventType::Gap => gst::log!(CAT, obj = pad, "{}", pads::describe(&event)),
            _ => gst::debug!(CAT, obj = pad, "{}", pads::describe(&event)),
        }
        if self.fan_in.is_running() {
            return self.fan_in_event(pad, event);
        }
        if event.is_sticky() {
            self.input.lock().segments.follow(&self.hosted, &event);
        }
        match event.view() {
            gst::EventView::Caps(caps) => {
                self.settle();
                return self.set_caps(pad, caps.caps()).is_ok();
            }
            gst::EventView::StreamStart(_) | gst::EventView::Tag(_) => {
                if event.type_() == gst::EventType::StreamStart {
                    self.end_segment();
                }
                let mut input = self.input.lock();
                let is_other = |caps: &Arc<StreamCaps>| caps.format.video().is_none();
                if let Some(contract) = self.hosted.contract()
                    && (event.type_() != gst::EventType::Tag
                        || !input.caps.as_ref().is_some_and(is_other))
                {
                    if contract.auto_rotates {
                        event = rotation_tag::received(pad, event);
                    }
                    let is_left = rotation_tag::RotationTag::of(&event)
                        .is_some_and(|tag| rotation_tag::is_applied_later(pad, tag.pending));
                    if !is_left {
                        event = input.inlet.follow(&contract, event);
                    }
                }
            }
            gst::EventView::Gap(gap) => self.announce(StreamEvent::Gap(gap.get().0.into())),
            gst::EventView::Segment(segment) => {
                self.announce(StreamEvent::SegmentEnd);
                let new = segment.segment().downcast_ref().map(|it| backend::segment(Some(it)));
                let old = std::mem::replace(&mut self.input.lock().last_segment, new);
                if new.zip(old).is_some_and(|(new, old)| !new.keeps_times_of(&old)) {
                    self.end_segment();
                }
                let _ = self.hosted.driver().and_then(|it| it.new_segment(&mut self.outlet()));
                self.utf8.begin(segment.segment());
                // What a class makes of a file's bytes is counted in time.
                let converts = self.downstream.text.is_linked()
                    || self.hosted.caps().is_some_and(|ours| ours.output.is_some());
                if converts && segment.segment().format() != gst::Format::Time {
                    event = gst::event::Segment::builder(&TimeSegment::new())
                        .seqnum(event.seqnum())
                        .build();
                }
            }
            gst::EventView::FlushStop(_) => self.flush(),
            gst::EventView::Eos(_) => {
                // `chain` posts any error, ahead of the end of the stream.
                self.utf8.end().map(|rest| self.chain(pad, rest));
                self.drain();
            }
            _ => {}
        }
        self.send(event)
    }

    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        let answered = self.answer_upstream(pad, query);
        gst::log!(CAT, obj = pad, "{:?} query, answered: {answered}", query.type_());
        answered
    }

    fn src_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        gst::log!(CAT, obj = pad, "{}", pads::describe(&event));
        let is_main = *pad == self.downstream.src;
        match event.view() {
            gst::EventView::Qos(_) | gst::EventView::Reconfigure(_) if !is_main => return true,
            gst::EventView::Qos(qos) => {
                if let ((.., lateness, Some(time)), Ok(driver)) = (qos.get(), self.hosted.driver())
                {
                    driver.report_qos(time.into(), lateness);
                }
                if !self.passes_qos(None) {
                    return true;
                }
            }
            gst::EventView::CustomUpstream(_) => {
                let inner = addressed(&event).filter(|(_, it)| it.type_() == gst::EventType::Qos);
                if inner.is_some_and(|(index, _)| !self.passes_qos(Some(index))) {
                    return true;
                }
            }
            gst::EventView::Reconfigure(_) => {
                self.downstream.renegotiate();
                self.hosted.examine_ends();
            }
            gst::EventView::Seek(seek) if self.fan_in.is_running() => {
                return self.seek_inputs(seek);
            }
            gst::EventView::Latency(_) => self.fan_in.forget_latency(),
            _ => {}
        }
        gst::Pad::event_default(pad, Some(&*self.obj()), event)
    }

    fn src_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        let answered = self.answer_downstream(pad, query);
        gst::log!(CAT, obj = pad, "{:?} query, answered: {answered}", query.type_());
        answered
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Transform {
    const NAME: &'static str = "GstPymlTransform";
    const ABSTRACT: bool = true;
    type Type = super::Transform;
    type ParentType = gst::Element;
    type Interfaces = (gst::ChildProxy,);

    fn with_class(class: &Self::Class) -> Self {
        let pad = |name| class.pad_template(name).map(|template| new_pad::<Self>(&template, name));
        let src = pad(Pad::Src.name()).expect("every filter has one");
        let hosted = Hosted::new(class.type_(), *CAT);
        Self {
            sink: pad("sink"),
            input: Mutex::default(),
            downstream: Downstream::new(src, hosted.clone()).into(),
            fan_in: FanIn::default(),
            muxed: MuxedInputs::default(),
            utf8: Utf8Joiner::default(),
            is_live: AtomicBool::new(false),
            hosted,
        }
    }
}

impl ObjectImpl for Transform {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted.attach(self.obj().upcast_ref());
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
        let is_stopping = transition == gst::StateChange::PausedToReady;
        let started = |driver: &_| Driver::start_output_thread(driver, self.downstream.clone());
        let result = self.hosted.change_state(transition, started, || {
            if is_stopping {
                self.fan_in.interrupt();
            }
            let result = self.parent_change_state(transition)?;
            let has_several = self.sink.is_none() || self.obj().num_sink_pads() > 1;
            if transition == gst::StateChange::ReadyToPaused && has_several {
                self.start_fan_in()?;
            } else if is_stopping {
                self.stop_fan_in();
            }
            Ok(result)
        });
        if is_stopping {
            *self.input.lock() = InputState::default();
            self.muxed.clear();
            self.downstream.reset();
        }
        result
    }

    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let element = self.obj();
        if template.direction() == gst::PadDirection::Src {
            let name = Pad::TextSrc.name();
            let pad =
                element.static_pad(name).is_none().then(|| new_pad::<Self>(template, name))?;
            element.add_pad(&pad).ok()?;
            self.downstream.text.set(Some(pad.clone()));
            return Some(pad);
        }
        // A lone input that is under way cannot be joined by others.
        if element.current_state() > gst::State::Ready && !self.fan_in.is_running() {
            return None;
        }
        let name = pads::pad_name(&*element, template, name, self.sink.is_some().into())?;
        let pad = new_pad::<Self>(template, &name);
        element.add_pad(&pad).ok()?;
        self.fan_in.add(&pad);
        Some(pad)
    }

    fn release_pad(&self, pad: &gst::Pad) {
        match pad.direction() {
            gst::PadDirection::Src => self.downstream.text.set(None),
            _ => self.remove_input(pad),
        }
        pads::remove_pad(&*self.obj(), pad);
    }
}
