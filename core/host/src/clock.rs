//! The time that the driver reads. Tests give it a clock that moves only when they say.

use std::sync::LazyLock;
use std::task::Waker;
use std::time::{Duration, Instant};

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
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        EPOCH.elapsed().as_nanos() as u64
    }
}
