//! Where each of several inputs waits with one frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_host::alignment::Succession;
use pyml_media::Timing;

use super::{Flow, TimeSegment};
use crate::caps::stream::StreamCaps;

/// What a sink pad has heard of its stream.
#[derive(Default)]
pub(crate) struct Input {
    pub(crate) stream: Option<Arc<StreamCaps>>,
    pub(crate) segment: Option<gst::Segment>,
}

/// A frame or a gap, with its running time.
pub(crate) struct Item {
    pub(crate) buffer: Option<gst::Buffer>,
    pub(crate) stream: Arc<StreamCaps>,
    pub(crate) preamble: Arc<[gst::Event]>,
    pub(crate) segment: TimeSegment,
    pub(crate) timing: Timing,
}

pub(crate) struct Lane {
    pub(crate) pad: gst::Pad,
    /// The number in the pad's name.
    pub(crate) index: usize,
    pub(crate) input: Input,
    /// Its stream-start, and its other sticky events but for caps and segment.
    pub(crate) preamble: Arc<[gst::Event]>,
    pub(crate) item: Option<Item>,
    pub(crate) ended: bool,
    /// How many segments it has ended since the last flush, and whether the next is yet to begin.
    pub(crate) laps: u64,
    pub(crate) rests: bool,
    /// Between its own flush-start and flush-stop.
    pub(crate) flushing: bool,
    /// Whether a seek is on its way, whose flush the output must wait for.
    pub(crate) awaited: bool,
}

impl Lane {
    /// Puts a sticky event in the place of the last one of its kind.
    pub(super) fn remember(&mut self, event: &gst::Event) {
        let kind =
            |event: &gst::Event| (event.type_(), event.structure().map(|it| it.name().to_owned()));
        let others = self.preamble.iter().filter(|known| kind(known) != kind(event));
        self.preamble = others.chain([event]).cloned().collect();
    }
}

pub(crate) struct State {
    /// In the order of the inputs' indices.
    pub(crate) lanes: Vec<Lane>,
    /// What inputs are told, except during a flush. The task runs while this is `Ok`.
    pub(crate) flow: Flow,
    /// From the first input's flush-start until the last one's flush-stop.
    pub(crate) output_flushing: bool,
    pub(crate) last_seek: Option<gst::Seqnum>,
    /// The output's segment, once it is sent.
    pub(crate) segment: Option<TimeSegment>,
    pub(crate) succession: Succession,
    /// Events that are to follow the round under way.
    pub(crate) events: Vec<gst::Event>,
    /// The end of a segment that the output has yet to hear of.
    pub(crate) segment_done: Option<gst::Event>,
    /// Upstream's latency if it is live. The outer `None` is not knowing yet.
    pub(crate) latency: Option<Option<gst::ClockTime>>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            lanes: Vec::new(),
            flow: Ok(gst::FlowSuccess::Ok),
            output_flushing: false,
            last_seek: None,
            segment: None,
            succession: Succession::default(),
            events: Vec::new(),
            segment_done: None,
            latency: None,
        }
    }
}

impl State {
    /// Whether there is something to do, and no input to wait for first.
    pub(super) fn is_complete(&self) -> bool {
        // One that has ended a segment is waited for once another has gone on to the next.
        let is_behind = |lane: &Lane| {
            self.lanes.iter().any(|it| !it.rests && !it.ended && it.laps >= lane.laps)
        };
        let is_ready = |it: &Lane| it.item.is_some() || it.ended || (it.rests && !is_behind(it));
        let has_news = self.segment_done.is_some() || self.lanes.iter().any(|it| it.item.is_some());
        !self.lanes.is_empty()
            && self.lanes.iter().all(is_ready)
            && (has_news || self.lanes.iter().all(|lane| lane.ended))
    }

    pub(crate) fn lane(&mut self, pad: &gst::Pad) -> Result<&mut Lane, gst::FlowError> {
        self.lanes.iter_mut().find(|lane| lane.pad == *pad).ok_or(gst::FlowError::NotLinked)
    }
}

#[derive(Default)]
pub(crate) struct FanIn {
    pub(crate) running: AtomicBool,
    pub(crate) state: Mutex<State>,
    pub(crate) changed: Condvar,
}

impl FanIn {
    pub(crate) fn is_running(&self) -> bool {
        self.running.load(Ordering::Relaxed)
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_all();
        outcome
    }

    pub(crate) fn add(&self, pad: &gst::Pad) {
        self.update(|state| {
            state.lanes.push(Lane {
                pad: pad.clone(),
                index: super::pad_index(pad),
                input: Input::default(),
                preamble: Arc::default(),
                item: None,
                ended: false,
                laps: 0,
                rests: false,
                flushing: false,
                awaited: false,
            });
            state.lanes.sort_by_key(|lane| lane.index);
        });
    }

    pub(crate) fn remove(&self, pad: &gst::Pad) {
        self.update(|state| state.lanes.retain(|lane| lane.pad != *pad));
    }

    /// Wakes every thread that waits here, for good.
    pub(crate) fn interrupt(&self) {
        self.update(|state| {
            (state.flow, state.output_flushing) = (Err(gst::FlowError::Flushing), false)
        });
    }

    pub(crate) fn forget_latency(&self) {
        self.update(|state| state.latency = None);
    }

    /// Waits until the last item from `pad` is taken.
    pub(crate) fn vacancy(&self, pad: &gst::Pad) -> Result<MutexGuard<'_, State>, gst::FlowError> {
        let mut state = self.state.lock();
        loop {
            if state.lane(pad)?.flushing {
                return Err(gst::FlowError::Flushing);
            }
            // An input that has flushed already must wait for the others, not stop.
            if !state.output_flushing {
                state.flow?;
            }
            if state.lane(pad)?.item.is_none() {
                return Ok(state);
            }
            self.changed.wait(&mut state);
        }
    }
}
