//! Several inputs: each waits with one frame, and a task makes rounds of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_host::{Timing, alignment};

use super::imp::{Input, Transform};
use crate::buffers;
use crate::hosting::CAT;
use crate::lent::{self, Lent};
use crate::stream::Stream;

type Flow = Result<gst::FlowSuccess, gst::FlowError>;
type TimeSegment = gst::FormattedSegment<gst::ClockTime>;

/// How long a round waits for a live input that is behind the others.
const PATIENCE: gst::ClockTime = gst::ClockTime::from_mseconds(50);

/// A frame or a gap, with its running time.
struct Item {
    buffer: Option<gst::Buffer>,
    stream: Arc<Stream>,
    segment: TimeSegment,
    timing: Timing,
}

struct Lane {
    pad: gst::Pad,
    input: Input,
    item: Option<Item>,
    ended: bool,
    /// Between its own flush-start and flush-stop.
    flushing: bool,
    /// Whether a seek is on its way, whose flush the output must wait for.
    awaited: bool,
}

struct State {
    /// In the order of the inputs' indices.
    lanes: Vec<Lane>,
    /// What inputs are told, except during a flush. The task runs while this is `Ok`.
    flow: Flow,
    /// From the first input's flush-start until the last one's flush-stop.
    output_flushing: bool,
    last_seek: Option<gst::Seqnum>,
    /// The output's segment, once it is sent.
    segment: Option<TimeSegment>,
    /// The running time of the last round.
    position: u64,
    /// Upstream's latency if it is live. The outer `None` is not knowing yet.
    latency: Option<Option<gst::ClockTime>>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            lanes: Vec::new(),
            flow: Ok(gst::FlowSuccess::Ok),
            output_flushing: false,
            last_seek: None,
            segment: None,
            position: 0,
            latency: None,
        }
    }
}

impl State {
    fn lane(&mut self, pad: &gst::Pad) -> Result<&mut Lane, gst::FlowError> {
        self.lanes.iter_mut().find(|lane| lane.pad == *pad).ok_or(gst::FlowError::NotLinked)
    }
}

#[derive(Default)]
pub(super) struct FanIn {
    running: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

impl FanIn {
    pub(super) fn is_running(&self) -> bool {
        self.running.load(Ordering::Relaxed)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_all();
        outcome
    }

    pub(super) fn add(&self, pad: &gst::Pad) {
        let number = |lane: &Lane| {
            lane.pad.name().strip_prefix("sink_").and_then(|number| number.parse::<u32>().ok())
        };
        self.update(|state| {
            state.lanes.push(Lane {
                pad: pad.clone(),
                input: Input::default(),
                item: None,
                ended: false,
                flushing: false,
                awaited: false,
            });
            state.lanes.sort_by_key(number);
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
    fn vacancy(&self, pad: &gst::Pad) -> Result<MutexGuard<'_, State>, gst::FlowError> {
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

impl Transform {
    pub(super) fn start_gathering(&self) -> Result<(), gst::StateChangeError> {
        self.fan_in.update(|state| *state = State::default());
        for pad in
            self.obj().sink_pads().iter().filter(|pad| pad.is_linked() || pad.name() != "sink")
        {
            self.fan_in.add(pad);
        }
        self.fan_in.running.store(true, Ordering::Relaxed);
        self.start_task().map_err(|_| gst::StateChangeError)
    }

    pub(super) fn stop_gathering(&self) {
        self.fan_in.running.store(false, Ordering::Relaxed);
        // It fails only on the task's own thread.
        let _ = self.downstream.src.stop_task();
        self.fan_in.update(|state| *state = State::default());
    }

    fn start_task(&self) -> Result<(), gst::glib::BoolError> {
        let this = self.ref_counted();
        self.downstream.src.start_task(move || {
            let Err(cause) = this.round() else { return };
            this.fan_in.update(|state| state.flow = state.flow.and(Err(cause)));
            // It fails only when the task is being stopped anyway.
            let _ = this.downstream.src.pause_task();
            if cause != gst::FlowError::Flushing {
                if cause == gst::FlowError::NotLinked || cause == gst::FlowError::NotNegotiated {
                    gst::element_imp_error!(
                        this,
                        gst::StreamError::Failed,
                        ["streaming stopped: {cause}"]
                    );
                }
                this.downstream.event(gst::event::Eos::new());
            }
        })
    }

    pub(super) fn gather(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        self.queue(pad, buffer.pts(), buffer.duration(), Some(buffer))
    }

    fn queue(
        &self,
        pad: &gst::Pad,
        pts: Option<gst::ClockTime>,
        duration: Option<gst::ClockTime>,
        buffer: Option<gst::Buffer>,
    ) -> Flow {
        let known = self.fan_in.state.lock().lane(pad)?.input.stream.clone();
        let stream = known.map_or_else(|| self.admit(None), Ok)?;
        let mut state = self.fan_in.vacancy(pad)?;
        let lane = state.lane(pad)?;
        let segment = lane
            .input
            .segment
            .clone()
            .and_then(|segment| segment.downcast().ok())
            .unwrap_or_default();
        let end = pts.map(|pts| pts.saturating_add(duration.unwrap_or_default()));
        // What lies wholly outside the segment would not be shown.
        if let Some((start, _)) = TimeSegment::clip(&segment, pts, end) {
            let timing = Timing {
                pts: segment.to_running_time(start).map(u64::from),
                duration: duration.map(u64::from),
            };
            lane.input.stream = Some(stream.clone());
            lane.item = Some(Item { buffer, stream, segment, timing });
            self.fan_in.changed.notify_all();
        }
        Ok(gst::FlowSuccess::Ok)
    }

    pub(super) fn gather_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        let on_lane = |change: &dyn Fn(&mut Lane)| {
            self.fan_in.update(|state| state.lane(pad).map(change).is_ok())
        };
        match event.view() {
            gst::EventView::StreamStart(_) => on_lane(&|lane| lane.ended = false),
            gst::EventView::Caps(caps) => self
                .admit(Some(caps.caps()))
                .is_ok_and(|stream| on_lane(&|lane| lane.input.stream = Some(stream.clone()))),
            gst::EventView::Segment(segment) => {
                on_lane(&|lane| lane.input.segment = Some(segment.segment().clone()))
            }
            gst::EventView::Gap(gap) => {
                self.queue(pad, Some(gap.get().0), gap.get().1, None).is_ok()
            }
            gst::EventView::Eos(_) => on_lane(&|lane| lane.ended = true),
            gst::EventView::FlushStart(_) => {
                on_lane(&|lane| (lane.flushing, lane.item, lane.ended) = (true, None, false));
                self.begin_flush(event)
            }
            gst::EventView::FlushStop(_) => {
                on_lane(&|lane| (lane.flushing, lane.awaited) = (false, false));
                self.end_flush(event)
            }
            // The inputs' tags and the like describe no single output.
            _ if event.is_sticky() => true,
            _ => self.downstream.event(event),
        }
    }

    /// Sends a seek to every input. Each flushes in its own time, and no round
    /// may mix frames from before and after.
    pub(super) fn seek_inputs(&self, seek: &gst::event::Seek) -> bool {
        let flushes = seek.get().1.contains(gst::SeekFlags::FLUSH);
        let pads: Vec<_> = self.fan_in.update(|state| {
            // A seek arrives once through each sink of the pipeline.
            let is_repeat = state.last_seek.replace(seek.seqnum()) == Some(seek.seqnum());
            let lanes = state.lanes.iter_mut().filter(|_| !is_repeat);
            let mark = |lane: &mut Lane| {
                lane.awaited = flushes;
                lane.pad.clone()
            };
            lanes.map(mark).collect()
        });
        let refusing: Vec<_> =
            pads.iter().filter(|pad| !pad.push_event(seek.event().to_owned())).collect();
        self.fan_in.update(|state| {
            state.lanes.iter_mut().for_each(|lane| lane.awaited &= !refusing.contains(&&lane.pad))
        });
        self.end_flush(gst::event::FlushStop::builder(true).seqnum(seek.seqnum()).build());
        refusing.is_empty()
    }

    /// Flushes the output and stops the task, for the first input that flushes.
    fn begin_flush(&self, event: gst::Event) -> bool {
        let was_flushing = self.fan_in.update(|state| {
            state.flow = Err(gst::FlowError::Flushing);
            std::mem::replace(&mut state.output_flushing, true)
        });
        was_flushing || (self.downstream.event(event) & self.downstream.src.pause_task().is_ok())
    }

    /// Starts afresh, once no input is left to flush.
    fn end_flush(&self, event: gst::Event) -> bool {
        let is_over = self.fan_in.update(|state| {
            let is_over = state.output_flushing
                && !state.lanes.iter().any(|lane| lane.flushing || lane.awaited);
            if is_over {
                (state.flow, state.output_flushing, state.segment, state.position) =
                    (Ok(gst::FlowSuccess::Ok), false, None, 0);
            }
            is_over
        });
        if !is_over {
            return true;
        }
        self.flush();
        self.downstream.event(event) & self.start_task().is_ok()
    }

    pub(super) fn answer_latency(&self, query: &mut gst::query::Latency) -> bool {
        if !gst::Pad::query_default(&self.downstream.src, Some(&*self.obj()), query) {
            return false;
        }
        if let (true, min, max) = query.result() {
            query.set(true, min + PATIENCE, max.map(|max| max + PATIENCE));
        }
        true
    }

    /// How much longer a round that begins at `start` may wait. `None` is for ever.
    fn time_left(&self, start: Option<u64>, latency: Option<gst::ClockTime>) -> Option<Duration> {
        let deadline = buffers::clock_time(start).unwrap_or_default() + latency? + PATIENCE;
        let now = self
            .obj()
            .current_running_time()
            .filter(|_| self.obj().current_state() == gst::State::Playing);
        Some(now.map_or(PATIENCE, |now| deadline.saturating_sub(now)).into())
    }

    /// Waits for the next round's items, with their inputs' indices. None are left at the end.
    fn next_items(&self) -> Result<Vec<(usize, Item)>, gst::FlowError> {
        let mut state = self.fan_in.state.lock();
        loop {
            state.flow?;
            let heads: Vec<_> =
                state.lanes.iter().map(|lane| lane.item.as_ref().map(|item| item.timing)).collect();
            let is_complete = !heads.is_empty()
                && state.lanes.iter().all(|lane| lane.item.is_some() || lane.ended);
            if !is_complete {
                let Some(start) = heads.iter().flatten().map(|timing| timing.pts).min() else {
                    self.fan_in.changed.wait(&mut state);
                    continue;
                };
                let Some(latency) = state.latency else {
                    let asked = MutexGuard::unlocked(&mut state, || self.upstream_latency());
                    state.latency = Some(asked);
                    continue;
                };
                match self.time_left(start, latency) {
                    Some(Duration::ZERO) => {}
                    Some(left) => {
                        self.fan_in.changed.wait_for(&mut state, left);
                        continue;
                    }
                    None => {
                        self.fan_in.changed.wait(&mut state);
                        continue;
                    }
                }
            }
            let members = alignment::next_round(&heads);
            self.fan_in.changed.notify_all();
            return Ok(members
                .into_iter()
                .filter_map(|index| Some((index, state.lanes[index].item.take()?)))
                .collect());
        }
    }

    /// The greatest latency among the live inputs, if there are any.
    fn upstream_latency(&self) -> Option<gst::ClockTime> {
        let ask = |pad: &gst::Pad| {
            let mut query = gst::query::Latency::new();
            pad.peer_query(&mut query)
                .then(|| query.result())
                .filter(|(is_live, ..)| *is_live)
                .map(|(_, min, _)| min)
        };
        self.obj().sink_pads().iter().filter_map(ask).max()
    }

    fn round(&self) -> Flow {
        let src = &self.downstream.src;
        let mut items = self.next_items()?;
        if src.sticky_event::<gst::event::StreamStart>(0).is_none() {
            let id = gst::glib::uuid_string_random();
            self.downstream.event(
                gst::event::StreamStart::builder(&id).group_id(gst::GroupId::next()).build(),
            );
        }
        let Some((_, first)) = items.first() else {
            self.drain();
            return Err(gst::FlowError::Eos);
        };

        let (segment, is_new) = {
            let mut state = self.fan_in.state.lock();
            let start = items.iter().filter_map(|(_, item)| item.timing.pts).min();
            if start.is_some_and(|start| start < state.position)
                && state.latency.flatten().is_some()
            {
                gst::debug!(CAT, imp = self, "dropping a live frame whose round has passed");
                return Ok(gst::FlowSuccess::Ok);
            }
            state.position = start.unwrap_or(state.position);
            let is_new = state.segment.is_none();
            (state.segment.get_or_insert_with(|| output_segment(&first.segment)).clone(), is_new)
        };
        if is_new {
            self.downstream.event(gst::event::Segment::new(&segment));
        }
        let pts =
            |item: &Item| segment.position_from_running_time(buffers::clock_time(item.timing.pts));
        if items.iter().all(|(_, item)| item.buffer.is_none()) {
            self.downstream.configure(self.hosting(), &first.stream)?;
            buffers::gap_event(Timing { pts: pts(first).map(u64::from), ..first.timing })
                .map(|gap| self.downstream.event(gap));
            return Ok(gst::FlowSuccess::Ok);
        }

        let mut frames = Vec::new();
        for (index, item) in &mut items {
            let Some(mut buffer) = item.buffer.take() else { continue };
            if buffer.pts() != pts(item) {
                buffer.make_mut().set_pts(pts(item));
                buffer.make_mut().set_dts(None);
            }
            frames.push((*index, Lent::new(buffer, &item.stream, frames.is_empty()), &item.stream));
        }
        let (_, lead, stream) = &frames[0];
        self.run(lead, stream, |outlet| {
            let mut lents: Vec<_> = frames.iter().map(|(index, lent, _)| (*index, lent)).collect();
            let mut frames: Vec<_> =
                lents.iter_mut().map(|(index, lent)| lent::frame(lent, *index)).collect();
            Ok((self.hosting().host.process(&mut frames, outlet)?, frames[0].analytics.take()))
        })
    }
}

/// The first input's segment, left open, since other inputs may last longer.
fn output_segment(first: &TimeSegment) -> TimeSegment {
    if first.rate() < 0.0 {
        return TimeSegment::new();
    }
    let mut segment = first.clone();
    segment.set_stop(gst::ClockTime::NONE);
    segment.set_duration(gst::ClockTime::NONE);
    segment
}
