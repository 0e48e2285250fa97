//! `interval` and `when-busy=skip`: which frames the class sees. The others go on without it, and
//! [`carry`] its latest results.

pub(super) mod carry;
mod results;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use pyml_media::{Analytics, Geometry, StreamClock};

use super::backend::{Backend, Input};
use crate::log;
use crate::workers::job::JobHandle;
use crate::workers::slot::Run;

/// Results are too old to carry after a live stream has been away for longer than this, in
/// nanoseconds, or `only-on` has passed over its frames.
const LONGEST_ABSENCE: u64 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// It leaves with its own results.
    Seen,
    /// The class gets a second handle on it, and it does not wait for the results.
    Background,
    Skipped,
    /// `only-on` keeps it from the class.
    PassedOver,
}

/// What is known of a frame of an element that may skip some.
pub(super) struct Skipping {
    pub(super) turn: Turn,
    /// Whether earlier results mean nothing to it.
    restarts: bool,
    /// Whether `only-on` has passed over so many frames that those results are too old to carry.
    is_stale: bool,
    /// On its stream's own clock.
    time: u64,
    /// Its analytics and its image, as the class is or would be given them.
    given: Option<Arc<Analytics>>,
    geometry: Option<Geometry>,
    /// For a turn in the background.
    pub(super) job: Cell<Option<JobHandle>>,
}

#[derive(Default)]
pub(super) struct Schedules(BTreeMap<usize, Schedule>);

#[derive(Default)]
struct Schedule {
    clock: StreamClock,
    geometry: Option<Geometry>,
    /// How many frames are to be skipped before the next that is seen.
    to_skip: u64,
    /// For how long `only-on` has been passing over frames.
    passed_over_for: u64,
    /// Whether a call in the background is known to have succeeded.
    has_result: bool,
}

impl Schedules {
    pub(super) fn forget(&mut self, stream: usize) {
        self.0.remove(&stream);
    }

    pub(super) fn has_result(&self, stream: usize) -> bool {
        self.0.get(&stream).is_some_and(|schedule| schedule.has_result)
    }

    pub(super) fn note_result(&mut self, stream: usize) {
        self.0.entry(stream).or_default().has_result = true;
    }

    /// Frames that are `passed_over` do not count.
    #[cold]
    pub(super) fn admit<B: Backend>(
        &mut self,
        run: &Run,
        input: &Input<B>,
        passed_over: bool,
    ) -> Box<Skipping> {
        let format = input.format();
        let (schedule, geometry) = (self.0.entry(input.stream).or_default(), format.geometry());
        let tick = schedule.clock.tick(input.timing, input.segment, format);
        let last = std::mem::replace(&mut schedule.geometry, geometry);
        let restarts = tick.restarts
            || (input.is_live && tick.follows_hole && tick.step > LONGEST_ABSENCE)
            || last.zip(geometry).is_some_and(|(last, now)| !last.has_shape_of(now));
        if restarts {
            log!(run.host.bus, Debug, "stream {} has no results to carry yet", input.stream);
            (schedule.to_skip, schedule.has_result) = (0, false);
        }
        schedule.passed_over_for =
            if passed_over { schedule.passed_over_for + tick.step } else { 0 };
        let is_stale = schedule.passed_over_for > LONGEST_ABSENCE;
        // With no boxes, the objects that the results were found in are gone.
        if is_stale || (passed_over && run.host.is_only_on_boxes()) {
            schedule.to_skip = 0;
        }
        let turn = match schedule.to_skip {
            _ if passed_over => Turn::PassedOver,
            1.. => Turn::Skipped,
            0 if run.contract.plan.skips_when_busy() && geometry.is_some() => Turn::Background,
            0 => Turn::Seen,
        };
        if !passed_over {
            let interval = run.host.interval();
            schedule.to_skip =
                schedule.to_skip.checked_sub(1).unwrap_or(u64::MAX).min(interval - 1);
        }
        let (given, job) = (input.analytics.clone(), Cell::new(None));
        Box::new(Skipping { turn, restarts, is_stale, time: tick.now, given, geometry, job })
    }
}
