//! A clock that moves only when a test says so.

use std::task::Waker;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pyml_host::Clock;

#[derive(Default)]
pub(crate) struct FakeClock {
    /// The time, and whoever waits for it to move.
    state: Mutex<(u64, Vec<Waker>)>,
    waited_for: Condvar,
}

impl FakeClock {
    pub(crate) fn advance(&self, nanoseconds: u64) {
        let mut state = self.state.lock();
        state.0 += nanoseconds;
        let wakers = std::mem::take(&mut state.1);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Returns once a thread has found that its deadline is yet to come.
    pub(crate) fn await_sleeper(&self) {
        self.waited_for.wait_while(&mut self.state.lock(), |(_, wakers)| wakers.is_empty());
    }
}

impl Clock for FakeClock {
    fn now(&self) -> u64 {
        self.state.lock().0
    }

    fn time_until(&self, deadline: u64, waker: Waker) -> Option<Duration> {
        let mut state = self.state.lock();
        if state.0 >= deadline {
            return Some(Duration::ZERO);
        }
        state.1.push(waker);
        self.waited_for.notify_all();
        None
    }
}
