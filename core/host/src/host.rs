//! One hosted element, from the start of a run to its end.

mod config;
mod reload;
mod seat;
mod tolerance;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pyml_catalogue::{Entry, Role};
use pyml_media::{Analytics, Error, Frame, Outlet, Result, Timing, error};

use self::config::Config;
use self::reload::Edits;
pub(crate) use self::seat::{Attempt, Seat};
use self::tolerance::Tolerance;
use crate::crew::{Batch, Crew, Order};
use crate::runtime::{Disposition, Emitter, Poster};
use crate::timeline::Timeline;
use crate::{Contract, Parcel, Setting, Stats, Target, Ticket};

/// How a host reaches the application, from any thread and without the GIL.
#[derive(Clone)]
pub struct Bus {
    pub post: Poster,
    /// For trouble that the stream outlives.
    pub warn: Arc<dyn Fn(&Error) + Send + Sync>,
    /// For a failure that no call can return, because the call is stuck.
    pub fail: Arc<dyn Fn(&Error) + Send + Sync>,
}

/// The part of an element that is the same on every backend.
///
/// A backend sets properties, calls [`prepare`](Self::prepare), negotiates from
/// the contract, and then feeds frames until it calls [`stop`](Self::stop). If
/// the plan has a crew, it [submits](Self::submit) them, and [collects](Self::collect)
/// the results in the same order. Properties may be set and read from any thread at any time.
pub struct Host {
    me: Weak<Self>,
    role: Role,
    /// The class of a named element.
    entry: Option<Arc<Entry>>,
    bus: Bus,
    stats: Arc<Stats>,
    /// Never held while calling Python, so a thread with the GIL may wait for it.
    config: Mutex<Config>,
    /// Counts the changes to `config`, so that a frame need not take its lock.
    version: AtomicU64,
    /// Whether `only-on` is set.
    is_choosy: AtomicBool,
    edits: Edits,
    crew: Mutex<Option<Arc<Crew>>>,
    /// Held while results go out, which keeps an inline instance's hooks from overlapping.
    run: Mutex<Option<Run>>,
}

struct Run {
    contract: Arc<Contract>,
    /// The inline instance's.
    seat: Seat,
    timeline: Timeline,
    tolerance: Tolerance,
}

impl Host {
    /// A host for the class of `entry`, or else for the one that `module` and `class` name.
    pub fn new(role: Role, entry: Option<Arc<Entry>>, bus: Bus) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            role,
            config: Mutex::new(Config::new(entry.as_deref())),
            entry,
            bus,
            stats: Arc::default(),
            version: AtomicU64::new(0),
            is_choosy: AtomicBool::new(false),
            edits: Edits::default(),
            crew: Mutex::new(None),
            run: Mutex::new(None),
        })
    }

    /// Of the present run, or else of the last.
    pub fn stats(&self) -> &Arc<Stats> {
        &self.stats
    }

    /// Makes the checks, and fixes the settings for a run.
    pub fn prepare(&self) -> Result<Arc<Contract>> {
        let contract = self.check()?;
        if contract.plan.reloads {
            self.watch_edits()?;
        }
        self.stats.reset();
        self.config.lock().contract = Some(contract.clone());
        Ok(contract)
    }

    fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        let mut slot = self.run.lock();
        let run = match &mut *slot {
            Some(run) => run,
            None => {
                let contract = self.contract()?;
                slot.insert(Run {
                    seat: Seat::new(contract.clone(), true),
                    timeline: Timeline::default(),
                    tolerance: Tolerance::new(&contract.plan),
                    contract,
                })
            }
        };
        work(run)
    }

    /// The workers, which start when they are first needed.
    fn crew(&self) -> Result<Arc<Crew>> {
        let mut slot = self.crew.lock();
        if let Some(crew) = &*slot {
            return Ok(crew.clone());
        }
        let contract = self.config.lock().contract.clone();
        let (contract, me) =
            contract.zip(self.me.upgrade()).ok_or_else(|| error!(Exiting, "the run has ended"))?;
        Ok(slot.insert(Crew::start(&me, &contract)?.into()).clone())
    }

    /// The disposition of a call's frames, if `only-on` keeps them from the class.
    fn bypass<'a>(
        &self,
        contract: &Contract,
        mut analytics: impl Iterator<Item = &'a Arc<Analytics>>,
    ) -> Option<Disposition> {
        let config = self.is_choosy.load(Ordering::Relaxed).then(|| self.config.lock())?;
        let name = config.settings.text(Setting::OnlyOn)?;
        let disposition =
            if contract.output.is_some() { Disposition::Dropped } else { Disposition::Forward };
        (!analytics.any(|found| found.carries(name))).then_some(disposition)
    }

    /// Gives one call's results their times, and applies `on-error`. Returns whether the frame goes on.
    fn conclude(
        &self,
        run: &mut Run,
        (timing, discont): (Timing, bool),
        outlet: &mut dyn Outlet,
        call: impl FnOnce(&mut Seat, &mut dyn Emitter) -> Result<Attempt<Disposition>>,
    ) -> Result<bool> {
        let mut stamper = run.timeline.during(timing, discont, outlet);
        let disposition = run.tolerance.judge(self, call(&mut run.seat, &mut stamper)?)?;
        stamper.finish(disposition);
        Ok(disposition == Disposition::Forward)
    }

    /// Runs the class on one frame, or on one from each input. Returns whether the
    /// backend is to send the first frame on. After an error, no frame may go on.
    pub fn process(&self, frames: &mut [Frame], outlet: &mut dyn Outlet) -> Result<bool> {
        frames.iter_mut().for_each(|frame| arrive(&mut frame.analytics, frame.format));
        self.with_run(|run| {
            let bypass = self.bypass(&run.contract, frames.iter().flat_map(|one| &one.analytics));
            self.conclude(run, (frames[0].timing, frames[0].discont), outlet, |seat, emitter| {
                match bypass {
                    Some(disposition) => {
                        seat.prepare(self).map(|()| Attempt::Bypassed(disposition))
                    }
                    None => seat.process(self, frames, emitter),
                }
            })
        })
    }

    /// Hands the crew one frame, or one from each input, and returns at once.
    pub fn submit(&self, mut parcels: Vec<Parcel>, target: Target) -> Result<Ticket> {
        let crew = self.crew()?;
        parcels.iter_mut().for_each(|one| arrive(&mut one.analytics, &one.format));
        let bypass = self.bypass(&crew.contract, parcels.iter().flat_map(|one| &one.analytics));
        Ok(crew.submit(parcels, target, bypass))
    }

    /// Has one call work on a frame of each of several streams, and returns a ticket for
    /// each frame. With no crew, the call is made here and now.
    pub fn submit_each(&self, frames: Vec<(Parcel, Target)>) -> Result<Vec<Ticket>> {
        let (contract, mut batch) = (self.contract()?, Batch::default());
        let add = |(mut parcel, target): (Parcel, Target)| {
            arrive(&mut parcel.analytics, &parcel.format);
            let bypass = self.bypass(&contract, parcel.analytics.iter());
            batch.add(parcel, target, bypass)
        };
        let tickets = frames.into_iter().map(add).collect();
        if contract.plan.has_crew() {
            batch.submit(&*self.crew()?);
            return Ok(tickets);
        }
        self.with_run(|run| {
            batch.run(self, &mut run.seat);
            Ok(tickets)
        })
    }

    /// No more frames are coming for now, so a batch that is not full should not wait.
    pub fn hurry(&self) {
        self.crew.lock().iter().for_each(|crew| crew.hurry());
    }

    /// Hands on a submitted frame's results as they come. Returns whether it goes on, and its analytics.
    pub fn collect(
        &self,
        mut ticket: Ticket,
        outlet: &mut dyn Outlet,
    ) -> Result<(bool, Option<Arc<Analytics>>)> {
        let forward = self.with_run(|run| {
            let input = (ticket.timing, ticket.discont);
            self.conclude(run, input, outlet, |_, emitter| ticket.redeem(emitter))
        })?;
        Ok((forward, ticket.analytics.take()))
    }

    /// Has every instance carry out an order, and hands on their results in turn.
    fn order(
        &self,
        run: &mut Run,
        order: Order,
        outlet: &mut dyn Outlet,
    ) -> Result<Option<Disposition>> {
        let crew = run.contract.plan.has_crew().then(|| self.crew()).transpose()?;
        let target = Target::of(outlet);
        let mut stamper = run.timeline.after(outlet);
        let disposition = match crew {
            Some(crew) => crew.order(order, &target, &mut stamper)?,
            None => run.seat.obey(self, order, &mut stamper)?,
        };
        if let Some(disposition) = disposition {
            stamper.finish(disposition);
        }
        Ok(disposition)
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub fn produce(&self, outlet: &mut dyn Outlet) -> Result<bool> {
        self.with_run(|run| Ok(self.order(run, Order::Produce, outlet)?.is_some()))
    }

    /// The stream has ended, and every ticket has been collected.
    pub fn drain(&self, outlet: &mut dyn Outlet) -> Result<()> {
        self.with_run(|run| {
            run.tolerance.end()?;
            self.order(run, Order::Drain, outlet).map(drop)
        })
    }

    /// Times start afresh with the next frame.
    pub fn new_segment(&self) {
        if let Some(run) = &mut *self.run.lock() {
            run.timeline = Timeline::default();
        }
    }

    /// A seek has thrown away all data that was under way, and every ticket.
    pub fn flush(&self) -> Result<()> {
        self.new_segment();
        let crew = self.crew.lock().clone();
        match crew {
            Some(crew) => crew.flush(),
            None => self.run.lock().as_mut().map_or(Ok(()), |run| run.seat.flush()),
        }
    }

    /// Ends the run, once every ticket has been dropped. The next one gets new instances.
    pub fn stop(&self) -> Result<()> {
        let run = self.run.lock().take();
        self.config.lock().contract = None;
        let crew = self.crew.lock().take();
        crew.map_or(Ok(()), |crew| crew.stop()).and(run.map_or(Ok(()), |run| run.seat.stop()))
    }
}

fn arrive(analytics: &mut Option<Arc<Analytics>>, format: &pyml_media::Format) {
    if let Some(analytics) = analytics {
        analytics.arrive(format.geometry());
    }
}
