//! g2g 0.12: an element can push only while it handles a packet, and cannot see its input link.
//! The results of its workers would wait for the next packet. With this probe ahead of it, it can
//! wait for its results and for its input at once.
//!
//! Test: `test_results_do_not_wait_for_the_next_input` in tests/workers/test_workers.py.

use std::cell::Cell;
use std::future::ready;
use std::sync::Arc;
use std::task::Waker;

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AllocationParams, AsyncElement, Caps, CapsConstraint, ConfigureOutcome, G2gError, Graph,
    OutputSink, PipelinePacket,
};
use parking_lot::Mutex;

/// Reading it has a hosted element with workers put its signal in [`OFFERED`]. A graph
/// has no other way to an element's own type.
pub(crate) const PROPERTY: &str = "host-input-probe";

thread_local! {
    static OFFERED: Cell<Option<Arc<InputSignal>>> = const { Cell::new(None) };
}

/// Lets the results of workers and batches leave as soon as they are ready.
///
/// Call it on a graph before running it. Without it, the results of an element
/// with `workers` or `max-batch` wait for its next packet.
///
/// ```
/// let mut graph = g2g_core::Graph::new();
/// pyml_g2g_bridge::post_lookouts(&mut graph);
/// assert_eq!(graph.node_count(), 0);
/// ```
pub fn post_lookouts(graph: &mut Graph<GraphNode>) {
    for edge in 0..graph.edges().len() {
        match graph.element(graph.edges()[edge].dst.node) {
            Some(GraphNodeRef::Element(element)) => _ = element.get_property(PROPERTY),
            Some(GraphNodeRef::Demux(element)) => _ = element.get_property(PROPERTY),
            _ => {}
        }
        if let Some(signal) = OFFERED.take() {
            graph.insert_on_edge(edge, GraphNode::element(InputProbe { signal, allocation: None }));
        }
    }
}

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
    has_probe: bool,
    sent: Mark,
    received: Mark,
    waker: Option<Waker>,
}

#[derive(Default)]
pub(crate) struct InputSignal(Mutex<State>);

impl InputSignal {
    pub(crate) fn offer(self: &Arc<Self>) {
        if !std::mem::replace(&mut self.0.lock().has_probe, true) {
            OFFERED.set(Some(self.clone()));
        }
    }

    pub(crate) fn receive(&self, packet: &PipelinePacket) {
        self.0.lock().received = mark(packet);
    }

    /// Whether another packet is on its way. `None` if there is no probe to say.
    pub(crate) fn has_more(&self, waker: &Waker) -> Option<bool> {
        let mut state = self.0.lock();
        state.waker = Some(waker.clone());
        state.has_probe.then_some(state.sent != state.received)
    }

    fn send(&self, packet: &PipelinePacket) {
        let mut state = self.0.lock();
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

/// Has the element go back to its link, and find that closed.
impl Drop for InputProbe {
    fn drop(&mut self) {
        self.signal.send(&PipelinePacket::Eos);
    }
}

impl AsyncElement for InputProbe {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::IdentityAny
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        self.signal.send(&packet);
        match packet {
            // The runner sends it on.
            PipelinePacket::Eos => Box::pin(ready(Ok(()))),
            packet => Box::pin(async move { out.push(packet).await.map(drop) }),
        }
    }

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
