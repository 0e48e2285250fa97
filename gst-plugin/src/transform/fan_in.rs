//! Several inputs: a task makes rounds of their frames, and runs the class on each.

use std::sync::atomic::Ordering;
use std::time::Duration;

use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::MutexGuard;
use pyml_host::{Timing, alignment};

use super::imp::Transform;
use super::lanes::{Item, Lane, State};
use super::{Flow, TimeSegment};
use crate::buffers;
use crate::lent::{self, Lent};

/// How long a round waits for a live input that is behind the others.
const PATIENCE: gst::ClockTime = gst::ClockTime::from_mseconds(50);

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
                this.report_flow(cause);
                this.send(gst::event::Eos::new());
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
        mut buffer: Option<gst::Buffer>,
    ) -> Flow {
        let known = self.fan_in.state.lock().lane(pad)?.input.stream.clone();
        let stream = known.map_or_else(|| self.admit(None), Ok)?;
        if let Some(buffer) = &mut buffer {
            crate::meta::receive(pad, buffer, stream.format.geometry());
        }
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
            gst::EventView::SegmentDone(_) => {
                self.fan_in.state.lock().segment_done = Some(event.clone());
                on_lane(&|lane| lane.ended = true)
            }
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
            _ => self.send(event),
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
        was_flushing || (self.send(event) & self.downstream.src.pause_task().is_ok())
    }

    /// Starts afresh, once no input is left to flush.
    fn end_flush(&self, event: gst::Event) -> bool {
        let is_over = self.fan_in.update(|state| {
            let is_over = state.output_flushing
                && !state.lanes.iter().any(|lane| lane.flushing || lane.awaited);
            if is_over {
                (state.flow, state.output_flushing) = (Ok(gst::FlowSuccess::Ok), false);
                (state.segment, state.segment_done, state.succession) = Default::default();
            }
            is_over
        });
        if !is_over {
            return true;
        }
        self.flush();
        self.send(event) & self.start_task().is_ok()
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
        self.obj().sink_pads().iter().filter_map(ask).max()
    }

    /// Every input has ended, or has come to the end of its segment.
    fn end_round(&self) -> Flow {
        let segment_done = self.fan_in.update(|state| {
            let event = state.segment_done.take()?;
            state.lanes.iter_mut().for_each(|lane| lane.ended = false);
            state.segment = None;
            Some(event)
        });
        let Some(event) = segment_done else {
            self.drain();
            return Err(gst::FlowError::Eos);
        };
        self.send(event);
        Ok(gst::FlowSuccess::Ok)
    }

    fn round(&self) -> Flow {
        let src = &self.downstream.src;
        let mut items = self.next_items()?;
        if src.sticky_event::<gst::event::StreamStart>(0).is_none() {
            let id = gst::glib::uuid_string_random();
            self.send(gst::event::StreamStart::builder(&id).group_id(gst::GroupId::next()).build());
        }
        let Some((_, first)) = items.first() else {
            return self.end_round();
        };

        let (segment, is_new) = {
            let mut state = self.fan_in.state.lock();
            let is_new = state.segment.is_none();
            (state.segment.get_or_insert_with(|| output_segment(&first.segment)).clone(), is_new)
        };
        if is_new {
            self.send(gst::event::Segment::new(&segment));
        }
        let pts =
            |item: &Item| segment.position_from_running_time(buffers::clock_time(item.timing.pts));
        if items.iter().all(|(_, item)| item.buffer.is_none()) {
            self.configure(&first.stream)?;
            buffers::gap_event(Timing { pts: pts(first).map(u64::from), ..first.timing })
                .map(|gap| self.send(gap));
            return Ok(gst::FlowSuccess::Ok);
        }

        let goes_on =
            items.iter().find(|(_, item)| item.buffer.is_some()).is_some_and(|(index, item)| {
                self.fan_in.state.lock().succession.admits(*index, item.timing)
            });
        let mut frames = Vec::new();
        for (index, item) in &mut items {
            let Some(mut buffer) = item.buffer.take() else { continue };
            if buffer.pts() != pts(item) {
                buffer.make_mut().set_pts(pts(item));
                buffer.make_mut().set_dts(None);
            }
            frames.push((*index, Lent::new(buffer, &item.stream, frames.is_empty())));
        }
        if self.hosting().turns.is_running() {
            return self.submit(frames, goes_on);
        }
        let (_, lead) = &frames[0];
        self.deliver(lead, self.output_for(&lead.stream, goes_on)?, goes_on, |host, outlet| {
            let mut lents: Vec<_> = frames.iter().map(|(index, lent)| (*index, lent)).collect();
            let mut frames: Vec<_> =
                lents.iter_mut().map(|(index, lent)| lent::frame(lent, *index)).collect();
            Ok((host.process(&mut frames, outlet)?, frames[0].analytics.take()))
        })
    }
}

/// The first input's segment, left open, since other inputs may last longer.
fn output_segment(first: &TimeSegment) -> TimeSegment {
    if first.rate() < 0.0 {
        return TimeSegment::new();
    }
    super::without_end(first)
}
