//! The latency that an element reports, which on a live stream follows the class's real times.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::log;
use crate::workers::slot::Run;

/// A sink allows for this many nanoseconds by itself.
const NEGLIGIBLE: u64 = 10_000_000;

/// A class that is slower than this makes frames late, and does not put the whole pipeline off.
const LONGEST: u64 = 10_000_000_000;

#[derive(Default)]
pub(in crate::driver) struct Latency {
    /// In nanoseconds, with a margin.
    measured: AtomicU64,
}

impl Latency {
    pub(in crate::driver) fn get(&self, planned: Duration) -> Duration {
        planned.max(Duration::from_nanos(self.measured.load(Relaxed)))
    }

    /// Follows a call for a live stream, whose frames come at this `interval`.
    pub(in crate::driver) fn update(&self, run: &Run, interval: u64) {
        let (call, plan) = (run.pace.calls.high(), &run.contract.plan);
        let filling = if plan.batch > 1 { plan.batch_wait.as_nanos() as u64 } else { 0 };
        // A frame waits for the call ahead of it, but only until newer ones replace it.
        let waiting = call.min(interval.saturating_mul(plan.batch as u64)).max(filling);
        let needed = (call + waiting).saturating_add(run.pace.holds.high()).min(LONGEST);
        let needed = if needed < NEGLIGIBLE { 0 } else { needed };
        let reported = self.measured.load(Relaxed);
        // Every change makes the sinks stumble, so small ones are not followed.
        if needed > reported || reported - needed > (reported / 2).max(4 * NEGLIGIBLE) {
            let new = needed + needed / 4;
            self.measured.store(new, Relaxed);
            log!(run.host.bus, Debug, "the latency is now {:?}", Duration::from_nanos(new));
            run.host.bus.latency_changed();
        }
    }
}
