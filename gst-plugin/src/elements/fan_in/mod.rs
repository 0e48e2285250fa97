//! Several inputs: a task makes rounds of their frames, aligned by running time.

mod lanes;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::MutexGuard;
use pyml_host::alignment;
use pyml_media::Timing;

pub(crate) use self::lanes::{FanIn, Input, Item};
use self::lanes::{Lane, State};
use crate::caps::stream::StreamCaps;
use crate::memory::output;
use crate::meta;

pub(crate) type Flow = Result<gst::FlowSuccess, gst::FlowError>;
pub(crate) type TimeSegment = gst::FormattedSegment<gst::ClockTime>;

/// How long a round waits for a live input that is behind the others.
const PATIENCE: gst::ClockTime = gst::ClockTime::from_mseconds(50);

/// An element that gathers. Its sink pads call [`gather`](Self::gather) and [`gather_event`](Self::gather_event).
pub(crate) trait FanInElement: ElementImpl {
    fn fan_in(&self) -> &FanIn;

    fn src(&self) -> &gst::Pad;

    /// The stream for an input's caps, or for buffers that come with none.
    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError>;

    /// Sends an event downstream.
    fn send(&self, event: gst::Event) -> bool;

    /// Deals with one round's items, each with its input's index. `segment` is the output's.
    fn work(&self, items: Vec<(usize, Item)>, segment: &TimeSegment) -> Flow;

    /// Every input has ended.
    fn drain(&self) {}

    /// Every input has flushed.
    fn flush(&self);

    fn element(&self) -> gst::Element {
        self.obj().clone().upcast()
    }

    fn start_gathering(&self) -> Result<(), gst::StateChangeError> {
        self.fan_in().update(|state| *state = State::default());
        for pad in
            self.element().sink_pads().iter().filter(|pad| pad.is_linked() || pad.name() != "sink")
        {
            self.fan_in().add(pad);
        }
        self.fan_in().running.store(true, Ordering::Relaxed);
        self.start_task().map_err(|_| gst::StateChangeError)
    }

    fn stop_gathering(&self) {
        self.fan_in().running.store(false, Ordering::Relaxed);
        // It fails only on the task's own thread.
        let _ = self.src().stop_task();
        self.fan_in().update(|state| *state = State::default());
    }

    fn start_task(&self) -> Result<(), gst::glib::BoolError> {
        let this = self.ref_counted();
        self.src().start_task(move || {
            let Err(cause) = this.round() else { return };
            this.fan_in().update(|state| state.flow = state.flow.and(Err(cause)));
            // It fails only when the task is being stopped anyway.
            let _ = this.src().pause_task();
            if cause != gst::FlowError::Flushing {
                report_flow(&this.element(), cause);
                this.send(gst::event::Eos::new());
            }
        })
    }

    fn gather(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        self.queue(pad, buffer.pts(), buffer.duration(), Some(buffer))
    }

    fn queue(
        &self,
        pad: &gst::Pad,
        pts: Option<gst::ClockTime>,
        duration: Option<gst::ClockTime>,
        mut buffer: Option<gst::Buffer>,
    ) -> Flow {
        let known = self.fan_in().state.lock().lane(pad)?.input.stream.clone();
        let stream = known.map_or_else(|| self.admit(None), Ok)?;
        if let Some(buffer) = &mut buffer {
            meta::receive(pad, buffer, stream.format.geometry());
        }
        let mut state = self.fan_in().vacancy(pad)?;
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
            let preamble = lane.preamble.clone();
            lane.item = Some(Item { buffer, stream, preamble, segment, timing });
            self.fan_in().changed.notify_all();
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn gather_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        let on_lane = |change: &dyn Fn(&mut Lane)| {
            self.fan_in().update(|state| state.lane(pad).map(change).is_ok())
        };
        match event.view() {
            gst::EventView::StreamStart(_) => {
                on_lane(&|lane| (lane.ended, lane.preamble) = (false, [event.clone()].into()))
            }
            gst::EventView::Caps(caps) => self
                .admit(Some(caps.caps()))
                .is_ok_and(|stream| on_lane(&|lane| lane.input.stream = Some(stream.clone()))),
            gst::EventView::Segment(segment) => on_lane(&|lane| {
                lane.rests = false;
                lane.input.segment = Some(segment.segment().clone());
            }),
            gst::EventView::Gap(gap) => {
                self.queue(pad, Some(gap.get().0), gap.get().1, None).is_ok()
            }
            gst::EventView::Eos(_) => on_lane(&|lane| lane.ended = true),
            gst::EventView::SegmentDone(_) => self.fan_in().update(|state| {
                state.segment_done = Some(event.clone());
                state.lane(pad).map(|lane| (lane.laps, lane.rests) = (lane.laps + 1, true)).is_ok()
            }),
            gst::EventView::StreamGroupDone(_) => true,
            gst::EventView::FlushStart(_) => {
                on_lane(&|lane| {
                    (lane.flushing, lane.item) = (true, None);
                    (lane.ended, lane.laps, lane.rests) = (false, 0, false);
                });
                self.begin_flush(event)
            }
            gst::EventView::FlushStop(_) => {
                on_lane(&|lane| (lane.flushing, lane.awaited) = (false, false));
                self.end_flush(event)
            }
            // The inputs' tags and the like describe no single output.
            _ if event.is_sticky() => on_lane(&|lane| lane.remember(&event)),
            _ if event.is_serialized() => {
                let queued = self.fan_in().vacancy(pad).map(|mut state| state.events.push(event));
                self.fan_in().changed.notify_all();
                queued.is_ok()
            }
            _ => self.send(event),
        }
    }

    /// Sends a seek to every input. Each flushes in its own time, and no round
    /// may mix frames from before and after.
    fn seek_inputs(&self, seek: &gst::event::Seek) -> bool {
        let flushes = seek.get().1.contains(gst::SeekFlags::FLUSH);
        let pads: Vec<_> = self.fan_in().update(|state| {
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
        self.fan_in().update(|state| {
            state.lanes.iter_mut().for_each(|lane| lane.awaited &= !refusing.contains(&&lane.pad))
        });
        self.end_flush(gst::event::FlushStop::builder(true).seqnum(seek.seqnum()).build());
        refusing.is_empty()
    }

    /// Flushes the output and stops the task, for the first input that flushes.
    fn begin_flush(&self, event: gst::Event) -> bool {
        let was_flushing = self.fan_in().update(|state| {
            state.flow = Err(gst::FlowError::Flushing);
            std::mem::replace(&mut state.output_flushing, true)
        });
        was_flushing || (self.send(event) & self.src().pause_task().is_ok())
    }

    /// Starts afresh, once no input is left to flush.
    fn end_flush(&self, event: gst::Event) -> bool {
        let is_over = self.fan_in().update(|state| {
            let is_over = state.output_flushing
                && !state.lanes.iter().any(|lane| lane.flushing || lane.awaited);
            if is_over {
                (state.flow, state.output_flushing) = (Ok(gst::FlowSuccess::Ok), false);
                (state.segment, state.segment_done, state.succession, state.events) =
                    Default::default();
            }
            is_over
        });
        if !is_over {
            return true;
        }
        self.flush();
        self.send(event) & self.start_task().is_ok()
    }

    fn answer_latency(&self, query: &mut gst::query::Latency) -> bool {
        if !gst::Pad::query_default(self.src(), Some(&self.element()), query) {
            return false;
        }
        if let (true, min, max) = query.result() {
            query.set(true, min + PATIENCE, max.map(|max| max + PATIENCE));
        }
        true
    }

    /// How much longer a round that begins at `start` may wait. `None` is for ever.
    fn time_left(&self, start: Option<u64>, latency: Option<gst::ClockTime>) -> Option<Duration> {
        let deadline = output::clock_time(start).unwrap_or_default() + latency? + PATIENCE;
        let now = self
            .element()
            .current_running_time()
            .filter(|_| self.element().current_state() == gst::State::Playing);
        Some(now.map_or(PATIENCE, |now| deadline.saturating_sub(now)).into())
    }

    /// Waits for the next round's items, with their inputs' indices. None are left at the end.
    fn next_items(&self) -> Result<Vec<(usize, Item)>, gst::FlowError> {
        let mut state = self.fan_in().state.lock();
        loop {
            state.flow?;
            if !state.events.is_empty() {
                let events = std::mem::take(&mut state.events);
                MutexGuard::unlocked(&mut state, || {
                    events.into_iter().for_each(|one| _ = self.send(one))
                });
                continue;
            }
            let heads: Vec<_> =
                state.lanes.iter().map(|lane| lane.item.as_ref().map(|item| item.timing)).collect();
            if !state.is_complete() {
                let Some(start) = heads.iter().flatten().map(|timing| timing.pts).min() else {
                    self.fan_in().changed.wait(&mut state);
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
                        self.fan_in().changed.wait_for(&mut state, left);
                        continue;
                    }
                    None => {
                        self.fan_in().changed.wait(&mut state);
                        continue;
                    }
                }
            }
            let members = alignment::next_round(&heads);
            self.fan_in().changed.notify_all();
            return Ok(members
                .into_iter()
                .filter_map(|place| {
                    Some((state.lanes[place].index, state.lanes[place].item.take()?))
                })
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
        self.element().sink_pads().iter().filter_map(ask).max()
    }

    /// Every input has ended, or has come to the end of its segment.
    fn end_round(&self) -> Flow {
        let mut state = self.fan_in().state.lock();
        let segment_done = state.segment_done.take();
        state.segment.take_if(|_| segment_done.is_some());
        let is_over = state.lanes.iter().all(|lane| lane.ended && lane.item.is_none());
        drop(state);
        if is_over {
            self.drain();
            return Err(gst::FlowError::Eos);
        }
        segment_done.map(|event| self.send(event));
        Ok(gst::FlowSuccess::Ok)
    }

    fn round(&self) -> Flow {
        let items = self.next_items()?;
        if self.src().sticky_event::<gst::event::StreamStart>(0).is_none() {
            let id = gst::glib::uuid_string_random();
            self.send(gst::event::StreamStart::builder(&id).group_id(gst::GroupId::next()).build());
        }
        let Some((_, first)) = items.first() else {
            return self.end_round();
        };

        let (segment, is_new) = {
            let mut state = self.fan_in().state.lock();
            let is_new = state.segment.is_none();
            (state.segment.get_or_insert_with(|| output_segment(&first.segment)).clone(), is_new)
        };
        if is_new {
            self.send(gst::event::Segment::new(&segment));
        }
        self.work(items, &segment)
    }
}

/// The first input's segment, left open, since other inputs may last longer.
fn output_segment(first: &TimeSegment) -> TimeSegment {
    if first.rate() < 0.0 {
        return TimeSegment::new();
    }
    without_end(first)
}

pub(crate) fn without_end(segment: &TimeSegment) -> TimeSegment {
    let mut segment = segment.clone();
    segment.set_stop(gst::ClockTime::NONE);
    segment.set_duration(gst::ClockTime::NONE);
    segment
}

/// Posts the error for a push that failed with none of its own.
pub(crate) fn report_flow(element: &gst::Element, cause: gst::FlowError) {
    if matches!(cause, gst::FlowError::NotLinked | gst::FlowError::NotNegotiated) {
        gst::element_error!(element, gst::StreamError::Failed, ["streaming stopped: {cause}"]);
    }
}

/// The name for a request pad: the one that is `wanted`, or else the first that is free from `first` on.
pub(crate) fn pad_name(
    element: &impl IsA<gst::Element>,
    template: &gst::PadTemplate,
    wanted: Option<&str>,
    first: u32,
) -> Option<String> {
    let numbered = |number: u32| template.name_template().replace("%u", &number.to_string());
    let free = || (first..).map(numbered).find(|name| element.static_pad(name).is_none());
    wanted.filter(|name| !name.contains('%')).map(String::from).or_else(free)
}

/// The number in a pad's name, or 0.
pub(crate) fn pad_index(pad: &gst::Pad) -> usize {
    pad.name().as_str().rsplit_once('_').and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
}
