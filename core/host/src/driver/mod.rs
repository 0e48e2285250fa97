//! One run of an element: every decision about order, workers, batches, lateness and draining.
//!
//! A call is made inline, or becomes a job for the workers with a place in the [`output_queue`].
//! Either way, its results take the same path through [`delivery`].

pub(crate) mod backend;
mod delivery;
mod error_policy;
mod output_queue;
mod qos;
pub mod rounds;
mod sideways;
mod timeline;

use std::iter;
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use pyml_media::{Format, Frame, OwnedFrame, Result, error};

use self::backend::{Backend, Flow, Input, NoOutlet, Outlet, Slot};
use self::delivery::{CallResult, Delivery, Lead, check, fail};
use self::output_queue::OutputQueue;
use self::qos::Qos;
use self::sideways::Sideways;
use self::timeline::Timeline;
use crate::runtime::{Disposition, Emitter, STACK_BYTES, StreamEvent};
use crate::workers::call::Call;
use crate::workers::job::{Job, JobHandle};
use crate::workers::pool::WorkerPool;
use crate::workers::slot::{Command, InstanceSlot, Outcome, Run};
use crate::{Clock, Contract, Host, Setting, Target, log};

/// Something that is to leave. The parts of a muxer's batch leave together.
enum Pending<B: Backend> {
    Frame(Arc<B::Buffer>, Lead<B>, JobHandle),
    Event(B::Event),
    Drain(B::Route),
}

/// Frames, events and [`drain`](Self::drain) must come from one thread at a time.
/// [`flush_start`](Self::flush_start), [`report_qos`](Self::report_qos) and the questions may come from any.
pub struct Driver<B: Backend> {
    host: Arc<Host>,
    contract: Arc<Contract>,
    /// `None` if hooks run inline.
    pool: Option<WorkerPool>,
    queue: OutputQueue<Vec<Pending<B>>, B::Error>,
    output_thread: Mutex<Option<JoinHandle<()>>>,
    delivery: Mutex<Delivery>,
    qos: Qos,
    /// The route of the last frame that came in a muxer's batch.
    last_muxed: Mutex<Option<B::Route>>,
}

impl<B: Backend> Driver<B> {
    /// `contract` is what [`Host::prepare`] returned. Instances are made when they are first needed.
    pub fn new(host: Arc<Host>, contract: Arc<Contract>, clock: Arc<dyn Clock>) -> Arc<Self> {
        log!(host.bus, Debug, "running {}: {}", contract.class, contract.plan);
        let run = Run { host: host.clone(), contract: contract.clone(), clock };
        Arc::new(Self {
            pool: contract.plan.has_workers().then(|| WorkerPool::new(run.clone())),
            queue: OutputQueue::new(),
            output_thread: Mutex::new(None),
            delivery: Mutex::new(Delivery::new(run)),
            qos: Qos::default(),
            last_muxed: Mutex::new(None),
            host,
            contract,
        })
    }

    /// Starts a companion at once, so that a file or a setting that is wrong stops the start.
    /// A Python class starts with its first frame, on the thread that calls its hooks.
    pub fn start(&self) -> Result<()> {
        if self.contract.is_builtin { self.delivery.lock().slot.prepare() } else { Ok(()) }
    }

    /// Has a thread deliver the workers' results as soon as they are ready, if there are workers.
    /// A backend that cannot push from another thread calls [`deliver_ready`](Self::deliver_ready).
    pub fn start_output_thread<O>(self: &Arc<Self>, outlet: Arc<O>) -> Result<()>
    where
        O: Send + Sync + 'static,
        for<'a> &'a O: Outlet<B>,
    {
        if self.pool.is_some() {
            let this = self.clone();
            let serve = move || this.queue.serve(|item| this.deliver(item, &mut &*outlet));
            // The next element may call a class on it.
            let builder = thread::Builder::new().name("pyml-output".into()).stack_size(STACK_BYTES);
            let thread = builder.spawn(serve);
            let thread =
                thread.map_err(|cause| error!(Memory, "cannot start a thread: {cause}"))?;
            *self.output_thread.lock() = Some(thread);
            self.queue.expect_thread();
        }
        Ok(())
    }

    /// Has the class work on a frame, unless that is late. With workers, this waits only for room.
    pub fn push(&self, mut input: Input<B>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        if let Some(time) = input.running_time.filter(|time| self.qos.is_late(*time))
            && B::input_format(&input.buffer).video().is_some()
            && self.host.flag(Setting::Qos)
        {
            log!(self.host.bus, Debug, "dropping the frame with {}, which is late", input.timing);
            self.host.stats().count_drop();
            outlet.late(self.qos.count_drop(input.timing, time));
            return Ok(());
        }
        input.discont |= self.qos.count_processed();
        self.push_round(input, Vec::new(), true, outlet)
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
        let (lead, bypass) = self.admit(&mut first, &mut others, may_forward)?;
        if self.pool.is_some() {
            self.wait_for_room(outlet)?;
            let (job, pending) = Self::job(first, others, lead, bypass, outlet);
            return self.enqueue(job.map(Call::Single), vec![pending]);
        }
        let Input { buffer, stream, timing, segment, rotation, discont, analytics, .. } = first;
        self.deliver_frame(&buffer, &lead, outlet, |slot, emitter| {
            if let Some(disposition) = bypass {
                return (slot.prepare().map(|()| Outcome::Bypassed(disposition)), analytics);
            }
            let format = rotation.upright.as_ref().unwrap_or_else(|| B::input_format(&buffer));
            let (buffer, orientation) = (&buffer, rotation.orientation);
            let frame =
                Frame { buffer, format, timing, segment, orientation, discont, stream, analytics };
            let mut call =
                |frames: &mut [Frame]| (slot.process(frames, emitter), frames[0].analytics.take());
            if others.is_empty() {
                return call(&mut [frame]);
            }
            let mut others: Vec<_> = others.into_iter().map(|other| own(other).0).collect();
            call(
                &mut iter::once(frame)
                    .chain(others.iter_mut().map(OwnedFrame::frame))
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// Makes one call with the frames of a muxer's batch. Each one's results take its own route.
    pub fn push_muxed(&self, slots: Vec<Slot<B>>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.wait_for_room(outlet)?;
        let mut jobs = Vec::new();
        let add = |slot: Slot<B>| match slot {
            Slot::Event(event) => Ok(Pending::Event(event)),
            Slot::Frame(mut input) => {
                *self.last_muxed.lock() = Some(input.route.clone());
                let (lead, bypass) = self.admit(&mut input, &mut [], true)?;
                let (job, pending) = Self::job(input, Vec::new(), lead, bypass, outlet);
                jobs.extend(job);
                Ok(pending)
            }
        };
        let item = slots.into_iter().map(add).collect::<Flow<B, _>>()?;
        if self.pool.is_some() {
            return self.enqueue((!jobs.is_empty()).then_some(Call::Muxed(jobs)), item);
        }
        Call::Muxed(jobs).run(&mut self.delivery.lock().slot);
        self.deliver(item, outlet)
    }

    /// Sends an event after all that came before it, and does not hold the workers up for that.
    pub fn event(&self, event: B::Event, outlet: &mut impl Outlet<B>) -> Flow<B> {
        if self.pool.is_none() {
            return outlet.event(event);
        }
        self.wait(self.contract.plan.depth() - 1, outlet)?;
        self.enqueue(None, vec![Pending::Event(event)])
    }

    /// Tells a companion of an event, before that is sent on. Its outputs take `route`.
    pub fn announce(
        &self,
        event: StreamEvent,
        route: &B::Route,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        if !self.contract.is_builtin {
            return Ok(());
        }
        self.delivery.lock().command(Command::Event(event), None, route, outlet).map(drop)
    }

    /// Waits until all that has come has left, as before new caps. A batch does not wait to fill.
    pub fn settle(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let Some(pool) = &self.pool else { return Ok(()) };
        pool.close_batch();
        self.wait(0, outlet)
    }

    /// Settles, and has times start afresh with the next frame.
    pub fn new_segment(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.settle(outlet)?;
        self.delivery.lock().timeline = Timeline::default();
        Ok(())
    }

    /// For a backend with no output thread, after each packet. Delivers results as they become
    /// ready, until none is left or `has_input` says that a packet waits for which there is room.
    /// `has_input` wakes its waker when one arrives, and returns `None` if it cannot tell.
    pub fn deliver_ready(
        &self,
        outlet: &mut impl Outlet<B>,
        has_input: impl Fn(&Waker) -> Option<bool>,
    ) -> Flow<B> {
        let depth = self.contract.plan.depth();
        let is_ready = |item: &Vec<Pending<B>>, waker: &Waker| {
            item.iter().all(|part| !matches!(part, Pending::Frame(.., job) if !job.is_ready(waker)))
        };
        // A lone worker gains little from the next frame, so when in doubt its result comes first.
        let should_yield =
            |held, waker: &Waker| held < depth && has_input(waker).unwrap_or(depth > 2);
        while let Some(item) =
            (depth > 0).then(|| self.queue.take_ready(is_ready, should_yield)).flatten()
        {
            self.deliver(item, outlet)?;
        }
        Ok(())
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub fn produce(&self, route: &B::Route, outlet: &mut impl Outlet<B>) -> Flow<B, bool> {
        self.delivery.lock().command(Command::Produce, self.pool.as_ref(), route, outlet)
    }

    /// The stream has ended, so every instance gives up what it holds. That takes `route`, or
    /// behind a muxer the route of the last frame. It is delivered on the same thread as frames
    /// are, to which the next element's class may be bound.
    pub fn drain(&self, route: B::Route, outlet: &mut impl Outlet<B>) -> Flow<B> {
        log!(self.host.bus, Debug, "draining {}", self.contract.class);
        let item = vec![Pending::Drain(self.last_muxed.lock().clone().unwrap_or(route))];
        if self.pool.is_none() {
            return self.deliver(item, outlet);
        }
        self.enqueue(None, item)?;
        self.settle(outlet)?;
        self.queue.take_error()
    }

    /// Discards what the workers have, wakes whoever waits here, and refuses more.
    pub fn flush_start(&self) {
        let discarded = self.queue.flush();
        log!(self.host.bus, Debug, "flushing, which discards {discarded} queued frames and events");
        self.pool.iter().for_each(WorkerPool::close_batch);
    }

    /// Ends a flush, or is all of one. Instances hear of it, and a stream that had failed runs again.
    pub fn flush_stop(&self) -> Flow<B> {
        self.flush_start();
        self.settle(&mut &NoOutlet)?;
        self.queue.resume();
        self.qos.reset();
        self.host.clear_failure();
        let mut delivery = self.delivery.lock();
        delivery.timeline = Timeline::default();
        let flushed = match &self.pool {
            Some(pool) => pool.flush(),
            None => delivery.slot.flush(),
        };
        flushed.map_err(|cause| fail::<B>(&self.host, &cause))
    }

    /// Ends the run, and stops the instances. The caller reports any error.
    pub fn stop(&self) -> Result<()> {
        log!(self.host.bus, Debug, "stopping {}: {}", self.contract.class, self.host.stats());
        self.queue.close();
        self.queue.flush();
        self.pool.iter().for_each(WorkerPool::close_batch);
        let thread = self.output_thread.lock().take();
        // A panic has been printed.
        let _ = thread.map(JoinHandle::join);
        let mut delivery = self.delivery.lock();
        self.host.finish();
        self.pool.as_ref().map_or(Ok(()), WorkerPool::stop).and(delivery.slot.stop())
    }

    /// A sink showed the frame at `running_time` so many nanoseconds late, or early if negative.
    pub fn report_qos(&self, running_time: u64, lateness: i64) {
        self.qos.report(running_time, lateness);
    }

    pub fn has_workers(&self) -> bool {
        self.pool.is_some()
    }

    /// How many frames were dropped for lateness.
    pub fn late_count(&self) -> u64 {
        self.qos.dropped()
    }

    /// The longest that a frame of `input` is held, while the workers keep up with its stream.
    pub fn latency(&self, input: Option<&Format>) -> Duration {
        self.contract.plan.latency(input)
    }

    /// Brings the boxes to their frames as the class sees them. Also returns the disposition of a
    /// call that `only-on` skips.
    fn admit(
        &self,
        first: &mut Input<B>,
        others: &mut [Input<B>],
        may_forward: bool,
    ) -> Flow<B, (Lead<B>, Option<Disposition>)> {
        let arrive = |input: &mut Input<B>| {
            if let Some(analytics) = &mut input.analytics {
                analytics.arrive(B::input_format(&input.buffer).geometry());
                if analytics.lost_at.is_some() {
                    self.host.admit_lost_boxes(analytics);
                }
            }
            Sideways::make_upright(input)
        };
        let sideways = arrive(first);
        others.iter_mut().for_each(|other| _ = arrive(other));
        let Input { stream, timing, discont, .. } = *first;
        let route = first.route.clone();
        let lead = Lead { route, stream, timing, discont, may_forward, sideways };
        let found = iter::once(&*first).chain(&*others).flat_map(|input| &input.analytics);
        let converts = self.contract.output.is_some();
        let bypasses = self.host.bypasses(found).map_err(|cause| fail::<B>(&self.host, &cause))?;
        let disposition = if converts { Disposition::Dropped } else { Disposition::Forward };
        Ok((lead, bypasses.then_some(disposition)))
    }

    /// A call's job and its place in the output. One that is bypassed only keeps that place.
    fn job(
        first: Input<B>,
        others: Vec<Input<B>>,
        lead: Lead<B>,
        bypass: Option<Disposition>,
        outlet: &impl Outlet<B>,
    ) -> (Option<Job>, Pending<B>) {
        let (frame, buffer) = own(first);
        let format = B::output_format(&lead.route).cloned();
        let frames = iter::once(frame).chain(others.into_iter().map(|other| own(other).0));
        let target = Target { format, has_text_src: outlet.has_text_src() };
        let (mut job, handle) = Job::new(frames.collect(), target);
        if let Some(disposition) = bypass {
            job.results.finish(Ok(Outcome::Bypassed(disposition)), job.frames[0].analytics.take());
        }
        (bypass.is_none().then_some(job), Pending::Frame(buffer, lead, handle))
    }

    fn wait(&self, most: usize, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.queue.wait(most, |item| self.deliver(item, outlet))
    }

    /// Also returns what has gone wrong downstream, or with the class, since the last frame.
    fn wait_for_room(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.queue.take_error()?;
        self.wait(self.contract.plan.depth().saturating_sub(1), outlet)?;
        check::<B>(&self.host)
    }

    fn enqueue(&self, call: Option<Call>, item: Vec<Pending<B>>) -> Flow<B> {
        if let Some(pool) = &self.pool {
            pool.submit(call).map_err(|cause| fail::<B>(&self.host, &cause))?;
        }
        if self.queue.push(item) {
            return Ok(());
        }
        Err(B::flow_error(&error!(Exiting, "the element is flushing")))
    }

    fn deliver_frame(
        &self,
        buffer: &B::Buffer,
        lead: &Lead<B>,
        outlet: &mut impl Outlet<B>,
        call: impl FnOnce(&mut InstanceSlot, &mut dyn Emitter) -> CallResult,
    ) -> Flow<B> {
        let kept = self.delivery.lock().frame(buffer, lead, outlet, call)?;
        // The lock is free by now, so downstream may seek or end the stream from within this push.
        kept.map_or(Ok(()), |(analytics, discont)| {
            outlet.forward(&lead.route, buffer, analytics, discont)
        })
    }

    fn deliver(&self, item: Vec<Pending<B>>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        item.into_iter().try_for_each(|part| match part {
            Pending::Event(event) => outlet.event(event),
            Pending::Frame(buffer, lead, job) => {
                self.deliver_frame(&buffer, &lead, outlet, |_, emitter| {
                    let (result, analytics) = job.wait(|emission| emitter.emit(emission));
                    (
                        result.map(|outcome| outcome.map(|it| it.unwrap_or(Disposition::Consumed))),
                        analytics,
                    )
                })
            }
            Pending::Drain(route) => {
                let mut delivery = self.delivery.lock();
                delivery.policy.end().map_err(|cause| fail::<B>(&self.host, &cause))?;
                delivery.command(Command::Drain, self.pool.as_ref(), &route, outlet).map(drop)
            }
        })
    }
}

/// An input as a frame that a worker can hold, with a second handle on its buffer.
fn own<B: Backend>(input: Input<B>) -> (OwnedFrame, Arc<B::Buffer>) {
    let (format, orientation) = (input.format().clone(), input.rotation.orientation);
    let Input { buffer, stream, timing, segment, discont, analytics, .. } = input;
    let shared = Arc::new(buffer);
    let buffer = shared.clone();
    (
        OwnedFrame { buffer, format, timing, segment, orientation, discont, stream, analytics },
        shared,
    )
}
