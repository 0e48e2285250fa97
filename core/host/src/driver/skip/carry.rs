//! Keeps each stream's latest results, and puts them on the frames that the class did not see.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Analytics, Format, Pad, Producer, Result, Skip, Stage, error};

use super::results::{Child, added, carry, children_of_tracks};
use super::{Skipping, Turn};
use crate::driver::error_policy::ErrorPolicy;
use crate::log;
use crate::runtime::{Disposition, Emission, Emitter};
use crate::workers::job::JobHandle;
use crate::workers::slot::{CallResult, Outcome, Run};

pub(in crate::driver) struct Carrier {
    run: Run,
    producer: Producer,
    streams: BTreeMap<usize, Stream>,
}

#[derive(Default)]
struct Stream {
    latest: Option<Latest>,
    /// The calls in the background that have not been heard of.
    calls: Vec<BackgroundCall>,
    was_given_boxes: bool,
    has_made_boxes: bool,
}

struct Latest {
    /// That of the frame that they were made from.
    time: u64,
    results: Arc<Analytics>,
    children: Vec<Child>,
    /// What the class did with that frame, which the skipped ones share.
    disposition: Disposition,
}

struct BackgroundCall {
    job: JobHandle,
    time: u64,
    given: Option<Arc<Analytics>>,
    /// On the driver's clock.
    arrived: u64,
}

/// Where one frame's results go, and what its failure means.
pub(in crate::driver) struct Destination<'a> {
    pub(in crate::driver) stream: usize,
    pub(in crate::driver) muxed: Option<usize>,
    pub(in crate::driver) emitter: &'a mut dyn Emitter,
    pub(in crate::driver) policy: &'a mut ErrorPolicy,
}

impl Carrier {
    pub(in crate::driver) fn new(run: Run) -> Self {
        Self { run, producer: Producer::unique(), streams: BTreeMap::new() }
    }

    pub(in crate::driver) fn forget(&mut self, stream: Option<usize>) {
        self.streams.retain(|other, _| stream.is_some_and(|stream| stream != *other));
    }

    /// Follows `call`, which for a frame that the class does not see gives that back as it came.
    #[cold]
    pub(in crate::driver) fn frame(
        &mut self,
        frame: &Skipping,
        mut to: Destination,
        call: impl FnOnce(&mut dyn Emitter) -> CallResult,
    ) -> CallResult {
        let stream = self.streams.entry(to.stream).or_default();
        if frame.restarts {
            (stream.latest, stream.calls) = (None, Vec::new());
        }
        let stale = stream.latest.as_mut().filter(|it| frame.is_stale && !it.results.is_empty());
        if let Some(Latest { results, children, .. }) = stale {
            (*results, *children) = Default::default();
        }
        stream.was_given_boxes |= frame.given.as_deref().is_some_and(Analytics::had_boxes);
        let mut guard = Guard { emitter: to.emitter, run: &self.run, has_refused: false };
        let (outcome, mut analytics) = call(&mut guard);
        let disposition = match guard.check(outcome) {
            Ok(Outcome::Done(disposition)) => {
                stream.record(frame.time, &frame.given, &mut analytics, disposition, self.producer);
                stream.forget_blobs();
                return (Ok(Outcome::Done(disposition)), analytics);
            }
            Ok(Outcome::Bypassed(disposition)) => disposition,
            other => return (other, analytics),
        };
        stream.calls.extend(frame.job.take().map(|job| {
            let (time, given) = (frame.time, frame.given.clone());
            BackgroundCall { job, time, given, arrived: self.run.clock.now() }
        }));
        let own = match self.collect(&mut to, Some(frame.time)) {
            Ok(own) => own,
            Err(cause) => return (Err(cause), analytics),
        };
        let stream = self.streams.entry(to.stream).or_default();
        let (disposition, age) = match (&stream.latest, own) {
            (Some(latest), Some(own)) => {
                let outcome = Outcome::Bypassed(latest.disposition);
                stream.forget_blobs();
                return (Ok(outcome), own);
            }
            _ if frame.turn == Turn::PassedOver => (disposition, None),
            (Some(latest), _) => (latest.disposition, Some(frame.time.saturating_sub(latest.time))),
            (None, _) => (Disposition::Dropped, None),
        };
        let host = &self.run.host;
        log!(
            host.bus,
            Frame,
            "stream {}: {:?}, with results {age:?} ns old",
            to.stream,
            frame.turn
        );
        match disposition {
            Disposition::Forward => host.stats().count_skip(),
            _ if frame.turn == Turn::PassedOver => {
                return (Ok(Outcome::Bypassed(disposition)), analytics);
            }
            _ => host.stats().count_drop(to.stream),
        }
        if frame.turn == Turn::PassedOver && host.is_only_on_boxes() {
            stream.was_given_boxes = true;
            // Where the detector has found nothing, there is nothing for this class to find.
            if !frame.given.as_deref().is_some_and(Analytics::is_passed_over) {
                return (Ok(Outcome::Bypassed(disposition)), analytics);
            }
        }
        stream.mark(frame, age, &mut analytics, self.producer);
        (Ok(Outcome::Bypassed(disposition)), analytics)
    }

    /// Takes the results of a stream's calls in the background: those that have ended by the frame
    /// at `now`, or with no such frame, all. Returns that frame's own analytics if they are among them.
    pub(in crate::driver) fn collect(
        &mut self,
        to: &mut Destination,
        now: Option<u64>,
    ) -> Result<Option<Option<Arc<Analytics>>>> {
        let (Self { run, producer, streams }, mut own) = (self, None);
        let Some(stream) = streams.get_mut(&to.stream) else { return Ok(None) };
        let ended = stream.calls.extract_if(.., |call| now.is_none() || call.job.has_ended());
        for BackgroundCall { job, time, given, arrived } in Vec::from_iter(ended) {
            let mut guard = Guard { emitter: to.emitter, run, has_refused: false };
            let (outcome, mut analytics) = job.wait(|emission| guard.emit(emission));
            let judged = match guard.check(outcome)? {
                Outcome::Done(disposition) => {
                    run.host.stats().streams.count_frame(to.stream, run.clock.now() - arrived);
                    let disposition = disposition.unwrap_or(Disposition::Consumed);
                    // With several workers, a later frame's call may have ended first.
                    if stream.latest.as_ref().is_none_or(|latest| latest.time < time) {
                        stream.record(time, &given, &mut analytics, disposition, *producer);
                        own = (Some(time) == now).then_some(analytics);
                    }
                    Outcome::Done(Disposition::Forward)
                }
                Outcome::Failed(cause) => Outcome::Failed(cause),
                _ => continue,
            };
            to.policy.apply(&run.host, to.stream, to.muxed, judged)?;
        }
        Ok(own)
    }

    /// The streams that have calls in the background.
    pub(in crate::driver) fn busy_streams(&self) -> Vec<usize> {
        self.streams
            .iter()
            .filter(|(_, it)| !it.calls.is_empty())
            .map(|(index, _)| *index)
            .collect()
    }
}

impl Stream {
    fn record(
        &mut self,
        time: u64,
        given: &Option<Arc<Analytics>>,
        after: &mut Option<Arc<Analytics>>,
        disposition: Disposition,
        producer: Producer,
    ) {
        let nothing = Analytics::default();
        let given = given.as_deref().unwrap_or(&nothing);
        let mut results = after.as_mut().map(|it| added(given, it, producer)).unwrap_or_default();
        self.has_made_boxes |= !results.detections.is_empty();
        // Those that no frame has taken yet.
        for (name, blob) in self.latest.iter().flat_map(|latest| &latest.results.blobs) {
            results.blobs.entry(name.clone()).or_insert_with(|| blob.clone());
        }
        let children = after.as_deref().map(|it| children_of_tracks(&results, it));
        let children = children.unwrap_or_default();
        self.latest = Some(Latest { time, results: results.into(), children, disposition });
    }

    /// A blob or a tensor tells of one frame, so only one frame has it.
    fn forget_blobs(&mut self) {
        if let Some(Latest { results, .. }) = &mut self.latest
            && !(results.blobs.is_empty() && results.tensors.is_empty())
        {
            let Analytics { blobs, tensors, .. } = Arc::make_mut(results);
            (*blobs, *tensors) = Default::default();
        }
    }

    /// Says on a frame that the class did not see it. With an `age`, adds the latest results.
    fn mark(
        &mut self,
        frame: &Skipping,
        age: Option<u64>,
        analytics: &mut Option<Arc<Analytics>>,
        producer: Producer,
    ) {
        let (geometry, mut has_boxes) = (frame.geometry, false);
        if let Some(Latest { results, children, .. }) =
            self.latest.as_mut().filter(|_| age.is_some())
        {
            results.stretch(geometry);
            has_boxes = !results.detections.is_empty();
            if !results.is_empty() {
                carry(results, children, Analytics::edit(analytics, geometry));
            }
            self.forget_blobs();
        }
        let stage = match (self.was_given_boxes, self.has_made_boxes) {
            (true, false) => return,
            (true, true) => Stage::Later,
            (false, true) => Stage::Detector,
            (false, false) => Stage::Unknown,
        };
        let skip = Skip { producer: Some(producer), age, has_boxes, stage };
        Analytics::edit(analytics, geometry).skips.push(skip);
    }
}

/// Refuses an output in a frame's place, since the frames that are skipped would lack it.
struct Guard<'a> {
    emitter: &'a mut dyn Emitter,
    run: &'a Run,
    has_refused: bool,
}

impl Guard<'_> {
    fn check<T>(self, outcome: Result<T>) -> Result<T> {
        if !self.has_refused {
            return outcome;
        }
        Err(error!(
            Hook,
            "{} returned a frame of its own, so it must see every frame: it cannot have an \
             \"interval\" or when-busy=skip",
            self.run.contract.class
        ))
    }
}

impl Emitter for Guard<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.emitter.format(frame)
    }

    fn has_text_src(&self) -> bool {
        self.emitter.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        let skips = self.run.host.interval() > 1 || self.run.contract.plan.skips_when_busy();
        self.has_refused |= skips && emission.pad == Pad::Src;
        if self.has_refused { ControlFlow::Break(()) } else { self.emitter.emit(emission) }
    }
}
