//! Carries the results for one frame from a worker to the driver.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_media::{Analytics, OwnedFrame, Result, error};

use super::slot::Outcome;
use crate::Target;
use crate::objects::Visit;
use crate::runtime::{Disposition, Emission};

/// How many outputs of one call may wait to be delivered.
const MOST_WAITING: usize = 4;

/// A source's last step, a drain and a flush have no disposition.
pub(crate) type JobResult = Result<Outcome<Option<Disposition>>>;

#[derive(Default)]
struct State {
    emissions: VecDeque<Emission>,
    end: Option<(JobResult, Option<Arc<Analytics>>)>,
    /// Whether the handle has been dropped, or wants no more emissions.
    is_cancelled: bool,
    /// Whether emissions wait, however many, until the job has ended.
    is_unbounded: bool,
    waker: Option<Waker>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn notify(&self, mut state: MutexGuard<State>) {
        let waker = state.waker.take();
        drop(state);
        self.changed.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }
}

/// The worker's end.
pub(crate) struct Job {
    /// One frame, one from each input, or none for a command.
    pub(crate) frames: Vec<OwnedFrame>,
    pub(crate) results: Results,
    /// Present for `process_objects`, which gets one frame at a time.
    pub(crate) visit: Option<Arc<Visit>>,
}

/// Where a job's results go.
pub(crate) struct Results {
    pub(crate) target: Target,
    shared: Arc<Shared>,
    is_finished: bool,
}

/// The driver's end. Dropping it cancels the job.
pub(crate) struct JobHandle(Arc<Shared>);

impl Job {
    pub(crate) fn new(frames: Vec<OwnedFrame>, target: Target) -> (Self, JobHandle) {
        let shared = Arc::<Shared>::default();
        let results = Results { target, shared: shared.clone(), is_finished: false };
        (Self { frames, results, visit: None }, JobHandle(shared))
    }

    /// That of its first frame.
    pub(crate) fn stream(&self) -> usize {
        self.frames.first().map_or(0, |frame| frame.stream)
    }
}

impl JobHandle {
    /// Whether a newer frame has taken its place.
    pub(crate) fn is_replaced(&self) -> bool {
        matches!(self.0.state.lock().end, Some((Ok(Outcome::Replaced), _)))
    }

    /// For a job that nobody is going to wait for before it has ended.
    pub(crate) fn take_any_number(&self) {
        self.0.state.lock().is_unbounded = true;
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.state.lock().end.is_some()
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.0.state.lock().end, Some((Err(_) | Ok(Outcome::Failed(_)), _)))
    }

    /// Waits for its end, for so long or for ever, and leaves its results where they are.
    pub(crate) fn succeeds_within(&self, time: Option<Duration>) -> bool {
        let (mut state, is_running) = (self.0.state.lock(), |it: &mut State| it.end.is_none());
        match time {
            Some(time) => _ = self.0.changed.wait_while_for(&mut state, is_running, time),
            None => self.0.changed.wait_while(&mut state, is_running),
        }
        matches!(state.end, Some((Ok(Outcome::Done(_)), _)))
    }

    /// Whether waiting for it would give something at once. If not, `waker` is woken when it would.
    pub(crate) fn is_ready(&self, waker: &Waker) -> bool {
        let mut state = self.0.state.lock();
        state.waker = Some(waker.clone());
        state.end.is_some() || !state.emissions.is_empty()
    }

    /// Waits for the job, and passes on each emission as it comes. Also returns the frame's analytics.
    pub(crate) fn wait(
        self,
        mut emit: impl FnMut(Emission) -> ControlFlow<()>,
    ) -> (JobResult, Option<Arc<Analytics>>) {
        let mut was_refused = false;
        loop {
            let mut state = self.0.state.lock();
            let is_idle = |state: &mut State| state.emissions.is_empty() && state.end.is_none();
            self.0.changed.wait_while(&mut state, is_idle);
            let Some(emission) = state.emissions.pop_front() else {
                return state.end.take().expect("waited for");
            };
            self.0.notify(state);
            if !was_refused && emit(emission).is_break() {
                was_refused = true;
                self.cancel();
            }
        }
    }

    fn cancel(&self) {
        let mut state = self.0.state.lock();
        state.is_cancelled = true;
        self.0.notify(state);
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Results {
    pub(super) fn is_cancelled(&self) -> bool {
        self.shared.state.lock().is_cancelled
    }

    /// Only a job that is alone in its call `may_wait` for room: the driver
    /// is not finished with an earlier frame of a batch until the call is over.
    pub(super) fn emit(&self, emission: Emission, may_wait: bool) -> ControlFlow<()> {
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while(&mut state, |state| {
            may_wait
                && state.emissions.len() >= MOST_WAITING
                && !state.is_cancelled
                && !state.is_unbounded
        });
        if state.is_cancelled {
            return ControlFlow::Break(());
        }
        state.emissions.push_back(emission);
        self.shared.notify(state);
        ControlFlow::Continue(())
    }

    pub(crate) fn finish(&mut self, result: JobResult, analytics: Option<Arc<Analytics>>) {
        self.is_finished = true;
        let mut state = self.shared.state.lock();
        state.end = Some((result, analytics));
        self.shared.notify(state);
    }
}

impl Drop for Results {
    fn drop(&mut self) {
        if !self.is_finished {
            self.finish(Err(error!(Hook, "a worker ended before its work was done")), None);
        }
    }
}
