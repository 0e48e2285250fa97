//! One run of an element: every decision about order, workers, batches, lateness and draining.
//!
//! A call is made inline, or is [dispatched](dispatch) to the workers with a place in the
//! [`output_queue`]. Either way, its results take the same path through [`delivery`].

pub(crate) mod backend;
mod background;
mod busy;
mod delivery;
mod dispatch;
mod error_policy;
mod hold;
mod output_queue;
mod pusher;
pub mod rounds;
mod sideways;
mod skip;
mod time;

use std::iter;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use pyml_catalogue::{Convention, Role};
use pyml_media::{Format, Frame, OwnedFrame, Result};

use self::backend::{Backend, Flow, Input, NoOutlet, Outlet, Slot};
use self::busy::{Backlogs, Droppable};
use self::delivery::{Delivery, Lead, check, fail};
use self::dispatch::{Item, Pending, own};
use self::hold::{Arrival, Held};
use self::output_queue::OutputQueue;
use self::sideways::Sideways;
use self::skip::{Schedules, Turn};
use self::time::latency::Latency;
use self::time::qos::Qos;
use crate::objects::{self, Objects};
use crate::runtime::{Emitter, StreamEvent};
use crate::workers::call::Call;
use crate::workers::pool::WorkerPool;
use crate::workers::slot::{CallResult, Command, InstanceSlot, Outcome, Run};
use crate::{Clock, Contract, Host, Setting, log};

type Starter = Box<dyn FnOnce() -> Result<()> + Send>;

/// Frames, events and [`drain`](Self::drain) must come from one thread at a time.
/// [`flush_start`](Self::flush_start), [`report_qos`](Self::report_qos) and the questions may come from any.
pub struct Driver<B: Backend> {
    run: Run,
    /// Empty while hooks run inline.
    pool: OnceLock<WorkerPool>,
    queue: OutputQueue<Item<B>, B::Error>,
    output_thread: Mutex<Option<JoinHandle<()>>>,
    /// Starts that thread, for a class that gets its worker with the first frame.
    output_starter: Mutex<Option<Starter>>,
    delivery: Mutex<Delivery<B>>,
    qos: Qos,
    latency: Latency,
    backlogs: Mutex<Backlogs<B>>,
    schedules: Mutex<Schedules>,
    objects: Mutex<Objects>,
    /// Whether the class is a companion that holds frames, and for how many nanoseconds.
    holds: AtomicBool,
    hold_time: AtomicU64,
    held: Mutex<Held<B>>,
    /// Whether a frame has come that `when-busy` may drop, and whether one has been.
    drops: AtomicBool,
    has_dropped: AtomicBool,
    /// Whether a frame has come since the last drain or flush.
    has_had_frames: AtomicBool,
}

impl<B: Backend> Driver<B> {
    /// `contract` is what [`Host::prepare`] returned. Instances are made when they are first needed.
    pub fn new(host: Arc<Host>, contract: Arc<Contract>, clock: Arc<dyn Clock>) -> Arc<Self> {
        log!(host.bus, Debug, "running {}: {}", contract.class, contract.plan);
        let run = Run { host, contract, clock, pace: Arc::default() };
        let pool = run.contract.plan.has_workers().then(|| WorkerPool::new(run.clone()));
        let (drops, has_dropped, has_had_frames) = Default::default();
        Arc::new(Self {
            pool: pool.map(OnceLock::from).unwrap_or_default(),
            queue: OutputQueue::new(),
            output_thread: Mutex::new(None),
            output_starter: Mutex::new(None),
            delivery: Mutex::new(Delivery::new(run.clone())),
            qos: Qos::default(),
            latency: Latency::default(),
            backlogs: Mutex::new(Backlogs::new()),
            schedules: Mutex::default(),
            objects: Mutex::default(),
            holds: AtomicBool::new(false),
            hold_time: AtomicU64::new(0),
            held: Mutex::default(),
            drops,
            has_dropped,
            has_had_frames,
            run,
        })
    }

    /// Starts a companion at once, so that a file or a setting that is wrong stops the start.
    /// A Python class starts with its first frame, on the thread that calls its hooks.
    pub fn start(&self) -> Result<()> {
        if self.run.contract.is_builtin {
            self.delivery.lock().slot.prepare()?;
            self.ask_hold_time();
        }
        Ok(())
    }

    /// Has the class work on a frame, unless that is late. With workers, this waits only for room.
    pub fn push(&self, mut input: Input<B>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        if let Some(time) = input.running_time.filter(|time| self.qos.is_late(*time))
            && self.may_drop_late(&input)
        {
            let host = &self.run.host;
            log!(host.bus, Debug, "dropping the frame with {}, which is late", input.timing);
            host.stats().count_drop(input.stream);
            outlet.late(self.qos.count_drop(input.timing, time));
            return Ok(());
        }
        input.discont |= self.qos.count_processed();
        self.push_round(input, Vec::new(), true, outlet)
    }

    fn may_drop_late(&self, input: &Input<B>) -> bool {
        // A slow class that gets only the newest frames would be no earlier with fewer.
        let is_shedding =
            Droppable::of(input, &self.run).is_some_and(|it| it.outruns_class(&self.run));
        input.format().video().is_some()
            && self.run.host.flag(Setting::Qos)
            && self.run.host.allows_late_drops(input.is_live)
            && !is_shedding
    }

    /// Makes one call with a frame from each of several inputs. Only the `first` has results,
    /// and it is itself pushed only if it `may_forward`.
    pub fn push_round(
        &self,
        mut first: Input<B>,
        mut others: Vec<Input<B>>,
        may_forward: bool,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        let droppable = Droppable::of(&first, &self.run)
            .filter(|_| others.iter().all(|other| Droppable::of(other, &self.run).is_some()));
        if let Some(frame) = droppable
            && self.gives_way(&[frame], may_forward)?
        {
            self.drop_unseen(frame.stream);
            self.backlogs.lock().leave(&self.run);
            return Ok(());
        }
        let lead = Lead { may_forward, ..self.admit(&mut first, &mut others, false)? };
        if self.keeps_order() {
            let mut arrival = Arrival::default();
            if !self.has_workers() {
                self.note_arrival(&first, &mut arrival)?;
            }
            let background = self.background_job(&first, &mut others, &lead, outlet)?;
            let (job, pending) = Self::job(first, others, lead, outlet);
            if let Some(job) = background {
                return self.submit_in_background(Call::Single(job), vec![pending], outlet);
            }
            if !self.has_workers() {
                let flow = self.hold(job.map(Call::Single), vec![pending], arrival, outlet);
                droppable.inspect(|_| self.backlogs.lock().leave(&self.run));
                return flow;
            }
            return self.submit(job.map(Call::Single), vec![pending], droppable.as_slice(), outlet);
        }
        let Input {
            buffer, stream, timing, segment, rotation, is_live, discont, analytics, ..
        } = first;
        let flow = self.deliver_frame(&buffer, &lead, outlet, |slot, emitter| {
            if let Some(disposition) = lead.bypass {
                return (slot.prepare().map(|()| Outcome::Bypassed(disposition)), analytics);
            }
            let frame = Frame {
                buffer: &buffer,
                format: rotation.upright.as_ref().unwrap_or_else(|| B::input_format(&buffer)),
                timing,
                segment,
                orientation: rotation.orientation,
                is_live,
                discont,
                stream,
                due: None,
                analytics,
            };
            let mut call = |frames: &mut [Frame]| {
                let outcome = slot.process(frames, lead.visit.as_deref(), emitter);
                slot.end_call();
                (outcome, frames[0].analytics.take())
            };
            if others.is_empty() {
                return call(&mut [frame]);
            }
            let mut others: Vec<_> = others.into_iter().map(|other| own(other).0).collect();
            call(
                &mut iter::once(frame)
                    .chain(others.iter_mut().map(OwnedFrame::frame))
                    .collect::<Vec<_>>(),
            )
        });
        droppable.inspect(|_| self.backlogs.lock().leave(&self.run));
        flow
    }

    /// Makes one call with the frames of a muxer's batch. Each one's results take its own route.
    pub fn push_muxed(&self, mut slots: Vec<Slot<B>>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let droppable = slots.iter().filter_map(|slot| match slot {
            Slot::Frame(input) => Droppable::of(input, &self.run),
            _ => None,
        });
        let mut droppable = Vec::from_iter(droppable);
        self.share_class(&mut droppable);
        let is_stale = !droppable.is_empty() && self.gives_way(&droppable, true)?;
        if !droppable.is_empty() && !self.has_workers() {
            self.defer_or_resume(&mut slots, &droppable, is_stale);
        }
        let (mut jobs, mut background, mut item) = (Vec::new(), Vec::new(), Vec::new());
        let (holds, mut arrival) = (self.holds.load(Relaxed), Arrival::default());
        for slot in slots {
            item.push(match slot {
                Slot::Event(event) => Pending::Event(event),
                Slot::End(event) => Pending::EndOfBatch(event),
                Slot::Frame(mut input) => {
                    let lead = self.admit(&mut input, &mut [], true)?;
                    if holds {
                        self.note_arrival(&input, &mut arrival)?;
                    }
                    background.extend(self.background_job(
                        &input,
                        &mut Vec::new(),
                        &lead,
                        outlet,
                    )?);
                    let (job, pending) = Self::job(input, Vec::new(), lead, outlet);
                    jobs.extend(job);
                    pending
                }
            });
        }
        if !background.is_empty() {
            background.append(&mut jobs);
            return self.submit_in_background(Call::Muxed(background), item, outlet);
        }
        let call = (!jobs.is_empty()).then_some(Call::Muxed(jobs));
        if self.has_workers() {
            return self.submit(call, item, &droppable, outlet);
        }
        check::<B>(&self.run.host)?;
        // A call for a file's frames alone is no wait for upstream either.
        self.backlogs.lock().enter(&self.run);
        let flow = if holds {
            self.hold(call, item, arrival, outlet)
        } else {
            call.into_iter().for_each(|call| call.run(&mut self.delivery.lock().slot));
            self.deliver(item, outlet)
        };
        self.backlogs.lock().leave(&self.run);
        flow
    }

    /// Sends an event after all that came before it, and does not hold the workers up for that.
    pub fn event(&self, event: B::Event, outlet: &mut impl Outlet<B>) -> Flow<B> {
        if self.holds.load(Relaxed) {
            return self.hold_in_order(Pending::Event(event), outlet);
        }
        if !self.has_workers() {
            return outlet.event(event);
        }
        self.wait_for_place(outlet)?;
        self.enqueue(None, vec![Pending::Event(event)])
    }

    /// Tells a companion of an event, before that is sent on. Its outputs take `route`.
    pub fn announce(
        &self,
        event: StreamEvent,
        route: &B::Route,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        if !self.run.contract.is_builtin {
            return Ok(());
        }
        if let StreamEvent::Gap(pts) = event {
            self.release_for_gap(pts, outlet)?;
        }
        self.delivery.lock().command(Command::Event(event), None, route, outlet).map(drop)
    }

    /// Waits until all that has come has left, as before new caps. A batch does not wait to fill.
    pub fn settle(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.release_all(outlet)?;
        self.settle_workers(outlet)
    }

    /// The same, except for the frames that a companion holds, whose source does not miss them.
    pub fn settle_workers(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let Some(pool) = self.pool.get() else { return Ok(()) };
        pool.close_batch();
        self.wait(0, outlet)
    }

    /// Settles, and has times start afresh with the next frame.
    pub fn new_segment(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.settle(outlet)?;
        self.delivery.lock().restart_times();
        Ok(())
    }

    /// Whether a class may hold frames whose times would mean something else in a new segment or
    /// stream. If so, the backend is to [`drain`](Self::drain) it before that begins.
    pub fn needs_drain(&self) -> bool {
        self.has_had_frames.load(Relaxed)
            && !self.run.contract.is_builtin
            && self.run.host.role != Role::Sink
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub fn produce(&self, route: &B::Route, outlet: &mut impl Outlet<B>) -> Flow<B, bool> {
        self.delivery.lock().command(Command::Produce, self.pool.get(), route, outlet)
    }

    /// One of a muxer's streams has ended or left, so what was kept for it is drained and freed.
    pub fn end_stream(&self, stream: usize, outlet: &mut impl Outlet<B>) -> Flow<B> {
        log!(self.run.host.bus, Debug, "stream {stream} has ended");
        self.drop_deferred(Some(stream));
        self.objects.lock().forget(Some(stream));
        self.schedules.lock().forget(stream);
        if self.holds.load(Relaxed) {
            return self.hold_in_order(Pending::EndOfStream(stream), outlet);
        }
        let item = vec![Pending::EndOfStream(stream)];
        if !self.has_workers() {
            return self.deliver(item, outlet);
        }
        self.enqueue(None, item)?;
        // The stream's instance must be gone before another stream with its number has a frame.
        if self.run.contract.convention == Convention::G2g { self.settle(outlet) } else { Ok(()) }
    }

    /// The stream has ended, so every instance gives up what it holds. Behind a muxer that takes
    /// the route of its own stream, and otherwise `route`. It is delivered on the same thread as
    /// frames are, to which the next element's class may be bound.
    pub fn drain(&self, route: B::Route, outlet: &mut impl Outlet<B>) -> Flow<B> {
        log!(self.run.host.bus, Debug, "draining {}", self.run.contract.class);
        self.has_had_frames.store(false, Relaxed);
        self.drop_deferred(None);
        self.objects.lock().forget(None);
        self.release_all(outlet)?;
        let item = vec![Pending::Drain(route)];
        if !self.has_workers() {
            return self.deliver(item, outlet);
        }
        self.enqueue(None, item)?;
        self.settle(outlet)?;
        self.queue.take_error()
    }

    /// Discards what the workers have, wakes whoever waits here, and refuses more.
    pub fn flush_start(&self) {
        let (discarded, bus) = (self.queue.flush(), &self.run.host.bus);
        log!(*bus, Debug, "flushing, which discards {discarded} queued frames and events");
        self.run.host.cancellation.cancel_tasks(true);
        self.pool.get().into_iter().for_each(WorkerPool::close_batch);
    }

    /// Ends a flush, or is all of one. Instances hear of it, and a stream that had failed runs again.
    pub fn flush_stop(&self) -> Flow<B> {
        self.flush_start();
        let held = std::mem::take(&mut *self.held.lock());
        drop(held);
        *self.schedules.lock() = Schedules::default();
        self.settle(&mut &NoOutlet)?;
        self.queue.resume();
        self.qos.reset();
        self.objects.lock().forget(None);
        *self.backlogs.lock() = Backlogs::new();
        self.has_had_frames.store(false, Relaxed);
        self.run.host.clear_failure();
        let mut delivery = self.delivery.lock();
        let flushed = delivery.flush(self.pool.get());
        // Not sooner, or a call from before the flush could begin after all.
        self.run.host.cancellation.end_flush();
        flushed.map_err(|cause| fail::<B>(&self.run.host, &cause))
    }

    /// Ends the run, and stops the instances. The caller reports any error.
    pub fn stop(&self) -> Result<()> {
        let Run { host, contract, .. } = &self.run;
        log!(host.bus, Debug, "stopping {}: {}", contract.class, host.stats());
        self.queue.close();
        self.queue.flush();
        host.cancellation.cancel_tasks(true);
        self.pool.get().into_iter().for_each(WorkerPool::close_batch);
        let (thread, starter) =
            (self.output_thread.lock().take(), self.output_starter.lock().take());
        // A panic has been printed.
        drop((thread.map(JoinHandle::join), starter));
        *self.held.lock() = Held::default();
        let mut delivery = self.delivery.lock();
        delivery.carrier.forget(None);
        host.finish();
        self.pool.get().map_or(Ok(()), WorkerPool::stop).and(delivery.slot.stop())
    }

    /// A sink showed the frame at `running_time` so many nanoseconds late, or early if negative.
    pub fn report_qos(&self, running_time: u64, lateness: i64) {
        self.qos.report(running_time, lateness);
    }

    /// It can turn true with the first frame.
    #[inline]
    pub fn has_workers(&self) -> bool {
        self.pool.get().is_some()
    }

    /// Whether frames may leave after their call has returned, so that an event must go through
    /// [`event`](Self::event) or follow a [`settle`](Self::settle).
    #[inline]
    pub fn keeps_order(&self) -> bool {
        self.has_workers() || self.holds.load(Relaxed)
    }

    /// How many frames were dropped for lateness.
    pub fn late_count(&self) -> u64 {
        self.qos.dropped()
    }

    /// The longest that a frame of `input` is held. [`Bus::latency_changed`](crate::Bus::latency_changed)
    /// says when to ask again.
    pub fn latency(&self, input: Option<&Format>) -> Duration {
        let held = Duration::from_nanos(self.hold_time.load(Relaxed));
        self.latency.get(self.run.contract.plan.latency(input)) + held
    }

    /// Brings the boxes to their frames as the class sees them, and applies `only-on`.
    #[inline]
    fn admit(
        &self,
        first: &mut Input<B>,
        others: &mut [Input<B>],
        is_muxed: bool,
    ) -> Flow<B, Lead<B>> {
        let Run { host, contract, clock, pace } = &self.run;
        let arrive = |input: &mut Input<B>| {
            if let Some(analytics) = &mut input.analytics {
                analytics.arrive(B::input_format(&input.buffer).geometry());
                if analytics.lost_at.is_some() {
                    host.admit_lost_boxes(analytics);
                }
            }
            Sideways::make_upright(input)
        };
        let sideways = arrive(first);
        others.iter_mut().for_each(|other| _ = arrive(other));
        self.has_had_frames.store(true, Relaxed);
        let found = iter::once(&*first).chain(&*others).flat_map(|input| &input.analytics);
        let bypasses = host.bypasses(found).map_err(|cause| fail::<B>(host, &cause))?;
        let visit = contract.objects.as_ref().map(|filter| {
            let Input { stream, timing, segment, .. } = *first;
            let (format, analytics) = (first.format(), first.analytics.as_deref());
            self.objects
                .lock()
                .admit(objects::Arrival { stream, timing, segment, format, analytics }, filter)
        });
        let visit = visit.transpose().map_err(|cause| fail::<B>(host, &cause))?;
        let skipping =
            host.may_skip().then(|| self.schedules.lock().admit(&self.run, first, bypasses));
        let bypasses = skipping.as_ref().map_or(bypasses, |it| it.turn != Turn::Seen);
        let Input { stream, timing, is_live, discont, .. } = *first;
        if is_live {
            pace.is_wanted.store(true, Relaxed);
        }
        let is_timed = is_muxed || self.has_workers() || pace.is_wanted.load(Relaxed);
        Ok(Lead {
            route: first.route.clone(),
            stream,
            is_muxed,
            timing,
            arrived: is_timed.then(|| clock.now()),
            live_interval: is_live.then(|| first.interval()),
            discont,
            may_forward: true,
            bypass: bypasses.then(|| contract.when_not_called()),
            sideways,
            skipping,
            visit,
        })
    }

    fn deliver_frame(
        &self,
        buffer: &B::Buffer,
        lead: &Lead<B>,
        outlet: &mut impl Outlet<B>,
        call: impl FnOnce(&mut InstanceSlot, &mut dyn Emitter) -> CallResult,
    ) -> Flow<B> {
        let kept = self.delivery.lock().frame(buffer, lead, outlet, call)?;
        if let Some(interval) = lead.live_interval.filter(|_| self.run.host.role != Role::Sink)
            && !self.run.contract.plan.skips_when_busy()
        {
            self.latency.update(&self.run, interval);
        }
        // The lock is free by now, so downstream may seek or end the stream from within this push.
        kept.map_or(Ok(()), |(analytics, discont)| {
            outlet.forward(&lead.route, buffer, analytics, discont)
        })
    }
}
