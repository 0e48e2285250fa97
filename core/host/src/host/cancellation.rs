//! Keeps a class from holding up a pipeline that is stopping or seeking.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Host;
use crate::log;
use crate::runtime::{Control, Tasks};

const FOR_GOOD: u8 = 1;
const UNTIL_FLUSH: u8 = 2;

#[derive(Default)]
pub(crate) struct Cancellation {
    state: AtomicU8,
    /// The instances with `async` hooks, and whether they are cancelled. Its holder may wait for Python.
    tasks: Mutex<(Vec<Weak<dyn Tasks>>, bool)>,
}

impl Cancellation {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.state.load(SeqCst) != 0
    }

    pub(crate) fn end_flush(&self) {
        if self.state.fetch_and(!UNTIL_FLUSH, SeqCst) & FOR_GOOD == 0 {
            self.cancel_tasks(false);
        }
    }

    pub(crate) fn watch(&self, new: &Arc<dyn Tasks>) {
        let (all, are_cancelled) = &mut *self.tasks.lock();
        all.retain(|tasks| tasks.strong_count() > 0);
        all.push(Arc::downgrade(new));
        if *are_cancelled {
            new.control(Control::Cancel);
        }
    }

    /// Cancels the `async` hooks that are under way and those to come, or lets them run again.
    pub(crate) fn cancel_tasks(&self, cancels: bool) {
        let (all, are_cancelled) = &mut *self.tasks.lock();
        if std::mem::replace(are_cancelled, cancels) != cancels {
            let control = if cancels { Control::Cancel } else { Control::Resume };
            all.iter().filter_map(Weak::upgrade).for_each(|tasks| tasks.control(control));
        }
    }
}

impl Host {
    /// From now on, `async` hooks are cancelled, frames are dropped before they reach the class,
    /// and a source ends.
    pub fn cancel(&self) {
        self.cancel_with(FOR_GOOD);
    }

    /// The same until the next flush, for a backend whose flush waits behind the frames.
    pub fn cancel_until_flush(&self) {
        self.cancel_with(UNTIL_FLUSH);
    }

    fn cancel_with(&self, reason: u8) {
        log!(self.bus, Debug, "cancelling the class's calls");
        self.cancellation.state.fetch_or(reason, SeqCst);
        self.cancellation.cancel_tasks(true);
    }
}
