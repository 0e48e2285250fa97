//! The inputs of an aggregator or a muxer, whose packets become the core's rounds.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use g2g_core::{Frame, PipelinePacket, Segment};
use pyml_host::rounds::{LIVE_WAIT, Live, Next, Queued, Round, Rounds};
use pyml_host::{Clock, SystemClock};
use pyml_media::Timing;

use crate::compat::file_throttle::{Permit, has_permit, take_permit};
use crate::compat::{backpressure, gap};
use crate::memory::input;

/// The property that tells a hosted element with several inputs that they are
/// live, which g2g does not. When it is true, and the run has a ticker, a round
/// leaves without an input that is late.
pub const LIVE_INPUTS_PROPERTY: &str = "host-live-inputs";

/// How often an element that waits for live inputs, or for workers, looks again.
pub(super) const TICK_NANOSECONDS: u64 = LIVE_WAIT.as_nanos() as u64 / 5;

#[derive(Default)]
struct InputState {
    segment: Segment,
    /// Whether the latest seek has reached this input.
    has_flushed: bool,
    /// One for each frame that waits in an aggregator, if the input is a file beside a live one.
    permits: VecDeque<Arc<Permit>>,
}

pub(super) struct FanIn<T>(Rounds<InputState, T>);

impl<T> FanIn<T> {
    pub(super) fn new(inputs: usize) -> Self {
        let mut rounds = Rounds::default();
        (0..inputs).for_each(|index| rounds.add_input(index, InputState::default()));
        Self(rounds)
    }

    /// For inputs that go on as separate streams.
    pub(super) fn of_streams(inputs: usize) -> Self {
        let mut this = Self::new(inputs);
        this.0.takes_overdue = true;
        this
    }

    /// Queues what `item` makes of a frame, its segment and its running time. A frame that lies
    /// outside its segment is dropped.
    pub(super) fn queue(
        &mut self,
        index: usize,
        mut frame: Frame,
        item: impl FnOnce(Frame, Segment, Option<u64>) -> T,
    ) {
        let (keeps_streams, input) = (self.0.takes_overdue, &mut self.0.inputs[index]);
        let (own, segment) = (input::timing(&frame.timing), input.state.segment);
        let timing = Timing { pts: own.pts.and_then(|pts| segment.to_running_time(pts)), ..own };
        if timing.pts.is_some() == own.pts.is_some() {
            input.is_file = has_permit(&frame.meta);
            if !keeps_streams {
                input.state.permits.extend(take_permit(&mut frame.meta));
            }
            let (item, since) = (item(frame, segment, timing.pts), SystemClock.now());
            input.queue.push_back(Queued { item, timing, is_gap: false, since });
        }
    }

    /// Follows a segment, an end or a flush. Returns whether that is the first flush of a seek.
    pub(super) fn follow(&mut self, index: usize, packet: &PipelinePacket) -> bool {
        let input = &mut self.0.inputs[index];
        match *packet {
            PipelinePacket::Segment(segment) => {
                (input.state.segment, input.not_before) = (segment, gap::time(segment));
            }
            PipelinePacket::Eos => input.has_ended = true,
            PipelinePacket::Flush => return self.flush(index),
            _ => {}
        }
        false
    }

    fn flush(&mut self, index: usize) -> bool {
        let inputs = &mut self.0.inputs;
        let is_first =
            inputs[index].state.has_flushed || !inputs.iter().any(|it| it.state.has_flushed);
        inputs.iter_mut().for_each(|it| {
            it.state.has_flushed = it.index == index || (it.state.has_flushed && !is_first)
        });
        inputs[index].flush();
        if is_first {
            self.0.restart();
        }
        is_first
    }

    pub(super) fn next_round(&mut self, is_live: bool) -> Option<Round<T>> {
        let live = is_live.then(|| Live { now: Some(SystemClock.now()), latency: 0 });
        let next = self.0.poll(live);
        for input in &mut self.0.inputs {
            input.state.permits.truncate(input.queue.len());
        }
        match next {
            Next::Round(round) => Some(round),
            Next::Finished | Next::Wait(_) => None,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.inputs.iter().all(|input| input.has_ended)
    }

    /// How long to wait after a frame of an input that is not live has completed no round.
    pub(super) fn pause(&self, index: usize) -> Duration {
        backpressure::pause(self.0.inputs[index].queue.len())
    }
}
