//! The place of one instance, inline or on a worker: starts it, keeps it up to date, and times its hooks.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyml_media::{Access, Error, ErrorKind, Format, Frame, Result, error};

use super::Host;
use crate::crew::Order;
use crate::remote::{self, Peer};
use crate::runtime::{Disposition, Emission, Emitter, Instance, Lifecycle, Setup};
use crate::watchdog::Watchdog;
use crate::{Contract, Plan, loader};

/// How often `on-error=drop` lets a worker lose its node before it has started.
const MOST_MOVES: usize = 3;

/// How a call with frames went, short of an error that no setting forgives.
#[derive(Clone)]
pub(crate) enum Attempt<T> {
    Done(T),
    /// The hook raised, crashed or ran out of time.
    Failed(Error),
    /// An edited class failed at once, and the old one is back. That has been reported.
    Withdrawn,
    /// `only-on` kept the frames from the class.
    Bypassed(Disposition),
}

impl<T> Attempt<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Done(value) => Attempt::Done(change(value)),
            Self::Failed(cause) => Attempt::Failed(cause),
            Self::Withdrawn => Attempt::Withdrawn,
            Self::Bypassed(disposition) => Attempt::Bypassed(disposition),
        }
    }
}

struct Occupant {
    instance: Box<dyn Instance>,
    watch: Arc<Watchdog>,
    /// The host's version, and the number of property changes, that it has caught up with.
    version: Option<u64>,
    heard: u64,
}

pub(crate) struct Seat {
    contract: Arc<Contract>,
    /// Whether the application reads properties from this instance.
    is_first: bool,
    occupant: Option<Occupant>,
    /// The worker that was launched last.
    peer: Option<Arc<dyn Peer>>,
    /// The instance from before an edit, until the new one has made a call.
    predecessor: Option<Occupant>,
    edition: u64,
}

impl Seat {
    pub(crate) fn new(contract: Arc<Contract>, is_first: bool) -> Self {
        Self { contract, is_first, occupant: None, peer: None, predecessor: None, edition: 0 }
    }

    pub(crate) fn is_vacant(&self) -> bool {
        self.occupant.is_none()
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.contract.plan
    }

    /// Sees that there is an instance that has started and knows the properties.
    pub(crate) fn prepare(&mut self, host: &Host) -> Result<()> {
        match &mut self.occupant {
            Some(occupant) => occupant.catch_up(host, self.is_first),
            None => {
                if self.contract.plan.reloads {
                    self.edition = host.edition(&self.contract);
                }
                self.occupant = Some(self.start(host)?);
                Ok(())
            }
        }
    }

    fn start(&mut self, host: &Host) -> Result<Occupant> {
        for _ in 0..MOST_MOVES {
            match self.start_once(host) {
                Err(cause) if self.forgives(host, &cause) => {}
                outcome => return outcome,
            }
        }
        self.start_once(host)
    }

    /// Whether a failure with no frame to drop is only the loss of a node. If so, warns of it.
    fn forgives(&mut self, host: &Host, cause: &Error) -> bool {
        let drops_failures = self.contract.plan.drops_failures;
        let forgives = self.peer.take_if(|peer| drops_failures && peer.was_displaced()).is_some();
        if forgives {
            (host.bus.warn)(&cause.after("replacing a worker"));
        }
        forgives
    }

    /// Makes an instance, here or in another process, and calls `start`.
    fn start_once(&mut self, host: &Host) -> Result<Occupant> {
        let Contract { access, plan, .. } = *self.contract;
        let setup = Setup {
            role: host.role,
            access,
            converts: self.contract.output.is_some(),
            post: host.bus.post.clone(),
            copies: host.stats.copies.clone(),
        };
        let class = host.class()?;
        let (instance, watch);
        if plan.is_remote() {
            let worker = remote::Worker::launch(&*class, &plan)?;
            self.peer = Some(worker.peer());
            watch = Watchdog::new(&self.contract, worker.peer(), &host.bus)?;
            instance = watch.untimed(|| worker.instantiate(&*class, setup))?;
        } else {
            watch = Watchdog::new(&self.contract, loader::runtime()?.interrupter()?, &host.bus)?;
            instance = watch.untimed(|| class.instantiate(setup))?;
        }
        let mut occupant = Occupant { instance, watch, version: None, heard: 0 };
        occupant.catch_up(host, self.is_first)?;
        occupant.notify(Lifecycle::Start)?;
        Ok(occupant)
    }

    /// Puts an instance of the edited class in the seat. The old one first gives up what it holds.
    fn swap(&mut self, host: &Host, emitter: &mut dyn Emitter) -> Result<()> {
        let new = self.start(host);
        let (Ok(new), Some(old)) =
            (new.inspect_err(|cause| host.reject_edit(cause)), &mut self.occupant)
        else {
            return self.reinstate(host);
        };
        let drained = old.call(emitter, |instance, emitter| instance.drain(emitter));
        self.predecessor = self.occupant.replace(new);
        // The edit may be what mends it.
        drained.0.err().iter().for_each(|cause| (host.bus.warn)(cause));
        Ok(())
    }

    /// Has properties read from the occupant again.
    fn reinstate(&mut self, host: &Host) -> Result<()> {
        self.occupant.iter_mut().for_each(|occupant| occupant.version = None);
        self.prepare(host)
    }

    fn attempt<T>(
        &mut self,
        host: &Host,
        frames: usize,
        emitter: &mut dyn Emitter,
        hook: impl FnOnce(&mut dyn Instance, &mut dyn Emitter) -> Result<T>,
    ) -> Result<Attempt<T>> {
        self.prepare(host)?;
        if self.contract.plan.reloads {
            let edition = host.edition(&self.contract);
            if std::mem::replace(&mut self.edition, edition) != edition {
                self.swap(host, emitter)?;
            }
        }
        let occupant = self.occupant.as_mut().expect("just prepared");
        let (outcome, nanoseconds) = occupant.call(emitter, hook);
        host.stats.count_call(frames, nanoseconds);
        match (outcome, self.predecessor.take()) {
            (Ok(value), old) => {
                old.into_iter().for_each(|old| old.dismiss(host));
                Ok(Attempt::Done(value))
            }
            (Err(cause), Some(old)) if cause.kind() == ErrorKind::Hook => {
                host.reject_edit(&cause);
                self.occupant.replace(old).into_iter().for_each(|new| new.dismiss(host));
                self.reinstate(host).map(|()| Attempt::Withdrawn)
            }
            (Err(cause), _) => {
                self.occupant.take_if(|occupant| occupant.instance.is_lost());
                match cause.kind() {
                    ErrorKind::Hook => Ok(Attempt::Failed(cause)),
                    _ => Err(cause),
                }
            }
        }
    }

    fn count_shared(&self, host: &Host, written: &[Frame]) {
        if self.contract.access == Access::Write {
            for _ in written.iter().filter(|frame| frame.buffer.is_shared()) {
                host.stats.copies.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    pub(crate) fn process(
        &mut self,
        host: &Host,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Attempt<Disposition>> {
        self.count_shared(host, &frames[..1]);
        self.attempt(host, frames.len(), emitter, |instance, to| instance.process(frames, to))
    }

    pub(crate) fn process_each(
        &mut self,
        host: &Host,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Attempt<Vec<Disposition>>> {
        self.count_shared(host, frames);
        self.attempt(host, frames.len(), emitter, |instance, to| instance.process_each(frames, to))
    }

    /// Only a source's step has a disposition, and its last has none.
    pub(crate) fn obey(
        &mut self,
        host: &Host,
        order: Order,
        emitter: &mut dyn Emitter,
    ) -> Result<Option<Disposition>> {
        let may_forgive = self.contract.plan.drops_failures;
        if self.occupant.take_if(|one| may_forgive && one.instance.is_lost()).is_some() {
            (host.bus.warn)(&error!(
                Hook,
                "a worker of {} ended between frames", self.contract.class
            ));
        }
        let outcome = match order {
            Order::Flush => self.flush().map(|()| None),
            Order::Drain => {
                self.prepare(host)?;
                let occupant = self.occupant.as_mut().expect("just prepared");
                occupant.call(emitter, |instance, to| instance.drain(to)).0.map(|()| None)
            }
            Order::Produce => match self.attempt(host, 1, emitter, |one, to| one.produce(to))? {
                Attempt::Done(disposition) => Ok(disposition),
                Attempt::Failed(cause) => return Err(cause),
                Attempt::Withdrawn | Attempt::Bypassed(_) => Ok(Some(Disposition::Consumed)),
            },
        };
        match outcome {
            Err(cause) if self.forgives(host, &cause) => {
                self.occupant = None;
                Ok(None)
            }
            outcome => outcome,
        }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.occupant.as_mut().map_or(Ok(()), |occupant| occupant.notify(Lifecycle::Flush))
    }

    pub(crate) fn stop(self) -> Result<()> {
        self.occupant.map_or(Ok(()), Occupant::stop)
    }
}

impl Occupant {
    fn catch_up(&mut self, host: &Host, is_first: bool) -> Result<()> {
        let version = Some(host.version.load(Ordering::Acquire));
        if std::mem::replace(&mut self.version, version) == version {
            return Ok(());
        }
        let attributes = self.instance.attributes();
        let (new, heard) = host.config.lock().values.since(self.heard);
        self.heard = heard;
        let outcome = self.watch.untimed(|| {
            new.iter().try_for_each(|(property, value)| attributes.set(property, value))
        });
        let mut config = host.config.lock();
        let replaced = is_first.then(|| {
            config.values.heard = heard;
            config.values.instance.replace(attributes)
        });
        // Freeing an instance takes the GIL.
        drop((config, replaced));
        outcome
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.watch.untimed(|| self.instance.notify(event))
    }

    /// Also returns the nanoseconds spent in the hook, which leaves out those spent downstream.
    fn call<T>(
        &mut self,
        emitter: &mut dyn Emitter,
        hook: impl FnOnce(&mut dyn Instance, &mut dyn Emitter) -> Result<T>,
    ) -> (Result<T>, u64) {
        let mut timed = Timed { emitter, watch: &self.watch, nanoseconds: 0 };
        self.watch.enter();
        let outcome = hook(&mut *self.instance, &mut timed);
        let nanoseconds = timed.nanoseconds + self.watch.leave();
        (self.watch.verdict(outcome), nanoseconds)
    }

    /// It is not watched, since a pipeline that is ending must let it finish.
    fn stop(mut self) -> Result<()> {
        if self.instance.is_lost() { Ok(()) } else { self.instance.notify(Lifecycle::Stop) }
    }

    /// Stops an instance that another has replaced.
    fn dismiss(self, host: &Host) {
        if let Err(cause) = self.stop() {
            (host.bus.warn)(&cause);
        }
    }
}

/// Stops the watch while a result goes out.
struct Timed<'a> {
    emitter: &'a mut dyn Emitter,
    watch: &'a Watchdog,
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
        self.nanoseconds += self.watch.leave();
        let flow = match self.watch.has_expired() {
            true => ControlFlow::Break(()),
            false => self.emitter.emit(emission),
        };
        self.watch.enter();
        flow
    }
}
