//! Calls an instance for some jobs, and records what comes of it on each.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Error, Format, OwnedFrame, Result};

use super::job::{Job, Results};
use super::slot::{Command, InstanceSlot, Outcome};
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

    pub(crate) fn run(self, slot: &mut InstanceSlot) {
        match self {
            Self::Single(job) => process(slot, vec![job], false, true),
            Self::Batch(jobs) => {
                let is_alone = jobs.len() == 1;
                process(slot, jobs, true, is_alone);
            }
            Self::Muxed(jobs) if slot.run.contract.plan.has_batch_hook => {
                process(slot, jobs, true, false);
            }
            // The class is called for each frame anyway, and one that fails must not take the others with it.
            Self::Muxed(jobs) => {
                jobs.into_iter().for_each(|job| process(slot, vec![job], true, false));
            }
            Self::Command(command, mut job) => {
                let mut recorder =
                    Recorder { jobs: vec![&job.results], may_wait: true, failure: None };
                let result = slot.execute(command, &mut recorder);
                job.results.finish(recorder.check(result).map(Outcome::Done), None);
            }
        }
    }
}

fn process(slot: &mut InstanceSlot, mut jobs: Vec<Job>, is_batch: bool, may_wait: bool) {
    jobs.retain(|job| !job.results.is_cancelled());
    if jobs.is_empty() {
        return;
    }
    let mut recorder = Recorder { jobs: Vec::new(), may_wait, failure: None };
    let mut frames = Vec::new();
    for job in &mut jobs {
        frames.extend(job.frames.iter_mut().map(OwnedFrame::frame));
        recorder.jobs.push(&job.results);
    }
    let result = match is_batch {
        true => slot.process_each(&mut frames, &mut recorder),
        false => slot.process(&mut frames, &mut recorder).map(|one| one.map(|one| vec![one])),
    };
    let result = recorder.check(result);
    let analytics: Vec<_> = frames.into_iter().map(|frame| frame.analytics).collect();
    for (place, (Job { frames, mut results }, analytics)) in
        jobs.into_iter().zip(analytics).enumerate()
    {
        drop(frames);
        let own = result.clone().map(|outcome| outcome.map(|all| all.get(place).copied()));
        results.finish(own, analytics);
    }
}

/// Puts each emission on the job of its frame.
struct Recorder<'a> {
    jobs: Vec<&'a Results>,
    may_wait: bool,
    failure: Option<Error>,
}

impl Recorder<'_> {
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
