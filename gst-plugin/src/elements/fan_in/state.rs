//! Where each of several inputs waits with one frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_host::rounds::{RoundInput, Rounds};

use crate::caps::stream::StreamCaps;
use crate::elements::batch::StreamInfo;
use crate::elements::pads::{Flow, TimeSegment, pad_index};

/// A frame, or `None` for a gap.
pub(crate) type Item = (StreamInfo, Option<gst::Buffer>);

/// What a sink pad has heard of its stream.
pub(crate) struct PadState {
    pub(super) pad: gst::Pad,
    pub(super) caps: Option<Arc<StreamCaps>>,
    pub(super) segment: TimeSegment,
    /// Its stream-start, and its other sticky events but for caps and segment.
    pub(super) sticky_events: Arc<[gst::Event]>,
    /// Between its own flush-start and flush-stop.
    pub(super) is_flushing: bool,
    /// Whether a seek is on its way, whose flush the output must wait for.
    pub(super) expects_flush: bool,
    /// Its own latency if it is live. The outer `None` is not knowing yet.
    pub(super) latency: Option<Option<gst::ClockTime>>,
}

impl PadState {
    /// Puts a sticky event in the place of the last one of its kind.
    pub(super) fn store(&mut self, event: &gst::Event) {
        let kind =
            |event: &gst::Event| (event.type_(), event.structure().map(|it| it.name().to_owned()));
        let others = self.sticky_events.iter().filter(|known| kind(known) != kind(event));
        self.sticky_events = others.chain([event]).cloned().collect();
    }
}

pub(super) type SinkPad = RoundInput<PadState, Item>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) rounds: Rounds<PadState, Item>,
    /// What inputs are told, except during a flush. The task runs while there is none.
    pub(super) error: Option<gst::FlowError>,
    /// From the first input's flush-start until the last one's flush-stop.
    pub(super) is_flushing: bool,
    pub(super) last_rate_change: Option<gst::Seqnum>,
    pub(super) last_seek: Option<gst::Seqnum>,
    /// The output's segment, once it is sent.
    pub(super) segment: Option<TimeSegment>,
    /// Events that are to follow the round under way.
    pub(super) events: Vec<gst::Event>,
    /// The end of a segment that the output has yet to hear of.
    pub(super) segment_done: Option<gst::Event>,
    /// Upstream's latency if it is live. The outer `None` is not knowing yet.
    pub(super) latency: Option<Option<gst::ClockTime>>,
}

impl State {
    pub(super) fn flow(&self) -> Flow {
        self.error.map_or(Ok(gst::FlowSuccess::Ok), Err)
    }

    pub(super) fn input(&mut self, pad: &gst::Pad) -> Result<&mut SinkPad, gst::FlowError> {
        self.rounds
            .inputs
            .iter_mut()
            .find(|it| it.state.pad == *pad)
            .ok_or(gst::FlowError::NotLinked)
    }

    pub(super) fn pads(&mut self) -> impl Iterator<Item = &mut PadState> {
        self.rounds.inputs.iter_mut().map(|input| &mut input.state)
    }
}

#[derive(Default)]
pub(crate) struct FanIn {
    pub(super) is_running: AtomicBool,
    pub(crate) state: Mutex<State>,
    pub(super) changed: Condvar,
}

impl FanIn {
    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Relaxed)
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    pub(crate) fn add(&self, pad: &gst::Pad) {
        let (caps, segment, sticky_events, is_flushing, expects_flush, latency) =
            Default::default();
        let new = PadState {
            pad: pad.clone(),
            caps,
            segment,
            sticky_events,
            is_flushing,
            expects_flush,
            latency,
        };
        self.update(|state| state.rounds.add_input(pad_index(pad), new));
    }

    pub(super) fn remove(&self, pad: &gst::Pad) {
        self.update(|state| state.rounds.inputs.retain(|input| input.state.pad != *pad));
    }

    /// Wakes every thread that waits here, for good.
    pub(crate) fn interrupt(&self) {
        self.update(|state| {
            (state.error, state.is_flushing) = (Some(gst::FlowError::Flushing), false)
        });
    }

    pub(crate) fn forget_latency(&self) {
        self.update(|state| {
            state.latency = None;
            state.pads().for_each(|pad| pad.latency = None);
        });
    }

    /// Waits until `pad` has room. `now` is the running time for a live input's frame.
    pub(super) fn wait_for_room(
        &self,
        pad: &gst::Pad,
        now: impl Fn() -> Option<u64>,
    ) -> Result<MutexGuard<'_, State>, gst::FlowError> {
        let mut state = self.state.lock();
        loop {
            if state.input(pad)?.state.is_flushing {
                return Err(gst::FlowError::Flushing);
            }
            // An input that has flushed already must wait for the others, not stop.
            if !state.is_flushing {
                state.flow()?;
            }
            if state.input(pad)?.has_room(now()) {
                return Ok(state);
            }
            self.changed.wait(&mut state);
        }
    }
}
