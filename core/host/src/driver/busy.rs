//! `when-busy`: which frames may give way to newer ones while the class is at work.
//!
//! With workers, a frame that waits for one is replaced by the next of its stream. An inline class
//! holds its stream up, so there the frames that have piled up behind it are told by their times.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use pyml_media::{Format, OwnedFrame, Timing, error};

use super::Driver;
use super::backend::{Backend, Flow, Input, Slot};
use super::rounds::{Live, Next, RoundInput, Rounds};
use crate::log;
use crate::workers::job::Job;
use crate::workers::pace::THREAD_CALL_TIME;
use crate::workers::slot::Run;

/// What is known of a frame that may be dropped.
#[derive(Clone, Copy)]
pub(super) struct Droppable {
    pub(super) stream: usize,
    pub(super) timing: Timing,
    /// Nanoseconds until the next frame of its stream.
    pub(super) interval: u64,
    /// The least of those among the streams that share the class.
    shortest_interval: u64,
}

#[inline]
fn may_drop(is_live: bool, format: &Format, run: &Run) -> bool {
    run.drops_when_busy(is_live) && format.video().is_some()
}

impl Droppable {
    #[inline]
    pub(super) fn of<B: Backend>(input: &Input<B>, run: &Run) -> Option<Self> {
        may_drop(input.is_live, input.format(), run).then(|| {
            let (Input { stream, timing, .. }, interval) = (input, input.interval());
            Self { stream: *stream, timing: *timing, interval, shortest_interval: interval }
        })
    }

    /// Whether the class is too slow to work a backlog off soon. A faster one loses no frame,
    /// however unevenly they come.
    pub(super) fn outruns_class(self, run: &Run) -> bool {
        let (plan, pace) = (&run.contract.plan, &run.pace);
        let allowed = self
            .shortest_interval
            .saturating_mul((plan.lanes() * plan.batch) as u64 * run.host.interval());
        pace.calls.high_or_mean().max(pace.thread_calls.high_or_mean()) > allowed / 2
    }

    /// Whether it takes the place of a job that waits. A round may hold a frame that must not be lost.
    pub(super) fn replaces(self, job: &Job, run: &Run) -> bool {
        let may_go = |frame: &OwnedFrame| may_drop(frame.is_live, &frame.format, run);
        self.stream == job.stream() && self.outruns_class(run) && job.frames.iter().all(may_go)
    }
}

/// How far an inline class has put each stream behind.
pub(super) struct Backlogs<B: Backend> {
    streams: HashMap<usize, Backlog>,
    /// When the last frame had been dealt with, and the sum of the waits for upstream.
    left_at: Option<u64>,
    idle: u64,
    /// What [`THREAD_CALL_TIME`] was when the last frame came.
    thread_time: Option<u64>,
    /// Behind a muxer, the latest interval of each stream whose frames may be dropped.
    intervals: BTreeMap<usize, u64>,
    /// Behind a muxer, each stream's newest frame from the batches that were passed over.
    pub(super) deferred: BTreeMap<usize, Input<B>>,
}

struct Backlog {
    /// The time, and the sum of the waits, when the stream's last frame came.
    arrived: u64,
    idle: u64,
    pts: Option<u64>,
    behind: u64,
}

impl<B: Backend> Backlogs<B> {
    pub(super) fn new() -> Self {
        let (streams, left_at, idle, thread_time, intervals, deferred) = Default::default();
        Self { streams, left_at, idle, thread_time, intervals, deferred }
    }

    /// Notes that upstream has its thread back.
    pub(super) fn leave(&mut self, run: &Run) {
        self.left_at = Some(run.clock.now());
    }

    /// Ends any wait for upstream, and returns the time.
    pub(super) fn enter(&mut self, run: &Run) -> u64 {
        let now = run.clock.now();
        self.idle += self.left_at.take().map_or(0, |left| now - left);
        now
    }

    /// Inline classes on one thread hold a stream up together, though each may be fast enough alone.
    fn measure_thread(&mut self, run: &Run) {
        let total = THREAD_CALL_TIME.get();
        if let Some(last) = self.thread_time.replace(total).filter(|last| *last < total) {
            run.pace.thread_calls.add(total - last);
        }
    }

    /// Notes that a frame has come. Returns whether a newer one must be waiting upstream.
    pub(super) fn is_stale(&mut self, frame: Droppable, run: &Run) -> bool {
        let (arrived, pts) = (self.enter(run), frame.timing.pts);
        let behind = self.streams.get(&frame.stream).and_then(|last| {
            let step = pts?.checked_sub(last.pts?)?;
            // A frame that had to be waited for is the newest, whatever its source's clock says.
            let was_awaited = self.idle - last.idle >= frame.interval;
            (last.behind + arrived - last.arrived).checked_sub(step).filter(|_| !was_awaited)
        });
        let behind = behind.unwrap_or(0);
        self.streams.insert(frame.stream, Backlog { arrived, idle: self.idle, pts, behind });
        behind >= frame.interval && frame.outruns_class(run)
    }
}

impl<B: Backend> Driver<B> {
    /// A class that one of a muxer's streams outruns is busy for all. If a slow camera's frames
    /// then waited for calls of their own, every other camera would wait for those too.
    pub(super) fn share_class(&self, frames: &mut [Droppable]) {
        let intervals = &mut self.backlogs.lock().intervals;
        intervals.extend(frames.iter().map(|frame| (frame.stream, frame.interval)));
        let shortest = intervals.values().copied().min().unwrap_or(0);
        frames.iter_mut().for_each(|frame| frame.shortest_interval = shortest);
    }

    /// [`Rounds::poll`] for the element's own inputs. A round with a file's frame cannot be dropped,
    /// so live frames that have piled up beside a file are [dropped](Next::Dropped) before it is made.
    pub fn poll_rounds<S, T>(
        &self,
        rounds: &mut Rounds<S, T>,
        live: Option<Live>,
        format: impl Fn(&T) -> &Format,
    ) -> Next<T> {
        if live.is_none() || !rounds.has_file() {
            return rounds.poll(live);
        }
        let (run, mut backlogs) = (&self.run, self.backlogs.lock());
        run.pace.is_wanted.store(true, Relaxed);
        backlogs.enter(run);
        let next = rounds.poll_newest(live, |inputs| {
            let heads = inputs.iter().filter_map(|input| Some((input, input.queue.front()?)));
            let heads = heads.map(|(input, head)| (input, head.timing, format(&head.item)));
            let intervals = heads.clone().map(|(_, timing, format)| timing.period(format));
            let shortest_interval = intervals.min().unwrap_or(0);
            let frames = heads.filter(|(input, ..)| !input.is_file);
            let frames = frames.map(|(input, timing, format)| {
                let (stream, interval) = (input.index, timing.period(format));
                let frame = Droppable { stream, timing, interval, shortest_interval };
                may_drop(true, format, run).then_some(frame)
            });
            let frames = frames.collect::<Option<Vec<_>>>().unwrap_or_default();
            frames.into_iter().filter(|frame| backlogs.is_stale(*frame, run)).count() > 0
        });
        let is_awaited =
            |it: &RoundInput<S, T>| !it.is_file && !it.has_ended && it.queue.is_empty();
        if matches!(next, Next::Wait(_)) && rounds.inputs.iter().any(is_awaited) {
            backlogs.leave(run);
        }
        next
    }

    /// For an inline class. The frames of a stale batch wait for the first fresh one, unless newer
    /// frames of their streams come, so that a slow camera is not passed over for a fast one.
    pub(super) fn defer_or_resume(
        &self,
        slots: &mut Vec<Slot<B>>,
        droppable: &[Droppable],
        is_stale: bool,
    ) {
        let mut deferred = std::mem::take(&mut self.backlogs.lock().deferred);
        let replaced = droppable.iter().filter_map(|frame| deferred.remove(&frame.stream));
        replaced.for_each(|old| self.drop_unseen(old.stream));
        if !is_stale {
            slots.splice(..0, deferred.into_values().map(Slot::Frame));
            return;
        }
        let waits = |slot: &mut Slot<B>| matches!(slot, Slot::Frame(input) if droppable.iter().any(|it| it.stream == input.stream));
        for slot in slots.extract_if(.., waits) {
            if let Slot::Frame(input) = slot {
                deferred.insert(input.stream, input);
            }
        }
        self.backlogs.lock().deferred = deferred;
    }

    /// Forgets a stream that has ended, or all, and drops their deferred frames.
    pub(super) fn drop_deferred(&self, stream: Option<usize>) {
        let has_ended = |other: &usize| stream.is_none_or(|stream| stream == *other);
        let mut backlogs = self.backlogs.lock();
        backlogs.intervals.retain(|other, _| !has_ended(other));
        let ended = Vec::from_iter(backlogs.deferred.extract_if(.., |other, _| has_ended(other)));
        drop(backlogs);
        ended.into_iter().for_each(|(stream, _)| self.drop_unseen(stream));
    }

    /// Prepares for frames that may be dropped. Returns whether these are, before any job is made of them.
    pub(super) fn gives_way(&self, frames: &[Droppable], may_forward: bool) -> Flow<B, bool> {
        self.drops.store(true, Relaxed);
        self.run.pace.is_wanted.store(true, Relaxed);
        self.leave_streaming_thread()?;
        Ok(match self.pool.get() {
            // A round that is only for the class to see must not replace one that would be pushed.
            Some(pool) => !may_forward && frames[0].outruns_class(&self.run) && pool.is_busy(),
            None => {
                let mut backlogs = self.backlogs.lock();
                backlogs.measure_thread(&self.run);
                frames.iter().filter(|frame| backlogs.is_stale(**frame, &self.run)).count() > 0
            }
        })
    }

    /// Accounts for a frame that was dropped before any job was made of it.
    pub fn drop_unseen(&self, stream: usize) {
        self.count_busy_drop(stream);
        if !self.has_workers() {
            self.delivery.lock().mark_loss(stream);
        }
    }

    pub(super) fn count_busy_drop(&self, stream: usize) {
        let Run { host, contract, .. } = &self.run;
        log!(host.bus, Frame, "dropping a frame of stream {stream}, since the class is busy");
        host.stats().count_drop(stream);
        if !self.has_dropped.swap(true, Relaxed) {
            host.bus.warn(&error!(
                Hook,
                "{} is slower than its input, so it gets the newest frame and the others are \
                 dropped; with when-busy=wait they would wait for it",
                contract.class
            ));
        }
    }
}
