//! Where jobs wait for a worker, and frames for their batch to fill.

use std::collections::VecDeque;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::ticket::Stub;
use super::{Order, Parcel, Target};

/// One frame, or one from each input.
pub(super) struct Job {
    pub(super) parcels: Vec<Parcel>,
    pub(super) target: Target,
    pub(super) stub: Stub,
    /// When it stops waiting for others. `None` is now.
    pub(super) due: Option<Instant>,
    /// The size of the batch that it arrived in, or 0 if it came alone.
    pub(super) batch: usize,
}

pub(super) enum Task {
    /// One job, or a batch of them with a frame each.
    Jobs(Vec<Job>),
    Order(Order, Target, Stub),
}

struct State {
    jobs: VecDeque<Job>,
    /// For each worker.
    orders: Vec<VecDeque<Task>>,
    is_closed: bool,
}

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    batch: usize,
}

impl Queue {
    pub(super) fn new(workers: usize, batch: usize) -> Self {
        let orders = (0..workers).map(|_| VecDeque::new()).collect();
        let state = State { jobs: VecDeque::new(), orders, is_closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), batch }
    }

    pub(super) fn add(&self, jobs: impl IntoIterator<Item = Job>) {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.jobs.extend(jobs);
            drop(state);
            self.changed.notify_one();
        }
    }

    pub(super) fn add_order(&self, worker: usize, order: Task) {
        self.update(|state| state.orders[worker].extend((!state.is_closed).then_some(order)));
    }

    pub(super) fn hurry(&self) {
        self.update(|state| state.jobs.iter_mut().for_each(|job| job.due = None));
    }

    /// Throws away what waits, and sends the workers home.
    pub(super) fn close(&self) {
        let waiting = self.update(|state| {
            state.is_closed = true;
            state.orders.iter_mut().for_each(VecDeque::clear);
            std::mem::take(&mut state.jobs)
        });
        drop(waiting);
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_all();
        outcome
    }

    /// Waits for this worker's next task. There is none once the queue is closed.
    pub(super) fn take(&self, worker: usize) -> Option<Task> {
        let mut state = self.state.lock();
        while !state.is_closed {
            if let Some(order) = state.orders[worker].pop_front() {
                return Some(order);
            }
            let Some(first) = state.jobs.front() else {
                self.changed.wait(&mut state);
                continue;
            };
            let may_join = |job: &&Job| job.parcels.len() == 1 && job.batch == 0;
            let count = state
                .jobs
                .iter()
                .take(self.batch)
                .take_while(may_join)
                .count()
                .max(first.batch)
                .max(1);
            let may_grow = count < self.batch && count == state.jobs.len();
            match first.due.filter(|due| may_grow && *due > Instant::now()) {
                Some(due) => _ = self.changed.wait_until(&mut state, due),
                None => {
                    let jobs = state.jobs.drain(..count).collect();
                    if !state.jobs.is_empty() {
                        self.changed.notify_one();
                    }
                    return Some(Task::Jobs(jobs));
                }
            }
        }
        None
    }
}
