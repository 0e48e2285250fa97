//! Several inputs: their pads fill the core's [rounds](pyml_host::rounds), and a task takes them.

mod live;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::MutexGuard;
use pyml_host::Driver;
use pyml_host::rounds::{LIVE_WAIT, Live, Next, Queued, Round};
use pyml_media::Timing;

pub(crate) use self::state::{FanIn, Item};
use self::state::{SinkPad, State};
use super::batch::StreamInfo;
use super::hosted::backend::Gst;
use super::pads::{Flow, TimeSegment, add_latency, report_flow, without_end};
use super::rotation_tag;
use crate::caps::stream::StreamCaps;
use crate::log::CAT;
use crate::memory::output;
use crate::meta;

/// An element whose sink pads call [`fan_in_chain`](Self::fan_in_chain) and [`fan_in_event`](Self::fan_in_event).
pub(crate) trait FanInElement: ElementImpl {
    /// Whether its inputs go on as separate streams. A live one then shares
    /// neither another's latency nor its flushes.
    const KEEPS_STREAMS_APART: bool = false;

    fn fan_in(&self) -> &FanIn;

    fn src(&self) -> &gst::Pad;

    /// What takes the rounds, if they are for a class. By default they are not.
    fn driver(&self) -> Option<Arc<Driver<Gst>>> {
        None
    }

    /// Checks an input's caps, or chooses some for buffers that come with none.
    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError>;

    /// Sends an event downstream.
    fn send(&self, event: gst::Event) -> bool;

    /// `segment` is the output's.
    fn process_round(&self, round: Round<Item>, segment: &TimeSegment) -> Flow;

    /// Every input has ended. By default, nothing is left to do.
    fn drain(&self) {}

    /// Every input has flushed.
    fn flush(&self);

    fn element(&self) -> gst::Element {
        self.obj().clone().upcast()
    }

    fn start_fan_in(&self) -> Result<(), gst::StateChangeError> {
        self.fan_in().update(|state| {
            *state = State::default();
            state.rounds.takes_overdue = Self::KEEPS_STREAMS_APART;
        });
        let mut pads = self.element().sink_pads();
        pads.retain(|pad| pad.is_linked() || pad.name() != "sink");
        gst::debug!(CAT, obj = self.element(), "making rounds of {} inputs", pads.len());
        pads.iter().for_each(|pad| self.fan_in().add(pad));
        self.fan_in().is_running.store(true, Ordering::Relaxed);
        self.start_task().map_err(|_| gst::StateChangeError)
    }

    fn stop_fan_in(&self) {
        self.fan_in().is_running.store(false, Ordering::Relaxed);
        // It fails only on the task's own thread.
        let _ = self.src().stop_task();
        self.fan_in().update(|state| *state = State::default());
    }

    fn start_task(&self) -> Result<(), gst::glib::BoolError> {
        // A task that resumes never frees its new function, so that must not hold the element.
        let this = self.ref_counted().downgrade();
        self.src().start_task(move || {
            let Some(this) = this.upgrade() else { return };
            let Err(cause) = this.run_round() else { return };
            gst::debug!(CAT, obj = this.element(), "pausing the task: {cause}");
            this.fan_in().update(|state| _ = state.error.get_or_insert(cause));
            // It fails only when the task is being stopped anyway.
            let _ = this.src().pause_task();
            if cause != gst::FlowError::Flushing {
                report_flow(&this.element(), cause);
                this.send(gst::event::Eos::new());
            }
        })
    }

    fn fan_in_chain(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow {
        self.queue(pad, (buffer.pts(), buffer.duration()), Some(buffer))
    }

    fn queue(
        &self,
        pad: &gst::Pad,
        (pts, duration): (Option<gst::ClockTime>, Option<gst::ClockTime>),
        mut buffer: Option<gst::Buffer>,
    ) -> Flow {
        let known = self.fan_in().state.lock().input(pad)?.state.caps.clone();
        let caps = known.map_or_else(|| self.admit(None), Ok)?;
        if let Some(buffer) = &mut buffer {
            meta::receive(pad, buffer, caps.format.geometry());
        }
        let (element, latency) = (self.element(), self.fan_in().latency_of(pad));
        let now = || latency.and_then(|_| live::running_time(&element));
        let arrival = now();
        let mut state = self.fan_in().wait_for_room(pad, now)?;
        let end = pts.map(|pts| pts.saturating_add(duration.unwrap_or_default()));
        let segment = state.shifted_segment(pad, pts.zip(end), arrival)?;
        let input = state.input(pad)?;
        // What lies wholly outside the segment would not be shown.
        if let Some((start, _)) = TimeSegment::clip(&segment, pts, end) {
            let pts = segment.to_running_time(start).map(u64::from);
            let timing = Timing { pts, duration: duration.map(u64::from) };
            input.state.caps = Some(caps.clone());
            let sticky_events = input.state.sticky_events.clone();
            let info = StreamInfo { index: input.index, caps, segment, sticky_events };
            let since = arrival.filter(|_| Self::KEEPS_STREAMS_APART).or(pts).unwrap_or(0);
            let is_gap = buffer.is_none();
            input.is_file = latency.is_none();
            input.queue.push_back(Queued { item: (info, buffer), timing, is_gap, since });
            self.fan_in().changed.notify_all();
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn fan_in_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        let update = |change: &dyn Fn(&mut SinkPad)| {
            self.fan_in().update(|state| state.input(pad).map(change).is_ok())
        };
        match event.view() {
            gst::EventView::StreamStart(_) => {
                // It may be the first live input.
                self.fan_in().forget_latency();
                update(&|input| {
                    (input.has_ended, input.state.sticky_events) = (false, [event.clone()].into())
                })
            }
            gst::EventView::Caps(caps) => self
                .admit(Some(caps.caps()))
                .is_ok_and(|caps| update(&|input| input.state.caps = Some(caps.clone()))),
            gst::EventView::Segment(segment) => update(&|input| {
                input.begin_segment();
                input.state.segment = segment.segment().clone().downcast().unwrap_or_default();
            }),
            gst::EventView::Gap(gap) => {
                self.queue(pad, (Some(gap.get().0), gap.get().1), None).is_ok()
            }
            gst::EventView::Eos(_) => update(&|input| input.has_ended = true),
            gst::EventView::SegmentDone(_) => self.fan_in().update(|state| {
                state.segment_done = Some(event.clone());
                state.input(pad).map(SinkPad::finish_segment).is_ok()
            }),
            gst::EventView::StreamGroupDone(_) => true,
            gst::EventView::FlushStart(_) => {
                update(&|input| {
                    input.state.is_flushing = true;
                    input.flush();
                });
                self.flushes_alone(pad) || self.begin_flush(event)
            }
            gst::EventView::FlushStop(_) => {
                update(&|input| {
                    (input.state.is_flushing, input.state.expects_flush) = (false, false)
                });
                self.end_flush(event)
            }
            // Each input brings it, and it must not wait behind their frames.
            gst::EventView::InstantRateChange(_) => {
                let last = self.fan_in().update(|it| it.last_rate_change.replace(event.seqnum()));
                last == Some(event.seqnum()) || self.send(event)
            }
            // The inputs' tags and the like describe no single output.
            _ if event.is_sticky() => {
                let event = rotation_tag::received(pad, event);
                update(&|input| input.state.store(&event))
            }
            _ if event.is_serialized() => {
                let queued = self
                    .fan_in()
                    .wait_for_room(pad, || None)
                    .map(|mut state| state.events.push(event));
                self.fan_in().changed.notify_all();
                queued.is_ok()
            }
            _ => self.send(event),
        }
    }

    /// Takes an input away, and with it a flush that only it had yet to end.
    fn remove_input(&self, pad: &gst::Pad) {
        gst::debug!(CAT, obj = pad, "the input leaves");
        self.fan_in().remove(pad);
        self.end_flush(gst::event::FlushStop::new(false));
    }

    /// Whether a flush of `pad` is a camera's own affair, and no seek's.
    fn flushes_alone(&self, pad: &gst::Pad) -> bool {
        let is_alone = Self::KEEPS_STREAMS_APART
            && !self.fan_in().update(|state| state.pads().any(|it| it.expects_flush))
            && self.fan_in().latency_of(pad).is_some();
        gst::debug!(
            CAT,
            obj = pad,
            "flushing {}",
            if is_alone { "this input" } else { "the output" }
        );
        is_alone
    }

    /// Sends a seek to every input. Each flushes in its own time, and no round
    /// may mix frames from before and after.
    fn seek_inputs(&self, seek: &gst::event::Seek) -> bool {
        let flushes = seek.get().1.contains(gst::SeekFlags::FLUSH);
        let pads: Vec<_> = self.fan_in().update(|state| {
            // A seek arrives once through each sink of the pipeline.
            if state.last_seek.replace(seek.seqnum()) == Some(seek.seqnum()) {
                return Vec::new();
            }
            state.pads().for_each(|it| it.expects_flush = flushes);
            state.pads().map(|it| it.pad.clone()).collect()
        });
        let refusing: Vec<_> =
            pads.iter().filter(|pad| !pad.push_event(seek.event().to_owned())).collect();
        self.fan_in().update(|state| {
            state.pads().for_each(|it| it.expects_flush &= !refusing.contains(&&it.pad))
        });
        self.end_flush(gst::event::FlushStop::builder(true).seqnum(seek.seqnum()).build());
        refusing.is_empty()
    }

    /// Flushes the output and stops the task, for the first input that flushes.
    fn begin_flush(&self, event: gst::Event) -> bool {
        let was_flushing = self.fan_in().update(|state| {
            state.error = Some(gst::FlowError::Flushing);
            std::mem::replace(&mut state.is_flushing, true)
        });
        was_flushing || (self.send(event) & self.src().pause_task().is_ok())
    }

    /// Starts afresh, once no input is left to flush.
    fn end_flush(&self, event: gst::Event) -> bool {
        let is_over = self.fan_in().update(|state| {
            let is_over =
                state.is_flushing && !state.pads().any(|it| it.is_flushing || it.expects_flush);
            if is_over {
                (state.error, state.is_flushing) = (None, false);
                (state.segment, state.segment_done, state.events) = Default::default();
                state.rounds.restart();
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
        let answered = gst::Pad::query_default(self.src(), Some(&self.element()), query);
        if answered && query.result().0 {
            add_latency(query, LIVE_WAIT);
        }
        answered
    }

    /// The greatest latency among the live inputs, if there are any.
    fn upstream_latency(&self) -> Option<gst::ClockTime> {
        let latency = self.element().sink_pads().iter().filter_map(live::ask_latency).max();
        gst::debug!(CAT, obj = self.element(), "the latency of live inputs is {latency:?}");
        latency
    }

    /// Waits for the next round. There is none at the end of the streams, or of their segments.
    fn next_round(&self) -> Result<Option<Round<Item>>, gst::FlowError> {
        let (element, fan_in, driver) = (self.element(), self.fan_in(), self.driver());
        let mut state = fan_in.state.lock();
        loop {
            state.flow()?;
            if !state.events.is_empty() {
                let events = std::mem::take(&mut state.events);
                MutexGuard::unlocked(&mut state, || {
                    events.into_iter().for_each(|one| _ = self.send(one))
                });
                continue;
            }
            if state.latency.is_none() && state.rounds.inputs.iter().any(|it| !it.queue.is_empty())
            {
                state.latency = Some(MutexGuard::unlocked(&mut state, || self.upstream_latency()));
                continue;
            }
            let live = state.latency.flatten().map(|latency| Live {
                now: live::running_time(&element),
                latency: if Self::KEEPS_STREAMS_APART { 0 } else { latency.into() },
            });
            let inputs = &state.rounds.inputs;
            let has_ended = state.segment_done.is_some() || inputs.iter().all(|it| it.has_ended);
            let next = match &driver {
                Some(it) => it.poll_rounds(&mut state.rounds, live, |(info, _)| &info.caps.format),
                None => state.rounds.poll(live),
            };
            match next {
                Next::Dropped(inputs) => {
                    fan_in.changed.notify_all();
                    let driver = driver.as_ref().expect("it has dropped them");
                    MutexGuard::unlocked(&mut state, || {
                        inputs.into_iter().for_each(|input| driver.drop_unseen(input))
                    });
                }
                Next::Round(round) => {
                    fan_in.changed.notify_all();
                    return Ok(Some(round));
                }
                Next::Finished if has_ended => return Ok(None),
                Next::Wait(Some(left)) => _ = fan_in.changed.wait_for(&mut state, left),
                Next::Finished | Next::Wait(None) => fan_in.changed.wait(&mut state),
            }
        }
    }

    fn run_round(&self) -> Flow {
        let round = self.next_round()?;
        if self.src().sticky_event::<gst::event::StreamStart>(0).is_none() {
            let id = gst::glib::uuid_string_random();
            self.send(gst::event::StreamStart::builder(&id).group_id(gst::GroupId::next()).build());
        }
        let mut state = self.fan_in().state.lock();
        let Some(round) = round else {
            let segment_done = state.segment_done.take();
            state.segment.take_if(|_| segment_done.is_some());
            let is_over = state.rounds.inputs.iter().all(SinkPad::is_finished);
            drop(state);
            if is_over {
                self.drain();
                return Err(gst::FlowError::Eos);
            }
            segment_done.map(|event| self.send(event));
            return Ok(gst::FlowSuccess::Ok);
        };
        let (is_new, (first, _)) = (state.segment.is_none(), &round.items[0].item);
        let segment = state.segment.get_or_insert_with(|| output_segment(&first.segment)).clone();
        drop(state);
        if is_new {
            self.send(gst::event::Segment::new(&segment));
        }
        gst::log!(CAT, obj = self.element(), "a round of {} inputs", round.items.len());
        self.process_round(round, &segment)
    }
}

/// The first input's segment, left open, since other inputs may last longer.
fn output_segment(first: &TimeSegment) -> TimeSegment {
    if first.rate() < 0.0 { TimeSegment::new() } else { without_end(first) }
}

/// Running times as the times of `segment`.
pub(crate) fn within(segment: &TimeSegment, timing: Timing) -> Timing {
    let pts = segment.position_from_running_time(output::clock_time(timing.pts));
    Timing { pts: pts.map(u64::from), ..timing }
}
