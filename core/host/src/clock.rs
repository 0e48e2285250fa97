//! The time that the driver reads. Tests give it a clock that moves only when they say.

use std::task::Waker;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub trait Clock: Send + Sync {
    /// Nanoseconds since any fixed moment. It never runs backwards.
    fn now(&self) -> u64;

    /// How long to sleep for `deadline`, which is zero once it has come. Until then, a clock
    /// that does not follow real time returns `None`, and wakes `waker` when it has moved.
    fn time_until(&self, deadline: u64, _waker: Waker) -> Option<Duration> {
        Some(Duration::from_nanos(deadline.saturating_sub(self.now())))
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> u64 {
        let now = clock_gettime(ClockId::Monotonic);
        now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
    }
}
