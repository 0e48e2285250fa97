//! The time that the driver reads. Tests give it a clock that moves only when they say.

use std::task::Waker;
use std::time::Duration;

pub trait Clock: Send + Sync {
    /// Nanoseconds since any fixed moment. It never runs backwards.
    fn now(&self) -> u64;

    /// How long to sleep for `deadline`, which is zero once it has come. Until then, a clock
    /// that does not follow real time returns `None`, and wakes `waker` when it has moved.
    fn time_until(&self, deadline: u64, _waker: Waker) -> Option<Duration> {
        Some(Duration::from_nanos(deadline.saturating_sub(self.now())))
    }
}

/// `CLOCK_MONOTONIC`.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> u64 {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only writes `now`, and this clock always exists.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
    }
}
