//! Where each of several inputs waits with one frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::prelude::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_host::Timing;
use pyml_host::alignment::Succession;

use super::imp::Input;
use super::{Flow, TimeSegment};
use crate::stream::Stream;

/// A frame or a gap, with its running time.
pub(super) struct Item {
    pub(super) buffer: Option<gst::Buffer>,
    pub(super) stream: Arc<Stream>,
    pub(super) segment: TimeSegment,
    pub(super) timing: Timing,
}

pub(super) struct Lane {
    pub(super) pad: gst::Pad,
    /// The number in the pad's name.
    pub(super) index: usize,
    pub(super) input: Input,
    pub(super) item: Option<Item>,
    pub(super) ended: bool,
    /// Between its own flush-start and flush-stop.
    pub(super) flushing: bool,
    /// Whether a seek is on its way, whose flush the output must wait for.
    pub(super) awaited: bool,
}

pub(super) struct State {
    /// In the order of the inputs' indices.
    pub(super) lanes: Vec<Lane>,
    /// What inputs are told, except during a flush. The task runs while this is `Ok`.
    pub(super) flow: Flow,
    /// From the first input's flush-start until the last one's flush-stop.
    pub(super) output_flushing: bool,
    pub(super) last_seek: Option<gst::Seqnum>,
    /// The output's segment, once it is sent.
    pub(super) segment: Option<TimeSegment>,
    pub(super) succession: Succession,
    /// What ends the output, if the inputs end a segment and not the stream.
    pub(super) segment_done: Option<gst::Event>,
    /// Upstream's latency if it is live. The outer `None` is not knowing yet.
    pub(super) latency: Option<Option<gst::ClockTime>>,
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
            segment_done: None,
            latency: None,
        }
    }
}

impl State {
    pub(super) fn lane(&mut self, pad: &gst::Pad) -> Result<&mut Lane, gst::FlowError> {
        self.lanes.iter_mut().find(|lane| lane.pad == *pad).ok_or(gst::FlowError::NotLinked)
    }
}

#[derive(Default)]
pub(super) struct FanIn {
    pub(super) running: AtomicBool,
    pub(super) state: Mutex<State>,
    pub(super) changed: Condvar,
}

impl FanIn {
    pub(super) fn is_running(&self) -> bool {
        self.running.load(Ordering::Relaxed)
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_all();
        outcome
    }

    pub(super) fn add(&self, pad: &gst::Pad) {
        let index =
            pad.name().strip_prefix("sink_").and_then(|number| number.parse().ok()).unwrap_or(0);
        self.update(|state| {
            state.lanes.push(Lane {
                pad: pad.clone(),
                index,
                input: Input::default(),
                item: None,
                ended: false,
                flushing: false,
                awaited: false,
            });
            state.lanes.sort_by_key(|lane| lane.index);
        });
    }

    pub(super) fn remove(&self, pad: &gst::Pad) {
        self.update(|state| state.lanes.retain(|lane| lane.pad != *pad));
    }

    /// Wakes every thread that waits here, for good.
    pub(super) fn interrupt(&self) {
        self.update(|state| {
            (state.flow, state.output_flushing) = (Err(gst::FlowError::Flushing), false)
        });
    }

    pub(super) fn forget_latency(&self) {
        self.update(|state| state.latency = None);
    }

    /// Waits until the last item from `pad` is taken.
    pub(super) fn vacancy(&self, pad: &gst::Pad) -> Result<MutexGuard<'_, State>, gst::FlowError> {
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
