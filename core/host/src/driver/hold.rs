//! Keeps frames for a companion that revises their analytics by the frames that follow them.
//!
//! They leave in the order that they came, with the events between them. A muxer's batches stay
//! whole, so that no stream gets ahead of another.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyml_media::StreamClock;

use super::Driver;
use super::backend::{Backend, Flow, Input, Outlet};
use super::delivery::{check, fail};
use super::dispatch::{Item, Pending};
use crate::log;
use crate::workers::call::Call;

/// More frames and events than this are not kept, whatever their times say.
const MOST_HELD: usize = 4096;
/// Timestamps are rounded, by as much as Matroska's, in nanoseconds.
const ROUNDING: u64 = 1_000_000;

pub(super) struct Held<B: Backend> {
    /// Each with the time at which it came.
    items: VecDeque<(u64, Item<B>)>,
    /// Each stream's clock, and the time of its latest frame.
    streams: BTreeMap<usize, (StreamClock, u64)>,
    /// As far as any stream has come, so that one which stalls holds no other up.
    now: u64,
    /// Of the latest frame, if that is live.
    live_pts: Option<u64>,
}

/// What the frames of one call mean for those that are held.
#[derive(Default)]
pub(super) struct Arrival {
    /// The least time until another frame.
    period: Option<u64>,
    /// A stream's first frame is not kept, since a sink cannot start without it. Nor is one whose
    /// memory its source needs back.
    is_urgent: bool,
}

impl<B: Backend> Default for Held<B> {
    fn default() -> Self {
        Self { items: VecDeque::new(), streams: BTreeMap::new(), now: 0, live_pts: None }
    }
}

impl<B: Backend> Driver<B> {
    /// Comes before the companion's call.
    pub(super) fn note_arrival(&self, input: &Input<B>, arrival: &mut Arrival) -> Flow<B> {
        let Held { streams, now, live_pts, .. } = &mut *self.held.lock();
        let (clock, time) = streams.entry(input.stream).or_default();
        let tick = clock.tick(input.timing, input.segment, input.format());
        *time = if tick.restarts { *now } else { time.saturating_add(tick.step) };
        (*now, *live_pts) = (*time.max(now), input.timing.pts.filter(|_| input.is_live));
        arrival.period = Some(tick.period.min(arrival.period.unwrap_or(u64::MAX)));
        if tick.restarts || self.hold_time.load(Relaxed) == 0 {
            arrival.is_urgent = true;
        } else if !B::make_holdable(&input.buffer).map_err(|it| fail::<B>(&self.run.host, &it))? {
            log!(self.run.host.bus, Frame, "not holding a frame, since its source needs it back");
            arrival.is_urgent = true;
        }
        Ok(())
    }

    /// Makes the call, keeps its `item`, and delivers those that could not wait for another frame.
    pub(super) fn hold(
        &self,
        call: Option<Call>,
        item: Item<B>,
        arrival: Arrival,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        check::<B>(&self.run.host)?;
        if arrival.is_urgent {
            self.release_all(outlet)?;
        }
        if let Some(call) = call {
            call.run(&mut self.delivery.lock().slot);
            self.ask_hold_time();
        }
        let has_failed =
            item.iter().any(|part| matches!(part, Pending::Frame(.., job) if job.has_failed()));
        let mut held = self.held.lock();
        let (now, has_frames) = (held.now, arrival.period.is_some());
        let is_ahead_of_none = held.items.is_empty() && !has_frames;
        held.items.push_back((now, item));
        drop(held);
        if arrival.is_urgent || has_failed || is_ahead_of_none {
            return self.release_all(outlet);
        }
        let next = now.saturating_add(arrival.period.unwrap_or(0));
        let longest = self.hold_time.load(Relaxed) + ROUNDING;
        self.release_while(outlet, |came, count| next - came > longest || count > MOST_HELD)
    }

    /// Keeps something that is no frame behind those that are held.
    pub(super) fn hold_in_order(&self, part: Pending<B>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        if let Pending::EndOfStream(stream) = part {
            self.held.lock().streams.remove(&stream);
        }
        self.hold(None, vec![part], Arrival::default(), outlet)
    }

    /// No frame is to come before `pts`, so a live stream's need not wait for one.
    pub(super) fn release_for_gap(&self, pts: u64, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let (now, live_pts) = {
            let held = self.held.lock();
            (held.now, held.live_pts)
        };
        let next = now.saturating_add(live_pts.map_or(0, |last| pts.saturating_sub(last)));
        let longest = self.hold_time.load(Relaxed) + ROUNDING;
        self.release_while(outlet, |came, _| next - came > longest)
    }

    pub(super) fn release_all(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.release_while(outlet, |_, _| true)
    }

    /// `is_due` is given the time at which the first item came, and the number of items.
    fn release_while(
        &self,
        outlet: &mut impl Outlet<B>,
        is_due: impl Fn(u64, usize) -> bool,
    ) -> Flow<B> {
        loop {
            let mut held = self.held.lock();
            let count = held.items.len();
            if !held.items.front().is_some_and(|(came, _)| is_due(*came, count)) {
                return Ok(());
            }
            let (_, item) = held.items.pop_front().expect("just seen");
            drop(held);
            self.deliver(item, outlet)?;
        }
    }

    /// Follows the companion's start and each of its calls, which may change its answer.
    pub(super) fn ask_hold_time(&self) {
        let Some(time) = self.delivery.lock().slot.hold_time() else { return };
        let was_holding = self.holds.swap(true, Relaxed);
        if self.hold_time.swap(time, Relaxed) != time {
            log!(self.run.host.bus, Debug, "frames are held for {time} ns");
            self.run.host.bus.hold_time_changed(Duration::from_nanos(time));
            if was_holding && self.run.pace.is_wanted.load(Relaxed) {
                self.run.host.bus.latency_changed();
            }
        }
    }
}
