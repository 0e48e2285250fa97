//! Frames that a class in another process has kept. Their metas stay here, under a number.

use std::sync::Arc;

use parking_lot::Mutex;

/// What has happened in the worker since its last answer.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) next: u64,
    /// Each with its place in the call.
    pub(super) kept: Vec<(usize, u64)>,
    pub(super) freed: Vec<u64>,
    /// The places of the frames whose very memory was kept.
    pub(super) surrendered: Vec<usize>,
}

/// Stands for a kept frame's metas in the worker.
pub(super) struct MetasHandle {
    pub(super) number: u64,
    ledger: Arc<Mutex<Ledger>>,
}

impl MetasHandle {
    pub(super) fn new(ledger: &Arc<Mutex<Ledger>>, place: usize) -> Self {
        let mut entries = ledger.lock();
        let number = entries.next;
        entries.next += 1;
        entries.kept.push((place, number));
        Self { number, ledger: ledger.clone() }
    }
}

impl Drop for MetasHandle {
    fn drop(&mut self) {
        self.ledger.lock().freed.push(self.number);
    }
}
