//! How long an element's recent calls have taken, and how long its class has held frames.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

/// How many samples count.
const WINDOW: usize = 32;

thread_local! {
    /// The nanoseconds that this thread has spent in calls for which live frames may be dropped.
    pub(crate) static THREAD_CALL_TIME: Cell<u64> = const { Cell::new(0) };
}

/// The latest lengths of time of one kind, in nanoseconds.
#[derive(Default)]
pub(crate) struct Recent {
    samples: Mutex<VecDeque<u64>>,
    high: AtomicU64,
    mean: AtomicU64,
}

impl Recent {
    pub(crate) fn add(&self, sample: u64) {
        let mut samples = self.samples.lock();
        if samples.len() == WINDOW {
            samples.pop_front();
        }
        samples.push_back(sample);
        let mut sorted = Vec::from_iter(samples.iter().copied());
        self.mean.store(sorted.iter().sum::<u64>() / sorted.len() as u64, Relaxed);
        let place = sorted.len() - 1 - sorted.len() / 12;
        self.high.store(*sorted.select_nth_unstable(place).1, Relaxed);
    }

    /// What more than nine in ten of them have kept within. 0 until there is one.
    pub(crate) fn high(&self) -> u64 {
        self.high.load(Relaxed)
    }

    /// The same, or their mean if a few long ones make that greater.
    pub(crate) fn high_or_mean(&self) -> u64 {
        self.high().max(self.mean.load(Relaxed))
    }
}

#[derive(Default)]
pub(crate) struct Pace {
    /// Set once a stream is live or may lose frames. Other streams are spared the cost.
    pub(crate) is_wanted: AtomicBool,
    /// An instance's first call is left out, since it often loads a model.
    pub(crate) calls: Recent,
    /// For an inline class, the time from frame to frame in all such classes on its thread.
    pub(crate) thread_calls: Recent,
    /// How much older than its call's input an output is.
    pub(crate) holds: Recent,
}
