//! Keeps a class from holding up a pipeline that is stopping or seeking.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use super::Host;
use crate::log;

const FOR_GOOD: u8 = 1;
const UNTIL_FLUSH: u8 = 2;

#[derive(Default)]
pub(crate) struct Cancellation {
    state: AtomicU8,
}

impl Cancellation {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.state.load(SeqCst) != 0
    }

    pub(crate) fn end_flush(&self) {
        self.state.fetch_and(!UNTIL_FLUSH, SeqCst);
    }
}

impl Host {
    /// From now on, frames are dropped before they reach the class, and a source ends.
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
    }
}
