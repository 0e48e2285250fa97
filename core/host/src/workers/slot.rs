//! The place of one instance, inline or on a worker: starts it, applies properties, and times its hooks.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use pyml_media::{Access, Analytics, Error, ErrorKind, Format, Frame, Result, error};

use super::lanes::{LaneGroup, Primary};
use super::pace::{Pace, THREAD_CALL_TIME};
use crate::objects::Visit;
use crate::remote::{self, Peer};
use crate::runtime::{
    Disposition, Emission, Emitter, Instance, Lifecycle, OnBegin, Setup, StreamEnd, StreamEvent,
};
use crate::watchdog::Watchdog;
use crate::{Clock, Contract, Host, log};

/// How often `on-error=drop` lets a worker lose its node before it has started.
const MOST_RESTARTS: usize = 3;

/// How a call with frames went, short of an error that no setting tolerates.
#[derive(Clone)]
pub(crate) enum Outcome<T> {
    Done(T),
    /// The hook raised, crashed or ran out of time.
    Failed(Error),
    /// An edited class failed at once, and the old one is back. That has been reported.
    Withdrawn,
    /// The frames did not wait for the class, because of `only-on`, `interval` or `when-busy`.
    Bypassed(Disposition),
    /// A newer frame took its place while the class was busy, or its call was cancelled.
    Replaced,
}

/// How a call went, and its first frame's analytics.
pub(crate) type CallResult = (Result<Outcome<Disposition>>, Option<Arc<Analytics>>);

impl<T> Outcome<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Done(value) => Outcome::Done(change(value)),
            Self::Failed(cause) => Outcome::Failed(cause),
            Self::Withdrawn => Outcome::Withdrawn,
            Self::Replaced => Outcome::Replaced,
            Self::Bypassed(disposition) => Outcome::Bypassed(disposition),
        }
    }
}

/// A call with no frames, which goes to every instance.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Command {
    Produce,
    Drain,
    Flush,
    Event(StreamEvent),
    EndStream(StreamEnd),
}

/// What all the instances of one run share.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) host: Arc<Host>,
    pub(crate) contract: Arc<Contract>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) pace: Arc<Pace>,
}

impl Run {
    /// Whether video frames of such a stream give way to newer ones while the class is busy.
    #[inline]
    pub(crate) fn drops_when_busy(&self, is_live: bool) -> bool {
        self.contract.plan.drops_when_busy(is_live, || self.host.flag(crate::Setting::Qos))
    }
}

/// An instance whose `start` has run.
struct Started {
    instance: Box<dyn Instance>,
    watchdog: Arc<Watchdog>,
    /// The host's version, and the number of property changes, that it is up to date with.
    version: Option<u64>,
    applied: Arc<Mutex<u64>>,
}

pub(crate) struct InstanceSlot {
    pub(crate) run: Run,
    /// Whether the application reads properties from this instance.
    is_first: bool,
    current: Option<Started>,
    /// The worker that was launched last.
    peer: Option<Arc<dyn Peer>>,
    /// The instance from before an edit, until the new one has made a call.
    previous: Option<Started>,
    edition: u64,
    /// Nanoseconds in hooks during the call under way.
    busy: u64,
    /// Whether the instance has made a call.
    is_warm: bool,
    /// The muxer's streams whose latest frame has failed. They get calls of their own.
    pub(super) failing: BTreeSet<usize>,
    /// Present if it is one of several lanes of a worker.
    pub(super) lane: Option<(Arc<LaneGroup>, OnBegin)>,
}

impl InstanceSlot {
    pub(crate) fn new(run: Run, is_first: bool) -> Self {
        let (current, peer, previous, edition, busy, is_warm, failing) = Default::default();
        Self { run, is_first, current, peer, previous, edition, busy, is_warm, failing, lane: None }
    }

    /// Follows the hooks for one frame, round or batch.
    #[inline]
    pub(crate) fn end_call(&mut self) {
        let (busy, pace) = (std::mem::take(&mut self.busy), &self.run.pace);
        if pace.is_wanted.load(Ordering::Relaxed) && std::mem::replace(&mut self.is_warm, true) {
            pace.calls.add(busy);
            if self.run.drops_when_busy(true) {
                THREAD_CALL_TIME.set(THREAD_CALL_TIME.get() + busy);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.current.is_none()
    }

    /// Makes sure that there is an instance that has started and knows the properties.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        match &mut self.current {
            Some(current) => current.apply_properties(&self.run.host, self.is_first),
            None => {
                if self.run.contract.plan.reloads {
                    self.edition = self.run.host.edition(&self.run.contract);
                }
                self.current = Some(self.start()?);
                Ok(())
            }
        }
    }

    /// A lane need not lose a frame of its own to learn that its worker has gone.
    pub(super) fn renew_lost_lane(&mut self) {
        if self.lane.is_some() && self.run.contract.plan.drops_failures {
            self.current.take_if(|current| current.instance.is_lost());
        }
    }

    fn start(&mut self) -> Result<Started> {
        let Some((group, on_begin)) = self.lane.clone() else { return self.start_own() };
        let mut restarts = 0..MOST_RESTARTS;
        let (primary, instance) = loop {
            let primary = group.primary(|| {
                let Started { instance, applied, .. } = self.start_own()?;
                Ok(Primary::new(instance, self.peer.take(), applied))
            })?;
            let drops_failures = self.run.contract.plan.drops_failures;
            match primary.lane(on_begin.clone()) {
                // Another lane's call has ended the worker meanwhile.
                Err(_) if drops_failures && primary.is_lost() && restarts.next().is_some() => {}
                instance => break (primary, instance?),
            }
        };
        let Run { host, contract, clock, .. } = &self.run;
        let interrupter = match primary.peer.clone() {
            Some(peer) => Some(peer as _),
            None => host.class()?.interrupter()?,
        };
        let watchdog = Watchdog::new(contract, interrupter, host, clock.clone())?;
        let mut lane = Started::new(instance, watchdog, host);
        lane.applied = primary.applied.clone();
        lane.apply_properties(host, self.is_first).map(|()| lane)
    }

    fn start_own(&mut self) -> Result<Started> {
        for _ in 0..MOST_RESTARTS {
            match self.start_once() {
                Err(cause) if self.tolerates(&cause) => {}
                outcome => return outcome,
            }
        }
        self.start_once()
    }

    /// Whether a failure with no frame to drop is only the loss of a node. If so, warns of it.
    fn tolerates(&mut self, cause: &Error) -> bool {
        let drops_failures = self.run.contract.plan.drops_failures;
        let tolerates = self.peer.take_if(|peer| drops_failures && peer.was_displaced()).is_some();
        if tolerates {
            self.run.host.bus.warn(&cause.after("replacing a worker"));
        }
        tolerates
    }

    /// Makes an instance, here or in another process, and calls `start`.
    fn start_once(&mut self) -> Result<Started> {
        let Run { host, contract, clock, .. } = &self.run;
        let Contract { access, plan, .. } = **contract;
        let bus = host.bus.clone();
        let setup = Setup {
            role: self.run.host.role,
            access,
            converts: self.run.contract.output.is_some(),
            post: Arc::new(move |message| bus.post(message)),
            copies: self.run.host.stats().copies.clone(),
        };
        let class = self.run.host.class()?;
        let (instance, watchdog);
        if plan.is_remote() {
            let worker = remote::Worker::launch(&plan)?;
            self.peer = Some(worker.peer());
            watchdog = Watchdog::new(contract, Some(worker.peer()), host, clock.clone())?;
            instance = watchdog.untimed(|| worker.instantiate(&*class, setup))?;
        } else {
            watchdog = Watchdog::new(contract, class.interrupter()?, host, clock.clone())?;
            instance = watchdog.untimed(|| class.instantiate(setup))?;
        }
        let mut current = Started::new(instance, watchdog, host);
        current.apply_properties(&self.run.host, self.is_first)?;
        current.notify(Lifecycle::Start)?;
        log!(host.bus, Debug, "started an instance of {}", contract.class);
        Ok(current)
    }

    /// Puts an instance of the edited class in the slot. The old one first gives up what it holds.
    fn swap(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let new = self.start();
        let (Ok(new), Some(old)) =
            (new.inspect_err(|cause| self.run.host.reject_edit(cause)), &mut self.current)
        else {
            return self.restore();
        };
        let drained = old.call(emitter, |instance, emitter| instance.drain(emitter));
        self.previous = self.current.replace(new);
        // The edit may be what fixes it.
        drained.0.err().iter().for_each(|cause| self.run.host.bus.warn(cause));
        Ok(())
    }

    /// Has properties read from the current instance again.
    fn restore(&mut self) -> Result<()> {
        self.current.iter_mut().for_each(|current| current.version = None);
        self.prepare()
    }

    fn attempt<T>(
        &mut self,
        frames: usize,
        emitter: &mut dyn Emitter,
        hook: impl FnOnce(&mut dyn Instance, &mut dyn Emitter) -> Result<T>,
    ) -> Result<Outcome<T>> {
        if self.is_cancelled() {
            return Ok(Outcome::Replaced);
        }
        self.prepare()?;
        if self.run.contract.plan.reloads {
            let edition = self.run.host.edition(&self.run.contract);
            if std::mem::replace(&mut self.edition, edition) != edition {
                self.swap(emitter)?;
            }
        }
        let current = self.current.as_mut().expect("just prepared");
        let (outcome, nanoseconds) = current.call(emitter, hook);
        self.busy = self.busy.wrapping_add(nanoseconds);
        self.run.host.stats().count_call(frames, nanoseconds);
        log!(self.run.host.bus, Frame, "a hook took {nanoseconds} ns for {frames} frames");
        match (outcome, self.previous.take()) {
            (Ok(value), old) => {
                old.into_iter().for_each(|old| old.retire(&self.run.host));
                Ok(Outcome::Done(value))
            }
            (Err(cause), Some(old)) if cause.kind() == ErrorKind::Hook => {
                self.run.host.reject_edit(&cause);
                self.current.replace(old).into_iter().for_each(|new| new.retire(&self.run.host));
                self.restore().map(|()| Outcome::Withdrawn)
            }
            (Err(cause), _) => {
                if self.current.take_if(|current| current.instance.is_lost()).is_some() {
                    log!(self.run.host.bus, Debug, "lost a worker: {cause}");
                }
                match cause.kind() {
                    ErrorKind::Hook => Ok(Outcome::Failed(cause)),
                    ErrorKind::Exiting if self.is_cancelled() => Ok(Outcome::Replaced),
                    _ => Err(cause),
                }
            }
        }
    }

    /// A companion is quick, and its files are to have every frame.
    #[inline]
    fn is_cancelled(&self) -> bool {
        self.run.host.cancellation.is_on() && !self.run.contract.is_builtin
    }

    fn count_shared(&self, written: &[Frame]) {
        // A companion maps few of its frames, and counts those itself.
        if self.run.contract.access == Access::Write && !self.run.contract.is_builtin {
            for _ in written.iter().filter(|frame| frame.buffer.is_shared()) {
                self.run.host.stats().copies.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// With a `visit`, the class is called only if a box is due.
    #[inline]
    pub(crate) fn process(
        &mut self,
        frames: &mut [Frame],
        visit: Option<&Visit>,
        emitter: &mut dyn Emitter,
    ) -> Result<Outcome<Disposition>> {
        if visit.is_some_and(|visit| !visit.begin(&mut frames[0])) {
            log!(self.run.host.bus, Frame, "no box is due");
            return self.prepare().map(|()| Outcome::Done(self.run.contract.when_not_called()));
        }
        self.count_shared(&frames[..1]);
        let outcome =
            self.attempt(frames.len(), emitter, |instance, to| instance.process(frames, to));
        if let Some(visit) = visit {
            log!(self.run.host.bus, Frame, "the boxes {:?} were due", visit.claim());
            visit.end(frames[0].analytics.as_deref(), matches!(outcome, Ok(Outcome::Done(_))));
        }
        outcome
    }

    pub(crate) fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Outcome<Vec<Disposition>>> {
        self.count_shared(frames);
        self.attempt(frames.len(), emitter, |instance, to| instance.process_each(frames, to))
    }

    /// Only a source's step has a disposition, and its last has none.
    pub(crate) fn execute(
        &mut self,
        command: Command,
        emitter: &mut dyn Emitter,
    ) -> Result<Option<Disposition>> {
        let may_tolerate = self.run.contract.plan.drops_failures;
        if self.current.take_if(|one| may_tolerate && one.instance.is_lost()).is_some() {
            self.run.host.bus.warn(&error!(
                Hook,
                "a worker of {} ended between frames", self.run.contract.class
            ));
        }
        let outcome = match command {
            Command::Flush => self.flush().map(|()| None),
            Command::Drain => {
                self.prepare()?;
                let current = self.current.as_mut().expect("just prepared");
                current.call(emitter, |instance, to| instance.drain(to)).0.map(|()| None)
            }
            Command::Event(event) => {
                self.prepare()?;
                let current = self.current.as_mut().expect("just prepared");
                current.call(emitter, |instance, to| instance.event(event, to)).0.map(|()| None)
            }
            Command::EndStream(end) => {
                self.failing.remove(&end.stream);
                let Some(current) = &mut self.current else { return Ok(None) };
                current.call(emitter, |instance, to| instance.end_stream(end, to)).0.map(|()| None)
            }
            Command::Produce => match self.attempt(1, emitter, |one, to| one.produce(to))? {
                Outcome::Done(disposition) => Ok(disposition),
                Outcome::Failed(cause) => return Err(cause),
                Outcome::Replaced => Ok(None),
                _ => Ok(Some(Disposition::Consumed)),
            },
        };
        match outcome {
            // The end of the stream must still reach the files.
            Err(cause) if cause.kind() == ErrorKind::Exiting && self.is_cancelled() => Ok(None),
            Err(cause) if self.tolerates(&cause) => {
                self.current = None;
                Ok(None)
            }
            outcome => outcome,
        }
    }

    pub(crate) fn hold_time(&mut self) -> Option<u64> {
        self.current.as_mut()?.instance.hold_time()
    }

    pub(crate) fn release(&mut self, stream: usize) -> Option<Arc<Analytics>> {
        self.current.as_mut()?.instance.release(stream)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.current.as_mut().map_or(Ok(()), |current| current.notify(Lifecycle::Flush))
    }

    pub(crate) fn stop(&mut self) -> Result<()> {
        self.current.take().map_or(Ok(()), Started::stop)
    }
}

impl Started {
    fn new(instance: Box<dyn Instance>, watchdog: Arc<Watchdog>, host: &Host) -> Self {
        if let Some(tasks) = instance.tasks() {
            host.cancellation.watch(watchdog.tasks.get_or_init(|| tasks));
        }
        Self { instance, watchdog, version: None, applied: Arc::default() }
    }

    fn apply_properties(&mut self, host: &Host, is_first: bool) -> Result<()> {
        let version = Some(host.version.load(Ordering::Acquire));
        if std::mem::replace(&mut self.version, version) == version {
            return Ok(());
        }
        let attributes = self.instance.attributes();
        let mut known = self.applied.lock();
        let (new, applied) = host.config.lock().values.since(*known);
        *known = applied;
        let outcome = self.watchdog.untimed(|| {
            new.iter().try_for_each(|(property, value)| {
                log!(host.bus, Debug, "setting property {}", property.name());
                attributes.set(property, value)
            })
        });
        let mut config = host.config.lock();
        let replaced = is_first.then(|| {
            config.values.applied = applied;
            config.values.instance.replace(attributes)
        });
        // Freeing an instance takes the GIL.
        drop((config, replaced));
        outcome
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.watchdog.untimed(|| self.instance.notify(event))
    }

    /// Also returns the nanoseconds spent in the hook, which leaves out those spent downstream.
    fn call<T>(
        &mut self,
        emitter: &mut dyn Emitter,
        hook: impl FnOnce(&mut dyn Instance, &mut dyn Emitter) -> Result<T>,
    ) -> (Result<T>, u64) {
        let mut timed = Timed { emitter, watchdog: &self.watchdog, nanoseconds: 0 };
        self.watchdog.enter();
        let outcome = hook(&mut *self.instance, &mut timed);
        let nanoseconds = timed.nanoseconds + self.watchdog.leave();
        (self.watchdog.check(outcome), nanoseconds)
    }

    /// It is not watched, since a pipeline that is ending must let it finish.
    fn stop(mut self) -> Result<()> {
        if self.instance.is_lost() { Ok(()) } else { self.instance.notify(Lifecycle::Stop) }
    }

    /// Stops an instance that another has replaced.
    fn retire(self, host: &Host) {
        if let Err(cause) = self.stop() {
            host.bus.warn(&cause);
        }
    }
}

/// Stops the watchdog while a result goes out.
struct Timed<'a> {
    emitter: &'a mut dyn Emitter,
    watchdog: &'a Watchdog,
    nanoseconds: u64,
}

impl Emitter for Timed<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.emitter.format(frame)
    }

    fn has_text_src(&self) -> bool {
        self.emitter.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        self.nanoseconds += self.watchdog.leave();
        let flow = match self.watchdog.has_expired() {
            true => ControlFlow::Break(()),
            false => self.emitter.emit(emission),
        };
        self.watchdog.enter();
        flow
    }
}
