//! g2g 0.12: an element can push only while it handles a packet, and cannot see its input link.
//! The results of its workers would wait for the next packet. With this probe ahead of it, it can
//! wait for its results and for its input at once.
//!
//! Test: `test_results_do_not_wait_for_the_next_input` in tests/workers/test_workers.py.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use g2g_core::{AllocationParams, AsyncElement, Caps, G2gError, PipelinePacket};
use parking_lot::Mutex;

use crate::pass_through::{PassThrough, pass_through_methods};

/// What tells one packet from the next. Counting them would go wrong on a leaky link.
type Mark = Option<(u64, u64)>;

fn mark(packet: &PipelinePacket) -> Mark {
    match packet {
        PipelinePacket::DataFrame(frame) => Some((frame.sequence, frame.timing.pts_ns)),
        _ => None,
    }
}

#[derive(Default)]
struct State {
    sent: Mark,
    received: Mark,
    waker: Option<Waker>,
}

#[derive(Default)]
pub(crate) struct InputSignal {
    has_probe: AtomicBool,
    state: Mutex<State>,
}

impl InputSignal {
    pub(crate) fn receive(&self, packet: &PipelinePacket) {
        if self.has_probe.load(Relaxed) {
            self.state.lock().received = mark(packet);
        }
    }

    /// Whether another packet is on its way. `None` if there is no probe to say.
    pub(crate) fn has_more(&self, waker: &Waker) -> Option<bool> {
        let mut state = self.state.lock();
        state.waker = Some(waker.clone());
        self.has_probe.load(Relaxed).then_some(state.sent != state.received)
    }

    fn send(&self, packet: &PipelinePacket) {
        let mut state = self.state.lock();
        state.sent = mark(packet);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Passes everything on as it is.
#[derive(Default)]
pub(crate) struct InputProbe {
    signal: Arc<InputSignal>,
    allocation: Option<AllocationParams>,
}

impl InputProbe {
    pub(crate) fn new(signal: &Arc<InputSignal>) -> Self {
        signal.has_probe.store(true, Relaxed);
        Self { signal: signal.clone(), allocation: None }
    }
}

/// Has the element go back to its link, and find that closed.
impl Drop for InputProbe {
    fn drop(&mut self) {
        self.signal.send(&PipelinePacket::Eos);
    }
}

impl PassThrough for InputProbe {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        self.signal.send(packet);
        Ok(true)
    }
}

impl AsyncElement for InputProbe {
    pass_through_methods!();

    fn output_domain_follows_input(&self) -> bool {
        true
    }

    fn configure_allocation(&mut self, wanted: &AllocationParams) {
        self.allocation = Some(*wanted);
    }

    fn propose_allocation(&self, _: &Caps) -> Option<AllocationParams> {
        self.allocation
    }

    fn relays_qos(&self) -> bool {
        true
    }

    fn log_category(&self) -> &'static str {
        "pyml-input-probe"
    }
}
