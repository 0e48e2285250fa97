//! `when-busy`: which frames may give way to newer ones while the class is at work.
//!
//! With workers, a frame that waits for one is replaced by the next of its stream. An inline class
//! holds its stream up, so there the frames that have piled up behind it are told by their times.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use pyml_media::{Timing, error};

use super::Driver;
use super::backend::{Backend, Flow, Input, Slot};
use crate::workers::slot::Run;
use crate::{Setting, log};

/// What is known of a frame that may be dropped.
#[derive(Clone, Copy)]
pub(super) struct Droppable {
    pub(super) stream: usize,
    pub(super) timing: Timing,
    /// Nanoseconds until the next frame of its stream.
    pub(super) interval: u64,
}

impl Droppable {
    #[inline]
    pub(super) fn of<B: Backend>(input: &Input<B>, run: &Run) -> Option<Self> {
        let drops =
            run.contract.plan.drops_when_busy(input.is_live, || run.host.flag(Setting::Qos));
        let Input { stream, timing, .. } = *input;
        (drops && input.format().video().is_some()).then(|| Self {
            stream,
            timing,
            interval: input.interval(),
        })
    }

    /// Whether the class is too slow to work a backlog off soon. A faster one loses no frame,
    /// however unevenly they come.
    pub(super) fn outruns_class(self, run: &Run) -> bool {
        let plan = &run.contract.plan;
        let allowed = self.interval.saturating_mul((plan.workers * plan.batch) as u64);
        run.pace.calls.high().max(run.pace.calls.mean()) > allowed / 2
    }
}

/// How far an inline class has put each stream behind.
pub(super) struct Backlogs<B: Backend> {
    streams: HashMap<usize, Backlog>,
    /// When the last frame had been dealt with, and the sum of the waits for upstream.
    left_at: Option<u64>,
    idle: u64,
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
        Self { streams: HashMap::new(), left_at: None, idle: 0, deferred: BTreeMap::new() }
    }

    /// Notes that upstream has its thread back.
    pub(super) fn leave(&mut self, run: &Run) {
        self.left_at = Some(run.clock.now());
    }

    /// Notes that a frame has come. Returns whether a newer one must be waiting upstream.
    pub(super) fn is_stale(&mut self, frame: Droppable, run: &Run) -> bool {
        let (arrived, pts) = (run.clock.now(), frame.timing.pts);
        self.idle += self.left_at.take().map_or(0, |left| arrived - left);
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

    /// Drops the deferred frames of a stream that has ended, or of all.
    pub(super) fn drop_deferred(&self, stream: Option<usize>) {
        let has_ended = |other: &usize, _: &mut _| stream.is_none_or(|stream| stream == *other);
        let ended = Vec::from_iter(self.backlogs.lock().deferred.extract_if(.., has_ended));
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
                frames.iter().filter(|frame| backlogs.is_stale(**frame, &self.run)).count() > 0
            }
        })
    }

    pub(super) fn drop_unseen(&self, stream: usize) {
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
                 dropped; when-busy=wait keeps every frame",
                contract.class
            ));
        }
    }
}
