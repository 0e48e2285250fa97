//! With workers, everything that leaves an element waits its turn here, and one thread sends it on.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex};
use pyml_host::runtime::STACK_BYTES;

type Flow = Result<gst::FlowSuccess, gst::FlowError>;
type Turn = Box<dyn FnOnce() -> Flow + Send>;

#[derive(Default)]
struct State {
    waiting: VecDeque<Turn>,
    is_busy: bool,
    is_flushing: bool,
    is_closed: bool,
    /// What upstream has yet to be told.
    failure: Option<gst::FlowError>,
}

#[derive(Default)]
struct Line {
    state: Mutex<State>,
    changed: Condvar,
}

impl Line {
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_all();
        outcome
    }

    fn serve(&self) {
        loop {
            let mut state = self.state.lock();
            self.changed
                .wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closed);
            let Some(turn) = state.waiting.pop_front() else { return };
            state.is_busy = true;
            drop(state);
            let flow = turn();
            self.update(|state| {
                (state.is_busy, state.failure) = (false, state.failure.or(flow.err()))
            });
        }
    }
}

#[derive(Default)]
pub(crate) struct Turns {
    line: Arc<Line>,
    /// How many may be unfinished. 0 while there is no thread.
    depth: AtomicUsize,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Turns {
    pub(crate) fn start(&self, depth: usize) -> io::Result<()> {
        self.line.update(|state| *state = State::default());
        let line = self.line.clone();
        // The next element may call a class on it.
        let builder = thread::Builder::new().name("pyml-output".into()).stack_size(STACK_BYTES);
        *self.thread.lock() = Some(builder.spawn(move || line.serve())?);
        self.depth.store(depth, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn is_running(&self) -> bool {
        self.depth.load(Ordering::Relaxed) > 0
    }

    /// Waits for room, and then has `begin` start some work. What that returns is done in its turn.
    pub(crate) fn take<F>(&self, begin: impl FnOnce() -> Result<F, gst::FlowError>) -> Flow
    where
        F: FnOnce() -> Flow + Send + 'static,
    {
        let depth = self.depth.load(Ordering::Relaxed);
        let mut state = self.line.state.lock();
        self.line.changed.wait_while(&mut state, |state| {
            state.waiting.len() + usize::from(state.is_busy) >= depth && !state.is_flushing
        });
        if state.is_flushing {
            return Err(gst::FlowError::Flushing);
        }
        drop(state);
        let turn = Box::new(begin()?);
        self.line.update(|state| match state.is_flushing {
            true => Err(gst::FlowError::Flushing),
            false => {
                state.waiting.push_back(turn);
                Ok(gst::FlowSuccess::Ok)
            }
        })
    }

    /// How the turns since the last call went.
    pub(crate) fn flow(&self) -> Flow {
        self.line.state.lock().failure.take().map_or(Ok(gst::FlowSuccess::Ok), Err)
    }

    /// Waits until every turn has been taken or thrown away.
    pub(crate) fn settle(&self) {
        let mut state = self.line.state.lock();
        self.line
            .changed
            .wait_while(&mut state, |state| state.is_busy || !state.waiting.is_empty());
    }

    /// Throws away what waits, and takes no more until it resumes.
    pub(crate) fn interrupt(&self) {
        let waiting = self.line.update(|state| {
            state.is_flushing = true;
            std::mem::take(&mut state.waiting)
        });
        drop(waiting);
    }

    pub(crate) fn resume(&self) {
        self.line.update(|state| (state.is_flushing, state.failure) = (false, None));
    }

    pub(crate) fn stop(&self) {
        self.interrupt();
        self.line.update(|state| state.is_closed = true);
        self.depth.store(0, Ordering::Relaxed);
        let thread = self.thread.lock().take();
        // A panic has been printed.
        let _ = thread.map(JoinHandle::join);
    }
}
