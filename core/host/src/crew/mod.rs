//! Workers: threads that each have an instance, in this process or in another.
//!
//! A worker records what its hook gives on a [`Ticket`]. The backend redeems
//! the tickets in the order of their frames, through the code that an inline call takes.

mod each;
mod queue;
mod ticket;
mod worker;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::Mutex;
use pyml_media::{Analytics, Buffer, Format, Frame, Outlet, PixelFormat, Result, Timing, error};

pub(crate) use self::each::Batch;
use self::queue::{Job, Queue, Task};
pub use self::ticket::Ticket;
use crate::host::Attempt;
use crate::runtime::{Disposition, Emission, Emitter, STACK_BYTES};
use crate::{Contract, Host};

/// A [`Frame`] that can go to another thread.
pub struct Parcel {
    pub buffer: Box<dyn Buffer + Send>,
    pub format: Arc<Format>,
    pub timing: Timing,
    pub discont: bool,
    pub stream: usize,
    pub analytics: Option<Arc<Analytics>>,
}

impl Parcel {
    pub fn frame(&mut self) -> Frame<'_> {
        let Self { buffer, format, timing, discont, stream, analytics } = self;
        let (timing, discont, stream) = (*timing, *discont, *stream);
        Frame {
            buffer: &mut **buffer,
            format,
            timing,
            discont,
            stream,
            analytics: analytics.take(),
        }
    }
}

/// What an [`Outlet`] will say of itself when a job's results reach it.
#[derive(Clone, Default)]
pub struct Target {
    /// `None` for a sink.
    pub format: Option<Arc<Format>>,
    pub has_text_src: bool,
}

impl Target {
    pub fn of(outlet: &dyn Outlet) -> Self {
        Self { format: outlet.format(), has_text_src: outlet.has_text_src() }
    }

    /// Where the results go for the frame at `place` in a call.
    pub fn of_frame(emitter: &dyn Emitter, place: usize) -> Self {
        Self { format: emitter.format(place), has_text_src: emitter.has_text_src() }
    }

    /// The pixel format of a video output.
    pub fn pixel(&self) -> Option<&'static PixelFormat> {
        self.format.as_ref()?.video()?.pixel
    }
}

/// A call with no frames, which goes to every instance.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Produce,
    Drain,
    Flush,
}

pub(crate) struct Crew {
    pub(crate) contract: Arc<Contract>,
    queue: Arc<Queue>,
    threads: Mutex<Vec<JoinHandle<Result<()>>>>,
}

impl Crew {
    pub(crate) fn start(host: &Arc<Host>, contract: &Arc<Contract>) -> Result<Self> {
        let queue = Arc::new(Queue::new(contract.plan.workers, contract.plan.batch));
        let spawn = |index| {
            let (host, contract, queue) = (host.clone(), contract.clone(), queue.clone());
            let builder = thread::Builder::new().name(format!("pyml-worker-{index}"));
            builder
                .stack_size(STACK_BYTES)
                .spawn(move || worker::run(&host, contract, &queue, index))
        };
        let threads = (0..contract.plan.workers).map(spawn).collect::<Result<_, _>>();
        let threads = threads.map_err(|cause| {
            queue.close();
            error!(Memory, "cannot start a worker: {cause}")
        })?;
        Ok(Self { contract: contract.clone(), queue, threads: Mutex::new(threads) })
    }

    /// A job that has a `disposition` already only keeps its place in the order.
    pub(crate) fn submit(
        &self,
        mut parcels: Vec<Parcel>,
        target: Target,
        disposition: Option<Disposition>,
    ) -> Ticket {
        let (mut ticket, mut stub) = ticket::issue();
        (ticket.timing, ticket.discont) = (parcels[0].timing, parcels[0].discont);
        match disposition {
            Some(disposition) => {
                stub.finish(Ok(Attempt::Bypassed(disposition)), parcels[0].analytics.take())
            }
            None => {
                let plan = &self.contract.plan;
                let due = (plan.batch > 1).then(|| Instant::now() + plan.batch_wait);
                self.queue.add([Job { parcels, target, stub, due, batch: 0 }]);
            }
        }
        ticket
    }

    pub(crate) fn hurry(&self) {
        self.queue.hurry();
    }

    /// Returns the last worker's answer.
    pub(crate) fn order(
        &self,
        order: Order,
        target: &Target,
        emitter: &mut dyn Emitter,
    ) -> Result<Option<Disposition>> {
        let issue = |worker| {
            let (ticket, stub) = ticket::issue();
            self.queue.add_order(worker, Task::Order(order, target.clone(), stub));
            ticket
        };
        let tickets: Vec<_> = (0..self.contract.plan.workers).map(issue).collect();
        tickets.into_iter().try_fold(None, |_, mut ticket| match ticket.wait(emitter)? {
            Attempt::Done(disposition) => Ok(disposition),
            _ => Ok(None),
        })
    }

    pub(crate) fn flush(&self) -> Result<()> {
        // Frames from before the seek must not hold a place in the next batch.
        self.hurry();
        self.order(Order::Flush, &Target::default(), &mut Silence).map(drop)
    }

    pub(crate) fn stop(&self) -> Result<()> {
        self.queue.close();
        let threads = std::mem::take(&mut *self.threads.lock());
        let join = |thread: JoinHandle<_>| {
            thread.join().unwrap_or_else(|_| Err(error!(Hook, "a worker panicked")))
        };
        threads.into_iter().map(join).fold(Ok(()), Result::and)
    }
}

/// For an order that has no results.
struct Silence;

impl Emitter for Silence {
    fn format(&self, _: usize) -> Option<Arc<Format>> {
        None
    }

    fn has_text_src(&self) -> bool {
        false
    }

    fn emit(&mut self, _: Emission) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}
