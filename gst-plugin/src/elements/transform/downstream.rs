//! Everything that leaves a filter: caps, events and buffers, in the right order.

use std::ops::ControlFlow;
use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_media::{Access, Format, Outlet, Output, Pad, Size, Timing};

use super::text_pad::TextPad;
use super::{Flow, TimeSegment};
use crate::caps::stream::StreamCaps;
use crate::elements::hosted::Hosted;
use crate::memory::input::InputBuffer;
use crate::memory::output;

#[derive(Default)]
struct State {
    /// The input that `output` was chosen for.
    input: Option<Arc<StreamCaps>>,
    /// What the class's results must be.
    output: Option<Arc<StreamCaps>>,
    /// The caps that the pad has.
    sent: Option<Arc<StreamCaps>>,
    /// The latest one that was sent or is held.
    segment: Option<gst::Segment>,
    /// Events that must not overtake caps which are yet to be sent.
    held: Vec<gst::Event>,
    /// Whether downstream finds rows through a video meta, once that is known.
    reads_video_meta: Option<bool>,
    is_discontinuous: bool,
}

pub(super) struct Downstream {
    pub(super) src: gst::Pad,
    pub(super) text: TextPad,
    /// Never held across a push.
    state: Mutex<State>,
}

impl Downstream {
    pub(super) fn new(src: gst::Pad) -> Self {
        Self { src, text: TextPad::default(), state: Mutex::default() }
    }

    pub(super) fn reset(&self) {
        *self.state.lock() = State::default();
    }

    /// Downstream has changed, so ask it again.
    pub(super) fn reconsider(&self) {
        let mut state = self.state.lock();
        (state.input, state.reads_video_meta) = (None, None);
    }

    /// Marks the next buffer as following a loss.
    pub(super) fn skip(&self) {
        self.state.lock().is_discontinuous = true;
    }

    pub(super) fn output(&self) -> Option<Arc<StreamCaps>> {
        self.state.lock().output.clone()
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
        hosted: &Hosted,
        input: Option<&Arc<StreamCaps>>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        if let Some(output) = input.and_then(|input| self.known_output(input)) {
            return Ok(output);
        }
        let sent = self.state.lock().sent.clone();
        let terms = hosted.terms().ok_or(gst::FlowError::Flushing)?;
        let output = hosted.call(|_| terms.choose_output(&self.src, input))?;
        {
            let mut state = self.state.lock();
            (state.input, state.output) = (input.cloned(), Some(output.clone()));
        }
        let is_early = sent.is_none() || !terms.contract.resizes;
        if is_early && output.is_complete() && self.is_wanted(&output) {
            self.announce(&output);
        }
        Ok(output)
    }

    /// Whether frames leave as they came, so that upstream may allocate them from downstream.
    pub(super) fn passes(&self, caps: &gst::CapsRef) -> bool {
        self.state.lock().sent.as_ref().is_some_and(|sent| *sent.caps == *caps)
    }

    fn is_wanted(&self, stream: &StreamCaps) -> bool {
        stream.caps.is_any() || self.src.peer_query_accept_caps(&stream.caps)
    }

    /// Makes the segment hold a result of the class's own timing, which a sink or an
    /// encoder would otherwise cut off. What `drain` gives starts where a file's segment stops.
    fn make_room(&self, timing: Timing) {
        let roomy = match &self.state.lock().segment {
            None => Some(TimeSegment::new()),
            Some(segment) => segment.downcast_ref::<gst::ClockTime>().and_then(|segment| {
                let stop = segment.stop().filter(|_| segment.rate() > 0.0)?.nseconds();
                (timing.pts >= Some(stop) || timing.end() > Some(stop))
                    .then(|| super::without_end(segment))
            }),
        };
        if let Some(segment) = roomy {
            self.event(gst::event::Segment::new(&segment));
        }
    }

    fn announce(&self, stream: &Arc<StreamCaps>) {
        let (is_same, held) = {
            let mut state = self.state.lock();
            let is_same =
                state.sent.replace(stream.clone()).is_some_and(|sent| sent.caps == stream.caps);
            state.reads_video_meta.take_if(|_| !is_same);
            (is_same, std::mem::take(&mut state.held))
        };
        // Bytes that came with no caps go on with none, so that their type can still be found.
        if !is_same && !stream.caps.is_any() {
            self.src.push_event(gst::event::Caps::new(&stream.caps));
        }
        for event in held {
            self.src.push_event(event);
        }
    }

    /// Sends caps for a gap that precedes any result, guessing a size if there is none yet.
    fn announce_guess(&self) {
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
            let mut wanted = self
                .src
                .peer_query_caps(Some(&crate::caps::negotiation::without_size(&stream.caps)));
            if !wanted.is_empty() {
                wanted.fixate();
                stream = StreamCaps::new(wanted).unwrap_or(stream);
            }
        }
        self.announce(&stream);
    }

    /// Sends an event down both pads.
    pub(super) fn event(&self, event: gst::Event) -> bool {
        if let gst::EventView::Segment(segment) = event.view() {
            self.state.lock().segment = Some(segment.segment().clone());
        }
        self.text.mirror(&event);
        self.src_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        match event.type_() {
            gst::EventType::Gap | gst::EventType::Eos | gst::EventType::SegmentDone => {
                self.announce_guess()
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

    fn push(&self, hosted: &Hosted, mut buffer: gst::Buffer, stream: &Arc<StreamCaps>) -> Flow {
        let (is_announced, is_discontinuous) = {
            let mut state = self.state.lock();
            (
                state.sent.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, stream)),
                std::mem::take(&mut state.is_discontinuous),
            )
        };
        if !is_announced {
            self.announce(stream);
        }
        if is_discontinuous {
            buffer.make_mut().set_flags(gst::BufferFlags::DISCONT);
        }
        crate::meta::send(&self.src, &mut buffer);
        match self.src.push(buffer) {
            Err(gst::FlowError::NotLinked) if self.text.is_linked() => Ok(gst::FlowSuccess::Ok),
            Err(gst::FlowError::NotNegotiated) => match hosted.terms() {
                Some(terms) if !self.is_wanted(stream) => {
                    Err(hosted.fail(&terms.unwanted(&self.src, &stream.caps)))
                }
                _ => Err(gst::FlowError::NotNegotiated),
            },
            flow => flow,
        }
    }

    /// Sends an input on. One with a layout of its own is repacked for an element that would misread it.
    pub(super) fn forward(
        &self,
        hosted: &Hosted,
        mut buffer: gst::Buffer,
        stream: &Arc<StreamCaps>,
    ) -> Flow {
        if output::has_own_layout(&buffer, stream) && !self.reads_video_meta(hosted, stream) {
            buffer = hosted.call(|_| output::repack(buffer, stream))?;
        }
        self.push(hosted, buffer, stream)
    }

    fn reads_video_meta(&self, hosted: &Hosted, stream: &Arc<StreamCaps>) -> bool {
        if let Some(known) = self.state.lock().reads_video_meta {
            return known;
        }
        self.announce(stream);
        // For a class that maps nothing, upstream heard downstream's own answer.
        let reads = hosted.terms().is_some_and(|terms| terms.contract.access == Access::None) || {
            let mut query = gst::query::Allocation::new(Some(&stream.caps), false);
            self.src.peer_query(&mut query)
                && query.find_allocation_meta::<gst_video::VideoMeta>().is_some()
        };
        *self.state.lock().reads_video_meta.insert(reads)
    }

    /// The way out for one call's results, which replace `input` if there is one.
    pub(super) fn outlet<'a>(
        &'a self,
        hosted: &'a Hosted,
        output: Option<Arc<StreamCaps>>,
        input: Option<&'a InputBuffer>,
    ) -> CallOutlet<'a> {
        CallOutlet {
            downstream: self,
            hosted,
            output,
            input,
            is_first: true,
            flow: Ok(gst::FlowSuccess::Ok),
        }
    }
}

pub(super) struct CallOutlet<'a> {
    downstream: &'a Downstream,
    hosted: &'a Hosted,
    output: Option<Arc<StreamCaps>>,
    input: Option<&'a InputBuffer>,
    is_first: bool,
    /// How the last push went.
    pub(super) flow: Flow,
}

impl CallOutlet<'_> {
    fn push_result(&mut self, output: Output) -> Flow {
        let usual = self.output.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
        let last = self.downstream.state.lock().sent.clone();
        let (stream, mut buffer) = self.hosted.call(|_| {
            let stream =
                match last.filter(|last| last.size() == output.size && last.is_resized(usual)) {
                    Some(last) => last,
                    None => usual.sized(output.size)?,
                };
            Ok((stream.clone(), output::from_output(self.hosted, output, &stream)?))
        })?;
        if let Some(input) = self.input {
            let is_first = std::mem::take(&mut self.is_first);
            input.inspect(|original| {
                output::inherit(original, buffer.make_mut(), stream.kind() == input.stream.kind());
                if is_first && original.flags().contains(gst::BufferFlags::DISCONT) {
                    self.downstream.skip();
                }
            });
        }
        self.downstream.push(self.hosted, buffer, &stream)
    }
}

impl Outlet for CallOutlet<'_> {
    fn format(&self) -> Option<Arc<Format>> {
        self.output.as_ref().map(|output| output.format.clone())
    }

    fn has_text_src(&self) -> bool {
        self.downstream.text.is_linked()
    }

    fn push(&mut self, output: Output) -> ControlFlow<()> {
        let input = self.input.and_then(|input| input.inspect(output::timing));
        if input.is_none_or(|input| output.timing.end() > input.end()) {
            self.downstream.make_room(output.timing);
        }
        self.flow = match output.pad {
            Pad::Src => self.push_result(output),
            // The main stream goes on when the text's reader has had enough.
            Pad::TextSrc => {
                match self.hosted.call(|_| self.downstream.text.push(self.hosted, output)).flatten()
                {
                    Err(gst::FlowError::NotLinked | gst::FlowError::Eos) => {
                        Ok(gst::FlowSuccess::Ok)
                    }
                    flow => flow,
                }
            }
        };
        if self.flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn gap(&mut self, pad: Pad, timing: Timing) {
        match output::gap_event(timing).filter(|_| self.flow.is_ok()) {
            Some(gap) if pad == Pad::TextSrc => self.downstream.text.mirror(&gap),
            Some(gap) => _ = self.downstream.src_event(gap),
            None => {}
        }
    }
}
