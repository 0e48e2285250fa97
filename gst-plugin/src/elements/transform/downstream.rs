//! The source pads of a filter: sends caps, events and buffers in the right order.

use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::log;
use pyml_media::{Access, Size, Timing, error};

use super::text_pad::TextPad;
use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::batch::{Batch, Content, StreamInfo};
use crate::elements::hosted::Hosted;
use crate::elements::pads::{Flow, TimeSegment, without_end};
use crate::memory::output;
use crate::meta;
use crate::meta::tensors::Description;

#[derive(Default)]
struct State {
    /// The input that `output` was chosen for.
    input: Option<Arc<StreamCaps>>,
    /// What the class's results must be.
    output: Option<Arc<StreamCaps>>,
    /// The caps that the pad has.
    sent: Option<Arc<StreamCaps>>,
    /// What was added to them for a tensor decoder.
    tensors: Description,
    /// The latest one that was sent or is held.
    segment: Option<gst::Segment>,
    /// Events that must not overtake caps which are yet to be sent.
    held: Vec<gst::Event>,
    /// Whether downstream finds rows through a video meta, once that is known.
    reads_video_meta: Option<bool>,
}

/// What is kept behind `streammux`.
#[derive(Default)]
pub(super) struct Muxed {
    /// The results that are to make the next batch.
    pub(super) slots: Vec<(StreamInfo, Content)>,
    /// The last batch that left, without its slots.
    pub(super) last: Option<Batch>,
    /// Streams that have ended, but of which the class may hold frames.
    pub(super) open: Vec<usize>,
}

pub(super) struct Downstream {
    pub(super) src: gst::Pad,
    pub(super) text: TextPad,
    pub(super) hosted: Arc<Hosted>,
    pub(super) muxed: Mutex<Muxed>,
    /// Never held across a push.
    state: Mutex<State>,
}

impl Downstream {
    pub(super) fn new(src: gst::Pad, hosted: Arc<Hosted>) -> Self {
        Self {
            src,
            text: TextPad::default(),
            hosted,
            muxed: Mutex::default(),
            state: Mutex::default(),
        }
    }

    pub(super) fn reset(&self) {
        *self.state.lock() = State::default();
        *self.muxed.lock() = Muxed::default();
    }

    /// Downstream has changed, so ask it again.
    pub(super) fn renegotiate(&self) {
        let mut state = self.state.lock();
        (state.input, state.reads_video_meta) = (None, None);
        state.tensors.expire();
    }

    pub(super) fn output(&self) -> Option<Arc<StreamCaps>> {
        self.state.lock().output.clone()
    }

    pub(super) fn segment(&self) -> Option<TimeSegment> {
        self.state.lock().segment.clone()?.downcast().ok()
    }

    pub(super) fn input(&self) -> Option<Arc<StreamCaps>> {
        self.state.lock().input.clone()
    }

    /// The output, if it was chosen for `input`.
    pub(super) fn known_output(&self, input: &Arc<StreamCaps>) -> Option<Arc<StreamCaps>> {
        let state = self.state.lock();
        state.input.as_ref().filter(|known| Arc::ptr_eq(known, input)).and(state.output.clone())
    }

    /// The output for `input`. Caps go out at once if they can, so that buffers
    /// are allocated to suit downstream. Otherwise they wait for the first result.
    pub(super) fn configure(
        &self,
        input: Option<&Arc<StreamCaps>>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let sent = self.state.lock().sent.clone();
        let ours = self.hosted.caps().ok_or(gst::FlowError::Flushing)?;
        let output = self.hosted.choose_output(&self.src, input)?;
        {
            let mut state = self.state.lock();
            (state.input, state.output) = (input.cloned(), Some(output.clone()));
        }
        let is_early = sent.is_none() || !ours.contract.resizes;
        if is_early && output.is_complete() && self.is_wanted(&output) && !self.awaits_tensors() {
            self.send_caps(&output);
        }
        Ok(output)
    }

    /// Whether frames leave as they came, so that upstream may allocate them from downstream.
    pub(super) fn passes(&self, caps: &gst::CapsRef) -> bool {
        self.state.lock().sent.as_ref().is_some_and(|sent| *sent.caps == *caps)
    }

    /// Whether the first caps must describe tensors, which only a frame can tell.
    fn awaits_tensors(&self) -> bool {
        let state = self.state.lock();
        let unsent = state.output.clone().filter(|_| state.sent.is_none());
        drop(state);
        unsent.is_some_and(|output| meta::tensors::are_awaited(&self.src, &output.caps))
    }

    fn is_wanted(&self, stream: &StreamCaps) -> bool {
        stream.caps.is_any() || self.src.peer_query_accept_caps(&stream.caps)
    }

    /// Makes the segment hold a result of the class's own timing, which a sink or an
    /// encoder would otherwise cut off. What `drain` gives starts where a file's segment stops.
    pub(super) fn extend_segment(&self, timing: Timing) {
        let roomy = match &self.state.lock().segment {
            None => Some(TimeSegment::new()),
            Some(segment) => segment.downcast_ref::<gst::ClockTime>().and_then(|segment| {
                let stop = segment.stop().filter(|_| segment.rate() > 0.0)?.nseconds();
                (timing.pts >= Some(stop) || timing.end() > Some(stop))
                    .then(|| without_end(segment))
            }),
        };
        if let Some(segment) = roomy {
            self.event(gst::event::Segment::new(&segment));
        }
    }

    fn send_caps(&self, stream: &Arc<StreamCaps>) {
        self.send_caps_with(stream, None);
    }

    /// `tensors` replaces the present description, if any.
    fn send_caps_with(&self, stream: &Arc<StreamCaps>, tensors: Option<Description>) {
        let (caps, is_same, held) = {
            let mut state = self.state.lock();
            let old =
                state.sent.replace(stream.clone()).map(|sent| state.tensors.apply(&sent.caps));
            tensors.into_iter().for_each(|tensors| state.tensors = tensors);
            let caps = state.tensors.apply(&stream.caps);
            let is_same = old.is_some_and(|old| old == caps);
            state.reads_video_meta.take_if(|_| !is_same);
            (caps, is_same, std::mem::take(&mut state.held))
        };
        // Bytes that came with no caps leave with none, so that their type can still be found.
        if !is_same && !stream.caps.is_any() {
            log!(self.hosted.bus, Debug, "sending caps {caps}");
            self.src.push_event(gst::event::Caps::new(&caps));
        }
        for event in held {
            self.src.push_event(event);
        }
    }

    /// Sends caps for a gap that precedes any result, guessing a size if there is none yet.
    fn send_guessed_caps(&self) {
        let (output, input) = match &*self.state.lock() {
            State { sent: None, output: Some(output), input, .. } => {
                (output.clone(), input.as_ref().and_then(|input| input.size()))
            }
            _ => return,
        };
        let guess =
            input.or(Some(Size { width: 320, height: 240 })).filter(|_| !output.is_complete());
        let Ok(mut stream) = output.sized(guess) else { return };
        if !self.is_wanted(&stream) {
            let mut wanted =
                self.src.peer_query_caps(Some(&negotiation::without_size(&stream.caps)));
            if !wanted.is_empty() {
                wanted.fixate();
                stream = StreamCaps::new(wanted).unwrap_or(stream);
            }
        }
        self.send_caps(&stream);
    }

    /// Sends an event down both pads.
    pub(super) fn event(&self, event: gst::Event) -> bool {
        if let gst::EventView::Segment(segment) = event.view() {
            self.state.lock().segment = Some(segment.segment().clone());
        }
        self.text.mirror(&event);
        self.src_event(event)
    }

    pub(super) fn src_event(&self, event: gst::Event) -> bool {
        match event.type_() {
            gst::EventType::Gap if self.awaits_tensors() => return true,
            gst::EventType::Eos | gst::EventType::SegmentDone if self.awaits_tensors() => {}
            gst::EventType::Gap | gst::EventType::Eos | gst::EventType::SegmentDone => {
                self.send_guessed_caps()
            }
            gst::EventType::FlushStop => self
                .state
                .lock()
                .held
                .retain(|held| held.is_sticky() && held.type_() != gst::EventType::Segment),
            gst::EventType::StreamStart => {}
            _ if event.is_serialized() => {
                let mut state = self.state.lock();
                if state.sent.is_none() {
                    state.held.push(event);
                    return true;
                }
            }
            _ => {}
        }
        self.src.push_event(event)
    }

    /// Sends the caps for `buffer`, unless the pad has them.
    #[inline]
    fn prepare(
        &self,
        buffer: &mut gst::Buffer,
        stream: &Arc<StreamCaps>,
    ) -> Result<(), gst::FlowError> {
        let analytics = meta::with_tensors(buffer);
        let state = self.state.lock();
        let is_described = state.sent.is_some() && state.tensors.covers(analytics.as_deref());
        let is_sent = state.sent.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, stream));
        drop(state);
        if !(is_sent && is_described) {
            let describe = || Description::new(&self.src, &stream.caps, analytics.as_deref());
            let tensors = (!is_described).then(describe).transpose();
            let tensors = self.hosted.check(tensors.map_err(|cause| error!(Caps, "{cause}")))?;
            self.send_caps_with(stream, tensors);
        }
        if let Some(analytics) = analytics
            && let column_major @ [_, ..] = self.state.lock().tensors.column_major()
        {
            meta::tensors::publish(meta::make_writable(buffer), &analytics, column_major);
        }
        Ok(())
    }

    pub(super) fn push(&self, mut buffer: gst::Buffer, stream: &Arc<StreamCaps>) -> Flow {
        self.prepare(&mut buffer, stream)?;
        meta::send(&self.src, &mut buffer);
        match self.src.push(buffer) {
            Err(gst::FlowError::NotLinked) if self.text.is_linked() => Ok(gst::FlowSuccess::Ok),
            Err(gst::FlowError::NotNegotiated) => match self.hosted.caps() {
                Some(ours) if !self.is_wanted(stream) => {
                    Err(self.hosted.fail(&ours.unwanted(&self.src, &stream.caps)))
                }
                _ => Err(gst::FlowError::NotNegotiated),
            },
            flow => flow,
        }
    }

    /// Pushes an input. One with a layout of its own is repacked for an element that would misread it.
    pub(super) fn forward(&self, mut buffer: gst::Buffer, stream: &Arc<StreamCaps>) -> Flow {
        if output::has_own_layout(&buffer, stream) {
            self.prepare(&mut buffer, stream)?;
            if !self.reads_video_meta(stream) {
                buffer = self.hosted.check(output::repack(buffer, stream))?;
            }
        }
        self.push(buffer, stream)
    }

    fn reads_video_meta(&self, stream: &Arc<StreamCaps>) -> bool {
        if let Some(known) = self.state.lock().reads_video_meta {
            return known;
        }
        // For a companion or a class that maps nothing, upstream heard downstream's own answer.
        let reads = self
            .hosted
            .caps()
            .is_some_and(|it| it.contract.access == Access::None || it.contract.is_builtin)
            || {
                let mut query = gst::query::Allocation::new(Some(&stream.caps), false);
                self.src.peer_query(&mut query)
                    && query.find_allocation_meta::<gst_video::VideoMeta>().is_some()
            };
        log!(self.hosted.bus, Debug, "frames with a layout of their own are repacked: {}", !reads);
        *self.state.lock().reads_video_meta.insert(reads)
    }
}
