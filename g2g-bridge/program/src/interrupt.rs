//! Ends the stream at every source on Ctrl-C, so that classes drain and files are finished.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{
    DynSourceLoop, GraphNode, GraphNodeRef, SeekController, SeekFormat, SourceLoop,
};
use g2g_core::{
    AllocationParams, BusHandle, Caps, CapsConstraint, CapsPreferences, ClockCandidate, ClockSync,
    ConfigureOutcome, DomainSet, ElementMetadata, G2gError, Graph, LatencyReport, MemoryDomainKind,
    NodeId, OutputSink, PipelinePacket, Reconfigure,
};

const POLL: Duration = Duration::from_millis(50);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The first Ctrl-C from now on ends the stream, and a second ends the process.
pub(crate) fn end_stream_on_interrupt(graph: &mut Graph<GraphNode>) {
    extern "C" fn note(_: libc::c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    }
    for node in (0..graph.node_count() as u32).map(NodeId) {
        if let Some(GraphNodeRef::Source(source)) = graph.element_mut(node) {
            let stand_in = Box::new(g2g_plugins::videotestsrc::VideoTestSrc::new(2, 2, 1, 0));
            let inner = std::mem::replace(source, stand_in);
            *source = Box::new(Interruptible(inner));
        }
    }
    // SAFETY: the handler does only what a handler may.
    unsafe { libc::signal(libc::SIGINT, note as *const () as libc::sighandler_t) };
}

struct Interruptible(Box<dyn DynSourceLoop>);

/// Passes methods on to the source.
macro_rules! delegate {
    (&self: $(fn $name:ident() -> $result:ty;)*) => {
        $(fn $name(&self) -> $result { self.0.$name() })*
    };
    (&mut self: $(fn $name:ident($type:ty) -> $result:ty;)*) => {
        $(fn $name(&mut self, argument: $type) -> $result { self.0.$name(argument) })*
    };
}

impl SourceLoop for Interruptible {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = BoxFuture<'a, Result<Caps, G2gError>>;

    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(async move {
            let mut running = self.0.run(out);
            while !INTERRUPTED.load(Ordering::Relaxed) {
                if let Ok(outcome) = tokio::time::timeout(POLL, &mut running).await {
                    return outcome;
                }
            }
            drop(running);
            out.push(PipelinePacket::Eos).await.map(|_| 0)
        })
    }

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        self.0.intercept_caps()
    }

    async fn caps_constraint(&mut self) -> Result<CapsConstraint<'_>, G2gError> {
        self.0.produced_caps().await.map(CapsConstraint::Produces)
    }

    delegate! { &self:
        fn latency() -> LatencyReport;
        fn output_memory() -> MemoryDomainKind;
        fn output_domains() -> DomainSet;
        fn query_duration() -> Option<u64>;
        fn provide_clock() -> Option<ClockCandidate>;
        fn caps_preferences() -> Option<CapsPreferences>;
        fn configured_output_caps() -> Option<Caps>;
        fn metadata() -> ElementMetadata;
        fn seek_format() -> Option<SeekFormat>;
    }

    delegate! { &mut self:
        fn configure_pipeline(&Caps) -> Result<ConfigureOutcome, G2gError>;
        fn reconfigure(Reconfigure) -> Result<Caps, G2gError>;
        fn configure_allocation(&AllocationParams) -> ();
        fn set_clock_sync(ClockSync) -> ();
        fn set_instance_name(String) -> ();
        fn set_log_category(String) -> ();
        fn set_bus(BusHandle) -> ();
        fn set_seek(SeekController) -> ();
    }
}
