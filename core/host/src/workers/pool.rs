//! The threads of an element's workers. They start when they are first needed.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use pyml_media::{Result, error};

use super::call::Call;
use super::job::{Job, JobHandle};
use super::lanes::Membership;
use super::queue::{OpenBatch, Queue};
use super::slot::{Command, InstanceSlot, Outcome, Run};
use crate::runtime::STACK_BYTES;
use crate::{Target, log};

pub(crate) struct WorkerPool {
    run: Run,
    queue: Arc<Queue>,
    /// `None` until they are started.
    threads: Mutex<Option<Vec<JoinHandle<Result<()>>>>>,
}

impl WorkerPool {
    pub(crate) fn new(run: Run) -> Self {
        let plan = run.contract.plan;
        let queue = Queue::new(plan.lanes(), plan.batch, plan.concurrency > 1);
        Self { run, queue: queue.into(), threads: Mutex::new(None) }
    }

    fn start(&self) -> Result<()> {
        let unstarted @ None = &mut *self.threads.lock() else { return Ok(()) };
        let threads = unstarted.insert(Vec::new());
        // The first lane of each worker has that worker's number, and gets its commands.
        let plan = self.run.contract.plan;
        let groups = Vec::from_iter((0..plan.workers).map(|_| Arc::default()));
        let join =
            |index| (plan.concurrency > 1).then(|| Membership::new(&groups[index % plan.workers]));
        for (index, lane) in Vec::from_iter((0..plan.lanes()).map(join)).into_iter().enumerate() {
            log!(self.run.host.bus, Debug, "starting worker {index}");
            let (run, queue) = (self.run.clone(), self.queue.clone());
            let builder = thread::Builder::new().name(format!("pyml-worker-{index}"));
            let thread =
                builder.stack_size(STACK_BYTES).spawn(move || work(run, &queue, index, lane));
            threads.push(thread.map_err(|cause| {
                self.queue.close();
                error!(Memory, "cannot start a worker: {cause}")
            })?);
        }
        Ok(())
    }

    /// Takes the call, if any, for the driver's next output. With `max-batch`, a lone frame joins a batch.
    pub(crate) fn submit(&self, call: Option<Call>) -> Result<()> {
        let plan = &self.run.contract.plan;
        let new = || OpenBatch {
            deadline: self.run.clock.now() + plan.batch_wait.as_nanos() as u64,
            room: plan.capacity(),
        };
        if call.is_some() {
            self.start()?;
        }
        match call {
            None => self.queue.add_to_batch(None, new()),
            Some(Call::Single(job)) if plan.batch > 1 && job.frames.len() == 1 => {
                self.queue.add_to_batch(Some(job), new())
            }
            Some(call) => self.queue.add(call),
        }
        Ok(())
    }

    /// Adds `call` to the last one that waits, if it can, and leaves `None` in its place. Frames
    /// there give way where it `replaces` their job. Returns the streams of those that have.
    pub(crate) fn join(
        &self,
        call: &mut Option<Call>,
        replaces: impl Fn(&Job) -> bool,
    ) -> Option<Vec<usize>> {
        let batch = self.run.contract.plan.batch;
        let replaced = self.queue.edit_last(|last| last.absorb(call, batch, replaces))??;
        let withdraw = |mut job: Job| {
            job.results.finish(Ok(Outcome::Replaced), None);
            job.stream()
        };
        Some(replaced.into_iter().map(withdraw).collect())
    }

    /// Whether a call is under way or waits for a worker.
    pub(crate) fn is_busy(&self) -> bool {
        self.queue.is_busy()
    }

    /// No more frames are coming for now, so a batch that is not full should not wait.
    pub(crate) fn close_batch(&self) {
        self.queue.close_batch();
    }

    /// Gives a command to every worker.
    pub(crate) fn broadcast(&self, command: Command, target: &Target) -> Result<Vec<JobHandle>> {
        self.start()?;
        let send = |worker| {
            let (job, handle) = Job::new(Vec::new(), target.clone());
            self.queue.add_command(worker, Call::Command(command, job));
            handle
        };
        Ok((0..self.run.contract.plan.workers).map(send).collect())
    }

    /// Has every instance flush, if there are any yet.
    pub(crate) fn flush(&self) -> Result<()> {
        if self.threads.lock().is_none() {
            return Ok(());
        }
        let jobs = self.broadcast(Command::Flush, &Target::default())?;
        jobs.into_iter().try_for_each(|job| job.wait(|_| ControlFlow::Break(())).0.map(drop))
    }

    pub(crate) fn stop(&self) -> Result<()> {
        self.queue.close();
        let threads = self.threads.lock().replace(Vec::new());
        let join = |thread: JoinHandle<_>| {
            thread.join().unwrap_or_else(|_| Err(error!(Hook, "a worker panicked")))
        };
        threads.into_iter().flatten().map(join).fold(Ok(()), Result::and)
    }
}

fn work(run: Run, queue: &Arc<Queue>, index: usize, lane: Option<Membership>) -> Result<()> {
    let mut slot = InstanceSlot::new(run.clone(), index == 0);
    let own_queue = queue.clone();
    slot.lane =
        lane.as_ref().map(|it| (it.0.clone(), Arc::new(move || own_queue.note_begin(index)) as _));
    // Starting here lets the other workers take the frames meanwhile. A failure goes to every later call.
    let mut readiness = slot.prepare();
    while let Some(mut call) = queue.take(index, &*run.clock) {
        if let Err(cause) = &readiness {
            call.jobs().iter_mut().for_each(|job| job.results.finish(Err(cause.clone()), None));
            continue;
        }
        let has_frames = !matches!(call, Call::Command(..));
        slot.renew_lost_lane();
        call.run(&mut slot);
        if has_frames && slot.is_empty() && !run.host.cancellation.is_on() {
            readiness = match run.contract.plan.drops_failures {
                true => slot.prepare(),
                false => Err(error!(Hook, "a worker has ended")),
            };
        }
    }
    let stopped = slot.stop();
    stopped.and(lane.map_or(Ok(()), Membership::leave))
}
