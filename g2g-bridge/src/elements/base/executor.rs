//! Where an element's hooks run: on the runner's thread if that is the
//! element's alone, and otherwise on a worker, so that other elements keep running.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphSpawner, LocalArmFuture};
use g2g_core::{G2gError, HardwareError, PipelinePacket};
use parking_lot::{Condvar, Mutex};
use pyml_host::runtime::STACK_BYTES;
use pyml_media::Pad;

use super::links::{PacketSink, Ports};
use crate::compat::spin_lock::yielding_to_wakers;

/// How many packets a worker may be ahead of the link.
const MOST_WAITING: usize = 2;

thread_local! {
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Wraps the threaded runner's spawner, so that hooks run on their element's
/// own thread and cost no hand-over to a worker.
///
/// The inner spawner must give each arm a thread to itself, as g2g's own do.
///
/// ```
/// use g2g_core::runtime::{GraphSpawner, ThreadSpawner, block_on};
///
/// let spawner = pyml_g2g_bridge::InlineSpawner(ThreadSpawner);
/// let arm = spawner.spawn_arm(Box::new(|| Box::pin(async { Ok(7) })));
/// assert_eq!(block_on(arm), Ok(7));
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct InlineSpawner<S>(pub S);

impl<S: GraphSpawner> GraphSpawner for InlineSpawner<S> {
    fn spawn_arm(
        &self,
        build: Box<dyn FnOnce() -> LocalArmFuture + Send>,
    ) -> BoxFuture<'static, Result<u64, G2gError>> {
        self.0.spawn_arm(Box::new(|| {
            IS_OWN_THREAD.set(true);
            Box::pin(yielding_to_wakers(build()))
        }))
    }
}

/// Runs one element's jobs, one at a time and all on one thread.
#[derive(Default)]
pub(crate) struct HookThread(Option<Worker>);

struct Worker {
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    thread: JoinHandle<()>,
}

impl HookThread {
    /// Runs `job`, and pushes what it sends as it does so. One that `is_inline` never
    /// leaves this thread, and so its packets may have to wait until it has ended.
    pub(crate) async fn run<T: Send + 'static>(
        &mut self,
        mut ports: Ports<'_, '_>,
        is_inline: bool,
        job: impl FnOnce(&mut dyn PacketSink) -> Result<T, G2gError> + Send + 'static,
    ) -> Result<T, G2gError> {
        let worker = match &mut self.0 {
            Some(worker) => worker,
            None if IS_OWN_THREAD.get() => return job(&mut ports),
            None if is_inline => {
                let mut packets = Vec::new();
                let outcome = job(&mut packets);
                for (pad, packet) in packets {
                    ports.push(pad, packet).await?;
                }
                return outcome;
            }
            unset => unset.insert(Worker::spawn()?),
        };
        let mailbox = Arc::new(Mailbox::default());
        let (mut sender, receiver) = (End(mailbox.clone()), End(mailbox));
        let posted = worker.jobs.send(Box::new(move || {
            let outcome = job(&mut sender);
            sender.0.state.lock().outcome = Some(outcome);
        }));
        posted.map_err(|_| G2gError::Shutdown)?;
        while let Some((pad, packet)) = receiver.next().await {
            ports.push(pad, packet).await?;
        }
        // There is none if the job panicked.
        let outcome = receiver.0.state.lock().outcome.take();
        outcome.unwrap_or(Err(G2gError::Hardware(HardwareError::Other)))
    }

    /// Runs a last job where the others ran, and waits for it.
    pub(crate) fn finish(&mut self, job: impl FnOnce() + Send + 'static) {
        let Some(Worker { jobs, thread }) = self.0.take() else { return job() };
        // Both fail only after a panic, which has been reported.
        let _ = jobs.send(Box::new(job));
        drop(jobs);
        let _ = thread.join();
    }
}

impl Worker {
    fn spawn() -> Result<Self, G2gError> {
        let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let builder = thread::Builder::new().name("pyml-worker".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn(|| queue.into_iter().for_each(|job| job()));
        Ok(Self { jobs, thread: thread.map_err(g2g_core::log::io_err)? })
    }
}

/// Carries one job's packets and outcome from the worker to the runner.
struct Mailbox<T> {
    state: Mutex<State<T>>,
    room: Condvar,
}

struct State<T> {
    packets: VecDeque<(Pad, PipelinePacket)>,
    outcome: Option<Result<T, G2gError>>,
    waker: Option<Waker>,
    /// Whether either end has gone.
    is_closed: bool,
    /// Whether the worker's end is about to.
    is_ending: bool,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        let state = State {
            packets: VecDeque::new(),
            outcome: None,
            waker: None,
            is_closed: false,
            is_ending: false,
        };
        Self { state: Mutex::new(state), room: Condvar::new() }
    }
}

impl<T> Mailbox<T> {
    fn wake(&self) {
        let waker = self.state.lock().waker.take();
        waker.into_iter().for_each(Waker::wake);
    }
}

struct End<T>(Arc<Mailbox<T>>);

impl<T> End<T> {
    async fn next(&self) -> Option<(Pad, PipelinePacket)> {
        poll_fn(|context| {
            let mut state = self.0.state.lock();
            let next = state.packets.pop_front();
            if next.is_none() && !state.is_closed {
                state.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
            self.0.room.notify_one();
            Poll::Ready(next)
        })
        .await
    }
}

impl<T> PacketSink for End<T> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        let mut state = self.0.state.lock();
        self.0.room.wait_while(&mut state, |state| {
            state.packets.len() >= MOST_WAITING && !state.is_closed
        });
        if state.is_closed {
            return Err(G2gError::Shutdown);
        }
        state.packets.push_back((pad, packet));
        if !state.is_ending || state.packets.len() >= MOST_WAITING {
            drop(state);
            self.0.wake();
        }
        Ok(())
    }

    fn expect_end(&mut self) {
        self.0.state.lock().is_ending = true;
    }
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.room.notify_one();
        self.0.wake();
    }
}
