//! With workers, everything that leaves an element waits here in the order that it came.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::{Condvar, Mutex};

struct State<T, E> {
    waiting: VecDeque<T>,
    /// Whether the output thread is delivering an item.
    is_busy: bool,
    has_thread: bool,
    is_flushing: bool,
    is_closed: bool,
    /// What upstream has yet to be told.
    error: Option<E>,
}

/// Items are delivered by an output thread if there is one, and otherwise by whoever waits here.
pub(super) struct OutputQueue<T, E> {
    state: Mutex<State<T, E>>,
    changed: Condvar,
}

impl<T, E> OutputQueue<T, E> {
    pub(super) fn new() -> Self {
        let (is_busy, has_thread, is_flushing, is_closed) = Default::default();
        let waiting = VecDeque::new();
        let state = State { waiting, is_busy, has_thread, is_flushing, is_closed, error: None };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    fn update<R>(&self, change: impl FnOnce(&mut State<T, E>) -> R) -> R {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    /// Changes what waits. During a flush it does not, and returns `None`.
    pub(super) fn edit<R>(&self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> Option<R> {
        let outcome = self.update(|state| match state.is_flushing {
            true => Err(change),
            false => Ok(change(&mut state.waiting)),
        });
        outcome.ok()
    }

    /// The first error of the output thread since the last call.
    pub(super) fn take_error(&self) -> Result<(), E> {
        self.state.lock().error.take().map_or(Ok(()), Err)
    }

    /// `is_full` is given the items that wait, and the number that are being delivered. It must
    /// be false when there are none.
    pub(super) fn wait_while(
        &self,
        is_full: impl Fn(&VecDeque<T>, usize) -> bool,
        mut deliver: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut state = self.state.lock();
        while is_full(&state.waiting, state.is_busy.into()) {
            if state.has_thread {
                self.changed.wait(&mut state);
            } else if let Some(item) = state.waiting.pop_front() {
                drop(state);
                deliver(item)?;
                state = self.state.lock();
            }
        }
        Ok(())
    }

    /// Waits until the first item `is_ready`, and takes it. Gives up if there is none, or if
    /// `should_yield`, which is told how many there are. Both arrange to wake their waker.
    pub(super) fn take_ready(
        &self,
        is_ready: impl Fn(&T, &Waker) -> bool,
        should_yield: impl Fn(usize, &Waker) -> bool,
    ) -> Option<T> {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            let mut state = self.state.lock();
            if is_ready(state.waiting.front()?, &waker) {
                return state.waiting.pop_front();
            }
            if should_yield(state.waiting.len(), &waker) {
                return None;
            }
            drop(state);
            thread::park();
        }
    }

    /// From now on, only [`serve`](Self::serve) delivers.
    pub(super) fn expect_thread(&self) {
        self.state.lock().has_thread = true;
    }

    /// Delivers items until the queue is closed.
    pub(super) fn serve(&self, mut deliver: impl FnMut(T) -> Result<(), E>) {
        loop {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |it| it.waiting.is_empty() && !it.is_closed);
            let Some(item) = state.waiting.pop_front() else { return };
            state.is_busy = true;
            drop(state);
            let error = deliver(item).err();
            self.update(|state| {
                (state.is_busy, state.error) = (false, state.error.take().or(error))
            });
        }
    }

    /// Discards what waits, and takes no more until it resumes. Returns how many there were.
    pub(super) fn flush(&self) -> usize {
        let waiting = self.update(|state| {
            state.is_flushing = true;
            std::mem::take(&mut state.waiting)
        });
        waiting.len()
    }

    pub(super) fn resume(&self) {
        self.update(|state| (state.is_flushing, state.error) = (state.is_closed, None));
    }

    pub(super) fn close(&self) {
        self.update(|state| state.is_closed = true);
    }
}
