//! Where calls wait for a worker, and frames for their batch to fill.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::call::Call;
use super::job::Job;
use crate::Clock;

#[derive(Clone, Copy)]
pub(super) struct OpenBatch {
    pub(super) deadline: u64,
    /// How many more frames and events the driver can take before this batch has left.
    pub(super) room: usize,
}

struct State {
    calls: VecDeque<Call>,
    /// Present while the last call is a batch that more frames may join.
    open: Option<OpenBatch>,
    /// For each worker.
    commands: Vec<VecDeque<Call>>,
    /// For each worker, whether it has taken a call and not come for the next.
    working: Vec<bool>,
    /// The lane whose call has yet to begin. The next waits, so that calls begin in their order.
    beginning: Option<usize>,
    is_closed: bool,
}

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    max_batch: usize,
    has_lanes: bool,
}

impl Queue {
    pub(super) fn new(workers: usize, max_batch: usize, has_lanes: bool) -> Self {
        let commands = (0..workers).map(|_| VecDeque::new()).collect();
        let (calls, working) = (VecDeque::new(), vec![false; workers]);
        let state =
            State { calls, open: None, commands, working, beginning: None, is_closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), max_batch, has_lanes }
    }

    pub(super) fn add(&self, call: Call) {
        self.update(|state| {
            state.calls.extend((!state.is_closed).then_some(call));
            state.open = None;
        });
    }

    /// Adds a frame to the open batch, or else begins the `new` one.
    /// With no frame, only notes that something else has taken up room.
    pub(super) fn add_to_batch(&self, job: Option<Job>, new: OpenBatch) {
        self.update(|state| {
            if state.open.is_none() && job.is_some() && !state.is_closed {
                state.calls.push_back(Call::Batch(Vec::new()));
                state.open = Some(new);
            }
            if let (Some(Call::Batch(jobs)), Some(open)) = (state.calls.back_mut(), state.open) {
                jobs.extend(job);
                let open = OpenBatch { room: open.room - 1, ..open };
                state.open = (jobs.len() < self.max_batch && open.room > 0).then_some(open);
            }
        });
    }

    /// Changes the last call that waits, unless that is a batch which is still filling.
    pub(super) fn edit_last<T>(&self, change: impl FnOnce(&mut Call) -> T) -> Option<T> {
        let State { calls, open, .. } = &mut *self.state.lock();
        calls.back_mut().filter(|_| open.is_none()).map(change)
    }

    pub(super) fn is_busy(&self) -> bool {
        let state = self.state.lock();
        !state.calls.is_empty() || state.working.contains(&true)
    }

    pub(super) fn add_command(&self, worker: usize, call: Call) {
        self.update(|state| state.commands[worker].extend((!state.is_closed).then_some(call)));
        self.changed.notify_all();
    }

    pub(super) fn note_begin(&self, lane: usize) {
        self.update(|state| state.beginning.take_if(|other| *other == lane));
    }

    /// Lets the last batch go as it is.
    pub(super) fn close_batch(&self) {
        self.update(|state| state.open = None);
    }

    /// Discards what waits, and stops the workers.
    pub(super) fn close(&self) {
        let waiting = self.update(|state| {
            state.is_closed = true;
            state.commands.iter_mut().for_each(VecDeque::clear);
            std::mem::take(&mut state.calls)
        });
        self.changed.notify_all();
        drop(waiting);
    }

    /// Wakes one worker, which wakes the next if it leaves a call behind.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_one();
        result
    }

    /// Waits for this worker's next call. There is none once the queue is closed.
    pub(super) fn take(self: &Arc<Self>, worker: usize, clock: &dyn Clock) -> Option<Call> {
        let mut state = self.state.lock();
        state.working[worker] = false;
        if state.beginning.take_if(|lane| *lane == worker).is_some() {
            self.changed.notify_one();
        }
        while !state.is_closed {
            if let Some(command) = state.commands[worker].pop_front() {
                return Some(command);
            }
            let wait = match (state.calls.len(), state.open) {
                _ if state.beginning.is_some() => None,
                (0, _) => None,
                (1, Some(open)) => clock.time_until(open.deadline, self.clone().into()),
                _ => Some(Duration::ZERO),
            };
            match wait {
                None => self.changed.wait(&mut state),
                Some(Duration::ZERO) => {
                    let mut call = state.calls.pop_front();
                    // Under the lock, so that workers decide in the frames' order.
                    let visits = call.iter_mut().flat_map(Call::jobs).flat_map(|job| &job.visit);
                    visits.for_each(|visit| _ = visit.claim());
                    state.working[worker] = true;
                    state.beginning = self.has_lanes.then_some(worker);
                    match state.calls.is_empty() {
                        true => state.open = None,
                        false => _ = self.changed.notify_one(),
                    }
                    return call;
                }
                Some(wait) => _ = self.changed.wait_for(&mut state, wait),
            }
        }
        None
    }
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        self.update(|_| ());
    }
}
