//! Calls an instance for some jobs, and records what comes of it on each.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Error, Format, OwnedFrame, Result};

use super::job::{Job, Results};
use super::retry::Snapshot;
use super::slot::{Command, InstanceSlot, Outcome};
use crate::log;
use crate::runtime::{Emission, Emitter};

/// The frames of one call. Each job of a batch has one frame, and gets its own results.
pub(crate) enum Call {
    /// One frame, or one from each input.
    Single(Job),
    /// Consecutive frames of one stream, gathered for `max-batch`.
    Batch(Vec<Job>),
    /// A frame of each of several streams, whose results leave together.
    Muxed(Vec<Job>),
    Command(Command, Job),
}

impl Call {
    pub(super) fn jobs(&mut self) -> &mut [Job] {
        match self {
            Self::Single(job) | Self::Command(_, job) => std::slice::from_mut(job),
            Self::Batch(jobs) | Self::Muxed(jobs) => jobs,
        }
    }

    /// Takes over the jobs of `new`, if both can be one call. Returns the jobs that have given
    /// way, which are only those that it `replaces`.
    pub(super) fn absorb(
        &mut self,
        new: &mut Option<Self>,
        max_batch: usize,
        replaces: impl Fn(&Job) -> bool,
    ) -> Option<Vec<Job>> {
        let streams = Vec::from_iter(new.as_mut()?.jobs().iter().map(Job::stream));
        let is_repeated = |job: &Job| streams.contains(&job.stream());
        let fits = match (&*self, new.as_ref()?) {
            (Self::Single(old), Self::Single(_)) => replaces(old),
            (Self::Batch(old), Self::Single(_)) => old.len() < max_batch || replaces(&old[0]),
            (Self::Muxed(old), Self::Muxed(_)) => {
                old.iter().all(|job| !is_repeated(job) || replaces(job))
            }
            _ => false,
        };
        Some(match (self, new.take_if(|_| fits)?) {
            (Self::Single(old), Self::Single(job)) => vec![std::mem::replace(old, job)],
            (Self::Batch(old), Self::Single(job)) => {
                old.push(job);
                old.drain(..old.len().saturating_sub(max_batch)).collect()
            }
            (Self::Muxed(old), Self::Muxed(jobs)) => {
                let replaced = old.extract_if(.., |job| is_repeated(job)).collect();
                old.extend(jobs);
                replaced
            }
            _ => unreachable!("they do not fit"),
        })
    }

    pub(crate) fn run(self, slot: &mut InstanceSlot) {
        match self {
            Self::Single(job) => process(slot, vec![job], Form::Single),
            Self::Batch(jobs) => process(slot, jobs, Form::Batch),
            Self::Muxed(jobs) => {
                // A class with no batch hook is called for each frame anyway.
                let has_hook = slot.run.contract.plan.has_batch_hook;
                let (together, alone): (Vec<_>, Vec<_>) = jobs
                    .into_iter()
                    .partition(|job| has_hook && !slot.failing.contains(&job.stream()));
                process(slot, together, Form::Muxed);
                alone.into_iter().for_each(|job| process(slot, vec![job], Form::Muxed));
            }
            Self::Command(command, mut job) => {
                let mut recorder = Recorder::new(true);
                recorder.jobs.push(&job.results);
                let result = slot.execute(command, &mut recorder);
                let result = recorder.check(result).map(Outcome::Done);
                return job.results.finish(result, None);
            }
        }
        slot.end_call();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Single,
    Batch,
    /// A lone frame of a batch that has failed, whose other frames may be ahead of it.
    Retry,
    Muxed,
}

fn process(slot: &mut InstanceSlot, mut jobs: Vec<Job>, form: Form) {
    jobs.retain(|job| !job.results.is_cancelled());
    if jobs.is_empty() {
        return;
    }
    let may_retry = slot.run.contract.plan.drops_failures && !slot.run.host.keeps_state();
    let snapshots = (may_retry && jobs.len() > 1).then(|| {
        jobs.iter()
            .map(|job| Snapshot::take(&job.frames[0], &slot.run).ok())
            .collect::<Option<Vec<_>>>()
    });
    let mut recorder = Recorder::new(jobs.len() == 1 && matches!(form, Form::Single | Form::Batch));
    let (mut frames, visit) = (Vec::new(), jobs[0].visit.take());
    for job in &mut jobs {
        frames.extend(job.frames.iter_mut().map(OwnedFrame::frame));
        recorder.jobs.push(&job.results);
    }
    let result = match form == Form::Single || visit.is_some() {
        true => {
            let outcome = slot.process(&mut frames, visit.as_deref(), &mut recorder);
            outcome.map(|one| one.map(|one| vec![one]))
        }
        false => slot.process_each(&mut frames, &mut recorder),
    };
    let has_emitted = recorder.has_emitted;
    let result = recorder.check(result);
    let analytics: Vec<_> = frames.into_iter().map(|frame| frame.analytics).collect();
    let has_failed = matches!(result, Ok(Outcome::Failed(_)));
    if let ([job], Form::Muxed, true) = (&jobs[..], form, may_retry) {
        match has_failed {
            true => slot.failing.insert(job.stream()),
            false => slot.failing.remove(&job.stream()),
        };
    }
    let mut snapshots =
        snapshots.flatten().filter(|_| has_failed && !has_emitted).into_iter().flatten();
    for (place, (mut job, analytics)) in jobs.into_iter().zip(analytics).enumerate() {
        if snapshots.next().is_some_and(|it| it.restore(&mut job.frames[0], &slot.run).is_ok()) {
            log!(slot.run.host.bus, Debug, "trying frame {place} of a batch that failed by itself");
            process(slot, vec![job], if form == Form::Muxed { form } else { Form::Retry });
            continue;
        }
        let Job { frames, mut results, .. } = job;
        drop(frames);
        let own = result.clone().map(|outcome| outcome.map(|all| all.get(place).copied()));
        results.finish(own, analytics);
    }
}

/// Puts each emission on the job of its frame.
struct Recorder<'a> {
    jobs: Vec<&'a Results>,
    may_wait: bool,
    has_emitted: bool,
    failure: Option<Error>,
}

impl Recorder<'_> {
    fn new(may_wait: bool) -> Self {
        Self { jobs: Vec::new(), may_wait, has_emitted: false, failure: None }
    }

    fn check<T>(self, result: Result<T>) -> Result<T> {
        self.failure.map_or(result, Err)
    }
}

impl Emitter for Recorder<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.jobs[frame].target.format.clone()
    }

    fn has_text_src(&self) -> bool {
        self.jobs[0].target.has_text_src
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        self.has_emitted = true;
        // The class must not change the data while it waits.
        match emission.data.into_exclusive() {
            Ok(data) => self.jobs[emission.frame]
                .emit(Emission { data, frame: 0, ..emission }, self.may_wait),
            Err(cause) => {
                self.failure = Some(cause);
                ControlFlow::Break(())
            }
        }
    }
}
