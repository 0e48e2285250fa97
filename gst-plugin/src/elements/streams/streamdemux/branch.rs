//! One output of the demuxer. It has a queue, so that one sink's wait is not the others'.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gst::glib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Clock, SystemClock};

use crate::elements::batch::{self, Content, StreamInfo};
use crate::elements::pads::{self, Flow};
use crate::memory::output;
use crate::meta;

struct State {
    /// What downstream has been sent.
    sent: Option<StreamInfo>,
    flow: Flow,
    has_ended: bool,
    /// When it was added to a running pipeline, on the system's clock.
    joined_at: Option<u64>,
    /// It was, and the muxer has yet to have its stream.
    awaits_stream: bool,
}

impl Default for State {
    fn default() -> Self {
        Self {
            sent: None,
            flow: Ok(gst::FlowSuccess::Ok),
            has_ended: false,
            joined_at: None,
            awaits_stream: false,
        }
    }
}

pub(super) struct Branch {
    pub(super) index: usize,
    pub(super) src: gst::GhostPad,
    pub(super) queue: gst::Element,
    /// Feeds the queue, and belongs to no element.
    feed: gst::Pad,
    is_released: AtomicBool,
    /// Never held across a push.
    state: Mutex<State>,
}

impl Branch {
    /// Puts the queue in `bin`. Events and queries from downstream continue through `sink`.
    pub(super) fn new(
        bin: &gst::Bin,
        template: &gst::PadTemplate,
        name: &str,
        sink: &gst::Pad,
    ) -> Result<Self, glib::BoolError> {
        let queue = gst::ElementFactory::make("queue")
            .name(format!("{name}_queue"))
            .property("max-size-bytes", 0u32)
            .property("max-size-time", 0u64)
            .property("silent", true)
            .build()?;
        bin.add(&queue)?;
        let pad = |name| queue.static_pad(name).expect("a queue has both");
        let src = gst::GhostPad::builder_from_template_with_target(template, &pad("src"))?;
        // The queue would stop for good while its consumer is being added, removed or restarted.
        let src = src.name(name).proxy_pad_chain_function(|pad, parent, buffer| {
            let is_linked =
                || parent.and_then(|it| it.downcast_ref()).is_some_and(gst::Pad::is_linked);
            match gst::ProxyPad::chain_default(pad, parent, buffer) {
                Err(gst::FlowError::Flushing) => Ok(gst::FlowSuccess::Ok),
                Err(gst::FlowError::NotLinked) if !is_linked() => Ok(gst::FlowSuccess::Ok),
                flow => flow,
            }
        });
        let src = src.build();
        meta::publish(src.upcast_ref());
        let index = pads::pad_index(src.upcast_ref());
        let (events, queries) = (sink.clone(), sink.clone());
        let feed = gst::Pad::builder_from_template(template)
            .name(format!("{name}_feed"))
            .event_function(move |_, _, event| match event.type_() {
                gst::EventType::Seek | gst::EventType::Latency => events.push_event(event),
                _ => events.push_event(batch::address(index, event)),
            })
            .query_function(move |pad, parent, query| match query.view() {
                gst::QueryView::Caps(_) | gst::QueryView::AcceptCaps(_) => {
                    gst::Pad::query_default(pad, parent, query)
                }
                _ => queries.peer_query(query),
            })
            .build();
        feed.set_active(true)?;
        feed.link_full(&pad("sink"), gst::PadLinkCheck::empty()).expect("both are new");
        let (is_released, state) = Default::default();
        Ok(Self { index, src, queue, feed, is_released, state })
    }

    /// Marks it as added to a running pipeline.
    pub(super) fn join(&self) {
        let mut state = self.state.lock();
        (state.joined_at, state.awaits_stream) = (Some(SystemClock.now()), true);
    }

    /// A batch from before it joined knows only of an earlier stream with its number.
    pub(super) fn is_newer_than(&self, batch_time: u64) -> bool {
        self.state.lock().joined_at > Some(batch_time)
    }

    /// Whether no more will come, given whether the muxer's input `has_ended`, if it has one.
    pub(super) fn is_over(&self, has_ended: Option<bool>) -> bool {
        let mut state = self.state.lock();
        state.awaits_stream &= has_ended != Some(false);
        !state.awaits_stream && has_ended != Some(false)
    }

    /// Has the queue's thread end, and wakes whoever waits for room.
    pub(super) fn release(&self) {
        self.is_released.store(true, Relaxed);
        // Neither can fail.
        let _ = self.src.set_active(false);
        let _ = self.queue.set_state(gst::State::Null);
    }

    /// Forgets the stream, once no thread is in the element.
    pub(super) fn reset(&self) {
        // This drops the sticky events, and cannot fail.
        let _ = self.feed.set_active(false).and_then(|()| self.feed.set_active(true));
        *self.state.lock() = State::default();
    }

    fn is_linked(&self) -> bool {
        self.src.is_linked() && !self.is_released.load(Relaxed)
    }

    /// How the latest push went.
    pub(super) fn flow(&self) -> Flow {
        match &*self.state.lock() {
            _ if !self.is_linked() => Err(gst::FlowError::NotLinked),
            State { has_ended: true, flow: Ok(_), .. } => Err(gst::FlowError::Eos),
            state => state.flow,
        }
    }

    /// Sends the events that a slot needs, and then its content.
    pub(super) fn send(&self, info: StreamInfo, content: Content) {
        if !self.is_linked() {
            return;
        }
        let sent = {
            let mut state = self.state.lock();
            // An input that was added after another left begins afresh.
            let has_ended = std::mem::take(&mut state.has_ended);
            state.sent.replace(info.clone()).filter(|_| !has_ended)
        };
        for event in new_events(&info, sent.as_ref()) {
            self.feed.push_event(event);
        }
        match content {
            Content::Frame(buffer) => {
                let flow = self.feed.push(buffer);
                self.state.lock().flow = flow;
            }
            Content::Gap(timing) => _ = output::gap_event(timing).map(|gap| self.event(gap)),
        }
    }

    /// Ends the stream, unless it has ended. Returns whether it is, and the stream never began.
    pub(super) fn end(&self, eos: impl FnOnce() -> gst::Event) -> bool {
        if !self.is_linked() || std::mem::replace(&mut self.state.lock().has_ended, true) {
            return false;
        }
        let is_empty = self.feed.sticky_event::<gst::event::StreamStart>(0).is_none();
        if is_empty {
            self.feed.push_event(gst::event::StreamStart::new(&glib::uuid_string_random()));
        }
        self.feed.push_event(eos());
        is_empty
    }

    pub(super) fn event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::FlushStop {
            let mut state = self.state.lock();
            *state = State { awaits_stream: state.awaits_stream, ..State::default() };
        }
        self.feed.push_event(event)
    }
}

/// The events that say what is new in `info`, in GStreamer's order.
fn new_events(info: &StreamInfo, sent: Option<&StreamInfo>) -> Vec<gst::Event> {
    let is_known = |event: &&gst::Event| {
        sent.is_some_and(|sent| sent.sticky_events.iter().any(|old| old.as_ptr() == event.as_ptr()))
    };
    let mut events: Vec<_> =
        info.sticky_events.iter().filter(|it| !is_known(it)).cloned().collect();
    let sent = sent.filter(|_| !events.iter().any(|it| it.type_() == gst::EventType::StreamStart));
    let stream = &info.caps;
    if sent.is_none_or(|sent| !Arc::ptr_eq(&sent.caps, stream) && sent.caps.caps != stream.caps) {
        events.push(gst::event::Caps::new(&stream.caps));
    }
    if sent.is_none_or(|sent| sent.segment != info.segment) {
        events.push(gst::event::Segment::new(&info.segment));
    }
    events.sort_by_key(|event| glib::translate::IntoGlib::into_glib(event.type_()));
    events
}
