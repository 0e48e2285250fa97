//! The driver's side of its workers: jobs go in with a place in the output, and results come out.

use std::collections::{HashSet, VecDeque};
use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::thread;

use pyml_media::{OwnedFrame, Result, error};

use super::Driver;
use super::backend::{Backend, Flow, Input, Outlet};
use super::busy::Droppable;
use super::delivery::{Lead, check, fail};
use crate::runtime::{Disposition, STACK_BYTES};
use crate::workers::call::Call;
use crate::workers::job::{Job, JobHandle};
use crate::workers::pool::WorkerPool;
use crate::workers::slot::Outcome;
use crate::{Executor, Target, log};

/// How many events, and frames that `only-on` passes over, may wait behind a call that drops frames.
const MOST_BEHIND_A_CALL: usize = 64;

/// Something that is to leave.
pub(super) enum Pending<B: Backend> {
    Frame(Arc<B::Buffer>, Lead<B>, JobHandle),
    Event(B::Event),
    EndOfBatch(B::Event),
    EndOfStream(usize),
    Drain(B::Route),
}

/// One thing that is to leave, or the parts of a muxer's batch.
pub(super) type Item<B> = Vec<Pending<B>>;

impl<B: Backend> Driver<B> {
    /// Has a thread deliver the workers' results as soon as they are ready, once there are workers.
    /// A backend that cannot push from another thread calls [`deliver_ready`](Self::deliver_ready).
    pub fn start_output_thread<O>(self: &Arc<Self>, outlet: Arc<O>) -> Result<()>
    where
        O: Send + Sync + 'static,
        for<'a> &'a O: Outlet<B>,
    {
        let driver = Arc::downgrade(self);
        let start = move || {
            let Some(driver) = driver.upgrade() else { return Ok(()) };
            let this = driver.clone();
            let serve = move || this.queue.serve(|item| this.deliver(item, &mut &*outlet));
            // The next element may call a class on it.
            let builder = thread::Builder::new().name("pyml-output".into()).stack_size(STACK_BYTES);
            let thread = builder.spawn(serve);
            let thread =
                thread.map_err(|cause| error!(Memory, "cannot start a thread: {cause}"))?;
            *driver.output_thread.lock() = Some(thread);
            driver.queue.expect_thread();
            Ok(())
        };
        if self.has_workers() {
            return start();
        }
        *self.output_starter.lock() = Some(Box::new(start));
        Ok(())
    }

    /// For a backend with no output thread, after each packet. Delivers results as they become
    /// ready, until none is left or `has_input` says that a packet waits for which there is room.
    /// `has_input` wakes its waker when one arrives, and returns `None` if it cannot tell.
    #[inline]
    pub fn deliver_ready(
        &self,
        outlet: &mut impl Outlet<B>,
        has_input: impl Fn(&Waker) -> Option<bool>,
    ) -> Flow<B> {
        if !self.has_workers() {
            return Ok(());
        }
        let (depth, drops) = (self.run.contract.plan.capacity(), self.drops.load(Relaxed));
        let is_ready = |item: &Item<B>, waker: &Waker| {
            item.iter().all(|part| !matches!(part, Pending::Frame(.., job) if !job.is_ready(waker)))
        };
        // A lone worker gains little from the next frame, so when in doubt its result comes first.
        let should_yield =
            |held, waker: &Waker| (drops || held < depth) && has_input(waker).unwrap_or(depth > 2);
        while let Some(item) = self.queue.take_ready(is_ready, should_yield) {
            self.deliver(item, outlet)?;
        }
        Ok(())
    }

    /// Gives a class that has not started a thread of its own, so that it never holds up a stream
    /// whose frames may be dropped. One that has started stays where it is.
    pub(super) fn leave_streaming_thread(&self) -> Flow<B> {
        let is_free = !self.has_workers()
            && self.run.contract.plan.executor == Executor::Auto
            && self.delivery.lock().slot.is_empty();
        if !is_free {
            return Ok(());
        }
        log!(self.run.host.bus, Debug, "hooks get a thread, since frames may be dropped for them");
        self.pool.get_or_init(|| WorkerPool::new(self.run.clone()));
        let start = self.output_starter.lock().take();
        start.map_or(Ok(()), |start| start()).map_err(|cause| fail::<B>(&self.run.host, &cause))
    }

    /// A call's job and its place in the output. One that is bypassed only keeps that place.
    pub(super) fn job(
        first: Input<B>,
        others: Vec<Input<B>>,
        lead: Lead<B>,
        outlet: &impl Outlet<B>,
    ) -> (Option<Job>, Pending<B>) {
        let (mut job, handle, buffer) = Self::new_job(first, others, outlet);
        job.visit.clone_from(&lead.visit);
        if let Some(disposition) = lead.bypass {
            job.results.finish(Ok(Outcome::Bypassed(disposition)), job.frames[0].analytics.take());
        }
        (lead.bypass.is_none().then_some(job), Pending::Frame(buffer, lead, handle))
    }

    /// Also returns a second handle on the first frame's buffer.
    pub(super) fn new_job(
        first: Input<B>,
        others: Vec<Input<B>>,
        outlet: &impl Outlet<B>,
    ) -> (Job, JobHandle, Arc<B::Buffer>) {
        let format = B::output_format(&first.route).cloned();
        let (frame, buffer) = own(first);
        let frames = iter::once(frame).chain(others.into_iter().map(|other| own(other).0));
        let target = Target { format, has_text_src: outlet.has_text_src() };
        let (job, handle) = Job::new(frames.collect(), target);
        (job, handle, buffer)
    }

    /// Gives the workers a call. Its `droppable` frames replace those of their streams that still wait.
    pub(super) fn submit(
        &self,
        mut call: Option<Call>,
        item: Item<B>,
        droppable: &[Droppable],
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        if let Some(pool) = self.pool.get().filter(|_| !droppable.is_empty()) {
            self.queue.take_error()?;
            check::<B>(&self.run.host)?;
            let replaces = |job: &Job| droppable.iter().any(|it| it.replaces(job, &self.run));
            if let Some(replaced) = pool.join(&mut call, replaces) {
                replaced.into_iter().for_each(|stream| self.count_busy_drop(stream));
                return self.queued(self.queue.edit(|waiting| replace(waiting, item)));
            }
        }
        self.wait_for_room(outlet)?;
        self.enqueue(call, item)
    }

    pub(super) fn wait(&self, most: usize, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let is_full = |waiting: &VecDeque<_>, leaving| waiting.len() + leaving > most;
        self.queue.wait_while(is_full, |item| self.deliver(item, outlet))
    }

    /// Waits until there is room for one more item.
    pub(super) fn wait_for_place(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        let depth = self.run.contract.plan.capacity();
        let Some(pool) = self.pool.get().filter(|_| self.drops.load(Relaxed)) else {
            if self.run.contract.plan.concurrency == 1 {
                return self.wait(depth - 1, outlet);
            }
            // A parser may send tags with every frame, which must not keep lanes idle.
            let is_frame = |item: &&Item<B>| !matches!(item[..], [Pending::Event(_)]);
            let is_full = |waiting: &VecDeque<Item<B>>, leaving| {
                waiting.len() >= 4 * depth
                    || waiting.iter().filter(is_frame).count() + leaving >= depth
            };
            return self.queue.wait_while(is_full, |item| self.deliver(item, outlet));
        };
        // Beside the calls that run and those that wait, as many results may wait for a sink's clock.
        let most_calls = self.run.contract.plan.calls() * 3 / 2;
        let most = depth + depth / 2 + if pool.is_busy() { MOST_BEHIND_A_CALL } else { 0 };
        let is_call = |item: &&Item<B>| {
            item.iter().any(|part| matches!(part, Pending::Frame(_, it, _) if it.bypass.is_none()))
        };
        let is_full = |waiting: &VecDeque<Item<B>>, leaving| {
            waiting.len() + leaving >= most
                || waiting.iter().filter(is_call).count() + leaving >= most_calls
        };
        self.queue.wait_while(is_full, |item| self.deliver(item, outlet))
    }

    /// Also returns what has gone wrong downstream, or with the class, since the last frame.
    pub(super) fn wait_for_room(&self, outlet: &mut impl Outlet<B>) -> Flow<B> {
        self.queue.take_error()?;
        self.wait_for_place(outlet)?;
        check::<B>(&self.run.host)
    }

    pub(super) fn enqueue(&self, call: Option<Call>, item: Item<B>) -> Flow<B> {
        if let Some(pool) = self.pool.get() {
            pool.submit(call).map_err(|cause| fail::<B>(&self.run.host, &cause))?;
        }
        self.add_to_queue(item)
    }

    pub(super) fn add_to_queue(&self, item: Item<B>) -> Flow<B> {
        self.queued(self.queue.edit(|waiting| waiting.push_back(item)))
    }

    fn queued<T>(&self, outcome: Option<T>) -> Flow<B> {
        outcome.map(drop).ok_or_else(|| B::flow_error(&error!(Exiting, "the element is flushing")))
    }

    pub(super) fn deliver(&self, item: Item<B>, outlet: &mut impl Outlet<B>) -> Flow<B> {
        item.into_iter().try_for_each(|part| match part {
            Pending::Event(event) | Pending::EndOfBatch(event) => outlet.event(event),
            Pending::Frame(buffer, lead, job) => {
                self.deliver_frame(&buffer, &lead, outlet, |slot, emitter| {
                    let (result, mut analytics) = job.wait(|emission| emitter.emit(emission));
                    if self.holds.load(Relaxed) && matches!(result, Ok(Outcome::Done(_))) {
                        analytics = slot.release(lead.stream);
                    }
                    (
                        result.map(|outcome| outcome.map(|it| it.unwrap_or(Disposition::Consumed))),
                        analytics,
                    )
                })
            }
            Pending::EndOfStream(stream) => {
                self.delivery.lock().end_stream(stream, self.pool.get(), outlet)
            }
            Pending::Drain(route) => self.delivery.lock().drain(&route, self.pool.get(), outlet),
        })
    }
}

/// Adds an item whose call has joined the last one, and takes out the frames that it has replaced.
/// Those are returned, to be freed without the queue's lock.
fn replace<B: Backend>(waiting: &mut VecDeque<Item<B>>, item: Item<B>) -> Item<B> {
    let mut removed = Vec::new();
    match waiting.back_mut() {
        Some(last) if matches!(last.last(), Some(Pending::EndOfBatch(_))) => {
            removed.extend(last.pop());
            last.extend(item);
        }
        _ => waiting.push_back(item),
    }
    let mut lossy = HashSet::new();
    for item in waiting.iter_mut() {
        removed.extend(item.extract_if(.., |part| {
            let Pending::Frame(_, lead, job) = part else { return false };
            let is_replaced = job.is_replaced();
            match is_replaced {
                true => _ = lossy.insert(lead.stream),
                false => lead.discont |= lossy.remove(&lead.stream),
            }
            is_replaced
        }));
    }
    waiting.retain(|item| !item.is_empty());
    removed
}

/// An input as a frame that a worker can hold, with a second handle on its buffer.
pub(super) fn own<B: Backend>(input: Input<B>) -> (OwnedFrame, Arc<B::Buffer>) {
    let (format, orientation) = (input.format().clone(), input.rotation.orientation);
    let Input { buffer, stream, timing, segment, is_live, discont, analytics, .. } = input;
    let shared = Arc::new(buffer);
    let buffer = shared.clone();
    let frame = OwnedFrame {
        buffer,
        format,
        timing,
        segment,
        orientation,
        is_live,
        discont,
        stream,
        analytics,
    };
    (frame, shared)
}
