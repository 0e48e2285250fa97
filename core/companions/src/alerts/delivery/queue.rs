//! Queued alerts, their retries, and the count of those that were not delivered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pyml_host::log;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::companion::Context;

/// The bytes of alerts that may wait for one destination.
const MAX_BYTES: usize = 4 << 20;

/// A stream that is not live waits while so many alerts do.
const MOST_AHEAD: usize = 64;

/// How long an alert is retried, and the pauses in between.
const RETRY_PERIOD: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Why one attempt failed.
pub(super) enum Failure {
    /// Another attempt may do better.
    Transient(String),
    Permanent(String),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    Delay(String),
    Loss(String),
}

pub(super) struct QueueState {
    /// The destination, without anything secret.
    name: String,
    context: Context,
    waiting_bytes: AtomicUsize,
    waiting: Mutex<usize>,
    has_room: Condvar,
    /// Notified of each alert from a stream that is not live that arrives.
    pub(super) progress: Notify,
    /// How many alerts from streams that are not live were lost, and why the last was.
    unforgiven: Mutex<Option<(usize, String)>>,
    /// Those that are yet to be reported, and how often each occurred.
    problems: Mutex<BTreeMap<Problem, usize>>,
    pub(super) new_problem: Notify,
    is_closed: watch::Sender<bool>,
}

impl QueueState {
    pub(super) fn new(name: String, context: Context) -> Self {
        let (waiting_bytes, problems, new_problem, is_closed) = Default::default();
        let (waiting, has_room, progress, unforgiven) = Default::default();
        Self {
            name,
            context,
            waiting_bytes,
            waiting,
            has_room,
            progress,
            unforgiven,
            problems,
            new_problem,
            is_closed,
        }
    }

    /// Fails if an alert from a stream that is not live has been lost.
    pub(super) fn check(&self) -> Result<(), String> {
        self.unforgiven.lock().take().map_or(Ok(()), |(count, cause)| Err(self.loss(count, &cause)))
    }

    fn loss(&self, count: usize, cause: &str) -> String {
        let alerts = if count == 1 { "alert was" } else { "alerts were" };
        format!("{count} {alerts} not delivered to {}: {cause}", self.name)
    }

    fn note(&self, problem: Problem) {
        log!(self.context.bus, Debug, "{}: {problem:?}", self.name);
        *self.problems.lock().entry(problem).or_default() += 1;
        self.new_problem.notify_one();
    }

    pub(super) fn report(&self) {
        let (name, problems) = (&self.name, std::mem::take(&mut *self.problems.lock()));
        for (problem, count) in problems {
            self.context.warn(match problem {
                Problem::Delay(cause) => {
                    format!("delivery to {name} failed, and will be tried again: {cause}")
                }
                Problem::Loss(cause) => self.loss(count, &cause),
            });
        }
    }

    /// Says that the stream has ended.
    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
    }

    pub(super) async fn closed(&self) {
        // It fails only without a sender.
        let _ = self.is_closed.subscribe().wait_for(|is_closed| *is_closed).await;
    }
}

pub(super) struct QueuedAlert {
    json: String,
    raised: Instant,
    state: Arc<QueueState>,
    is_live: bool,
    is_finished: bool,
}

impl QueuedAlert {
    /// If too much is waiting already, one from a live stream is `None`, which counts as a loss.
    /// Any other waits for room.
    pub(super) fn new(json: &str, is_live: bool, state: &Arc<QueueState>) -> Option<Self> {
        let mut waiting = state.waiting.lock();
        // After a loss the run is going to fail anyway, and need not crawl towards that.
        let must_wait = || !is_live && state.unforgiven.lock().is_none();
        state.has_room.wait_while(&mut waiting, |waiting| *waiting >= MOST_AHEAD && must_wait());
        if !must_wait() && state.waiting_bytes.load(Ordering::Relaxed) >= MAX_BYTES {
            state.note(Problem::Loss(format!("the queue of {} MiB is full", MAX_BYTES >> 20)));
            return None;
        }
        *waiting += 1;
        state.waiting_bytes.fetch_add(json.len(), Ordering::Relaxed);
        let (json, state) = (json.into(), state.clone());
        Some(Self { json, raised: Instant::now(), state, is_live, is_finished: false })
    }

    fn lose(&self, cause: String) {
        if !self.is_live {
            let unforgiven = &mut *self.state.unforgiven.lock();
            *unforgiven =
                Some((unforgiven.as_ref().map_or(1, |(count, _)| count + 1), cause.clone()));
        }
        self.state.note(Problem::Loss(cause));
    }

    /// Makes attempts until one succeeds, or there is no point in more.
    pub(super) async fn deliver(
        mut self,
        mut attempt: impl AsyncFnMut(&str) -> Result<(), Failure>,
    ) {
        let mut pause = FIRST_PAUSE;
        loop {
            let is_last = *self.state.is_closed.borrow() || self.raised.elapsed() > RETRY_PERIOD;
            match attempt(&self.json).await {
                Ok(()) => {
                    log!(self.state.context.bus, Debug, "delivered to {}", self.state.name);
                    if !self.is_live {
                        self.state.progress.notify_waiters();
                    }
                    break;
                }
                Err(Failure::Transient(cause)) if !is_last => {
                    if pause == FIRST_PAUSE {
                        self.state.note(Problem::Delay(cause));
                    }
                    let _ = timeout(pause, self.state.closed()).await;
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
                Err(Failure::Transient(cause) | Failure::Permanent(cause)) => {
                    self.lose(cause);
                    break;
                }
            }
        }
        self.is_finished = true;
    }
}

impl Drop for QueuedAlert {
    fn drop(&mut self) {
        self.state.waiting_bytes.fetch_sub(self.json.len(), Ordering::Relaxed);
        if !self.is_finished {
            self.lose("time ran out after the end of the stream".into());
        }
        *self.state.waiting.lock() -= 1;
        self.state.has_room.notify_one();
    }
}
