//! The thread of one worker: runs the queue's tasks on its instance, and records what comes of them.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Error, Format, Result, error};

use super::queue::{Job, Queue, Task};
use super::ticket::Stub;
use super::{Parcel, Target};
use crate::host::{Attempt, Seat};
use crate::runtime::{Emission, Emitter};
use crate::{Contract, Host};

pub(super) fn run(host: &Host, contract: Arc<Contract>, queue: &Queue, index: usize) -> Result<()> {
    let plan = contract.plan;
    let mut seat = Seat::new(contract, index == 0);
    // Starting here lets the other workers take the frames meanwhile. A failure goes to every later task.
    let mut readiness = seat.prepare(host);
    while let Some(task) = queue.take(index) {
        let ready = readiness.clone();
        match task {
            Task::Order(order, target, mut stub) => {
                let mut recorder = Recorder::new(vec![(&target, &stub)], true);
                let outcome = ready.and_then(|()| seat.obey(host, order, &mut recorder));
                let outcome = recorder.check(outcome);
                stub.finish(outcome.map(Attempt::Done), None);
            }
            Task::Jobs(mut jobs) => {
                jobs.retain(|job| !job.stub.is_abandoned());
                match ready {
                    Err(cause) => {
                        jobs.iter_mut().for_each(|job| job.stub.finish(Err(cause.clone()), None))
                    }
                    Ok(()) if jobs.is_empty() => {}
                    Ok(()) => call(host, &mut seat, jobs, plan.batch > 1),
                }
                if readiness.is_ok() && seat.is_vacant() {
                    readiness = match plan.drops_failures {
                        true => seat.prepare(host),
                        false => Err(error!(Hook, "a worker has ended")),
                    };
                }
            }
        }
    }
    seat.stop()
}

pub(super) fn call(host: &Host, seat: &mut Seat, mut jobs: Vec<Job>, batches: bool) {
    // The class is called for each frame anyway, and one that fails must not take the others with it.
    if jobs.len() > 1 && !seat.plan().has_batch_hook {
        return jobs.into_iter().for_each(|job| call(host, seat, vec![job], batches));
    }
    let is_batch = (batches || jobs[0].batch > 0) && jobs[0].parcels.len() == 1;
    // A whole batch's tickets are collected only when the call is over.
    let may_wait = jobs.len() == 1 && jobs[0].batch == 0;
    let (mut frames, mut ways) = (Vec::new(), Vec::new());
    for Job { parcels, target, stub, .. } in &mut jobs {
        frames.extend(parcels.iter_mut().map(Parcel::frame));
        ways.push((&*target, &*stub));
    }
    let mut recorder = Recorder::new(ways, may_wait);
    let outcome = match is_batch {
        true => seat.process_each(host, &mut frames, &mut recorder),
        false => seat
            .process(host, &mut frames, &mut recorder)
            .map(|one| one.map(|disposition| vec![disposition])),
    };
    let outcome = recorder.check(outcome);
    let analytics: Vec<_> = frames.into_iter().map(|frame| frame.analytics).collect();
    for (place, (Job { parcels, mut stub, .. }, analytics)) in
        jobs.into_iter().zip(analytics).enumerate()
    {
        drop(parcels);
        let own = outcome
            .clone()
            .map(|attempt| attempt.map(|dispositions| dispositions.get(place).copied()));
        stub.finish(own, analytics);
    }
}

/// Puts each emission on the ticket of its frame.
struct Recorder<'a> {
    ways: Vec<(&'a Target, &'a Stub)>,
    may_wait: bool,
    failure: Option<Error>,
}

impl<'a> Recorder<'a> {
    fn new(ways: Vec<(&'a Target, &'a Stub)>, may_wait: bool) -> Self {
        Self { ways, may_wait, failure: None }
    }

    fn check<T>(self, outcome: Result<T>) -> Result<T> {
        self.failure.map_or(outcome, Err)
    }
}

impl Emitter for Recorder<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.ways[frame].0.format.clone()
    }

    fn has_text_src(&self) -> bool {
        self.ways[0].0.has_text_src
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        let stub = self.ways[emission.frame].1;
        match emission.data.into_exclusive() {
            Ok(data) => stub.emit(Emission { data, frame: 0, ..emission }, self.may_wait),
            Err(cause) => {
                self.failure = Some(cause);
                ControlFlow::Break(())
            }
        }
    }
}
