//! The inputs of an aggregator or a muxer, whose packets become the core's rounds.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use g2g_core::log::Target;
use g2g_core::{Frame, PipelinePacket, Segment, g2g_debug};
use pyml_host::rounds::{Arrival, LIVE_WAIT, Live, Next, Queued, Rounds};
use pyml_host::{Clock, SystemClock};
use pyml_media::Timing;

use crate::compat::file_throttle::{Permit, has_permit, take_permit};
use crate::compat::{backpressure, gap};
use crate::hosted::bus::LOG_CATEGORY;
use crate::memory::input;

/// The property that tells a hosted element with several inputs that they are
/// live, which g2g does not. When it is true, and the run has a ticker, a round
/// leaves without an input that is late.
pub const LIVE_INPUTS_PROPERTY: &str = "host-live-inputs";

/// How often an element that waits for live inputs, or for workers, looks again.
pub(super) const TICK_NANOSECONDS: u64 = LIVE_WAIT.as_nanos() as u64 / 5;

#[derive(Default)]
pub(super) struct InputState {
    segment: Segment,
    /// Whether the latest seek has reached this input.
    has_flushed: bool,
    /// One for each frame that waits in an aggregator, if the input is a file beside a live one.
    permits: VecDeque<Arc<Permit>>,
}

pub(super) struct FanIn<T> {
    rounds: Rounds<InputState, T>,
    /// When the run or its latest seek began, since g2g does not tell a muxer the running time.
    began: Option<u64>,
}

impl<T> FanIn<T> {
    pub(super) fn new(inputs: usize) -> Self {
        let mut rounds = Rounds::default();
        (0..inputs).for_each(|index| rounds.add_input(index, InputState::default()));
        Self { rounds, began: None }
    }

    /// For inputs that go on as separate streams.
    pub(super) fn of_streams(inputs: usize) -> Self {
        let mut this = Self::new(inputs);
        this.rounds.takes_overdue = true;
        this
    }

    /// Queues what `item` makes of a frame and its segment. A frame that lies outside that is dropped.
    /// `has_live` says whether any input is live.
    pub(super) fn queue(
        &mut self,
        index: usize,
        mut frame: Frame,
        has_live: bool,
        item: impl FnOnce(Frame, Segment) -> T,
    ) {
        let (own, is_file) = (input::timing(&frame.timing), has_permit(&frame.meta));
        if has_live && !is_file {
            self.follow_clock(index, own);
        }
        let (keeps_streams, input) = (self.rounds.takes_overdue, &mut self.rounds.inputs[index]);
        let segment = shifted(input.state.segment, input.shift());
        let timing = Timing { pts: own.pts.and_then(|pts| segment.to_running_time(pts)), ..own };
        if timing.pts.is_some() == own.pts.is_some() {
            input.is_file = is_file;
            if !keeps_streams {
                input.state.permits.extend(take_permit(&mut frame.meta));
            }
            let (item, since) = (item(frame, segment), SystemClock.now());
            input.queue.push_back(Queued { item, timing, is_gap: false, since });
        }
    }

    fn running_time(&mut self) -> u64 {
        let now = SystemClock.now();
        now - *self.began.get_or_insert(now)
    }

    /// Makes up for a jump in a live input's time, so that nothing here or downstream waits it out.
    fn follow_clock(&mut self, index: usize, frame: Timing) {
        let (now, input) = (self.running_time() as i64, &self.rounds.inputs[index]);
        let (segment, old) = (input.state.segment, input.shift());
        let running = |time: Option<u64>| i64::try_from(segment.to_running_time(time?)?).ok();
        let Some(start) = running(frame.pts).filter(|_| segment.rate > 0.0) else { return };
        let end = running(frame.end()).unwrap_or(start);
        self.rounds.follow_clock(index, Arrival { start, end, now, latency: 0 });
        let shift = self.rounds.inputs[index].shift();
        if shift != old {
            let target = Target::category(LOG_CATEGORY);
            g2g_debug!(target, "the time of input {index} has jumped; shifting it by {shift} ns");
        }
    }

    /// Follows a segment, an end or a flush. Returns whether that is the first flush of a seek.
    pub(super) fn follow(&mut self, index: usize, packet: &PipelinePacket) -> bool {
        // The first tick starts the running time, if every input is silent.
        self.running_time();
        let input = &mut self.rounds.inputs[index];
        match *packet {
            PipelinePacket::Segment(segment) => {
                input.state.segment = segment;
                input.not_before = gap::time(shifted(segment, input.shift()));
            }
            PipelinePacket::Eos => input.has_ended = true,
            PipelinePacket::Flush => return self.flush(index),
            _ => {}
        }
        false
    }

    fn flush(&mut self, index: usize) -> bool {
        let inputs = &mut self.rounds.inputs;
        let is_first =
            inputs[index].state.has_flushed || !inputs.iter().any(|it| it.state.has_flushed);
        inputs.iter_mut().for_each(|it| {
            it.state.has_flushed = it.index == index || (it.state.has_flushed && !is_first)
        });
        inputs[index].flush();
        if is_first {
            self.rounds.restart();
            self.began = None;
        }
        is_first
    }

    /// `poll` is [`Rounds::poll`], or a driver's.
    pub(super) fn next(
        &mut self,
        is_live: bool,
        poll: impl FnOnce(&mut Rounds<InputState, T>, Option<Live>) -> Next<T>,
    ) -> Next<T> {
        let live = is_live.then(|| Live { now: Some(SystemClock.now()), latency: 0 });
        let next = poll(&mut self.rounds, live);
        for input in &mut self.rounds.inputs {
            input.state.permits.truncate(input.queue.len());
        }
        next
    }

    pub(super) fn has_ended(&self) -> bool {
        self.rounds.inputs.iter().all(|input| input.has_ended)
    }

    /// How long to wait after a frame of an input that is not live has completed no round.
    pub(super) fn pause(&self, index: usize) -> Duration {
        backpressure::pause(self.rounds.inputs[index].queue.len())
    }
}

/// `segment`, with `shift` added to its running times. Its stream times stay.
fn shifted(segment: Segment, shift: i64) -> Segment {
    if let Some(base) = segment.base.checked_add_signed(shift) {
        return Segment { base, ..segment };
    }
    // A base cannot be negative, so the segment starts later.
    let skipped = (shift.unsigned_abs().saturating_sub(segment.base) as f64 * segment.rate) as u64;
    let start = segment.start.saturating_add(skipped);
    let time = segment.time.saturating_add((skipped as f64 * segment.applied_rate) as i64);
    Segment { base: 0, start, time, ..segment }
}
