//! Ends the run at every source on Ctrl-C or SIGTERM, so that classes stop and files are finished.

use std::sync::atomic::{AtomicI32, Ordering};
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use g2g_core::element::BoxFuture;
use g2g_core::fanout::{DynMultiOutputSource, MultiOutputSink};
use g2g_core::log::{self, LogLevel};
use g2g_core::runtime::{DynSourceLoop, GraphNode, GraphNodeRef, SeekController, SeekFormat};
use g2g_core::{
    AllocationParams, BusHandle, Caps, CapsPreferences, CapsSet, ClockCandidate, ClockSync,
    ConfigureOutcome, DomainSet, ElementMetadata, G2gError, Graph, LatencyReport, MemoryDomainKind,
    NodeId, OutputSink, PipelinePacket, PropValue, PushOutcome, Reconfigure,
};
use pyml_g2g_bridge::FRAME_LIMIT_PROPERTY;

const POLL: Duration = Duration::from_millis(50);

const SIGNALS: [libc::c_int; 2] = [libc::SIGINT, libc::SIGTERM];

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The signal that is ending the run.
pub(crate) fn received() -> Option<libc::c_int> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|signal| *signal != 0)
}

fn handle_with(handler: libc::sighandler_t) {
    for signal in SIGNALS {
        // SAFETY: `signal` may be called in a handler, and ours does only what a handler may.
        unsafe { libc::signal(signal, handler) };
    }
}

/// The first signal from now on ends the run, and a second ends the process.
/// If `ends_stream`, the elements get an end of stream, so that classes drain.
pub(crate) fn end_run_on_signal(graph: &mut Graph<GraphNode>, ends_stream: bool) {
    extern "C" fn note(signal: libc::c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
        handle_with(libc::SIG_DFL);
    }
    for node in (0..graph.node_count() as u32).map(NodeId) {
        if let Some(GraphNodeRef::Source(source)) = graph.element_mut(node) {
            let stand_in = Box::new(g2g_plugins::videotestsrc::VideoTestSrc::new(2, 2, 1, 0));
            let inner = std::mem::replace(source, stand_in);
            *source = Box::new(Interruptible { inner, ends_stream });
        } else if let Some(node) = graph.element_mut(node) {
            let stand_in = GraphNode::element(g2g_plugins::fakesink::FakeSink::new());
            *node = match std::mem::replace(node, stand_in) {
                GraphNodeRef::FanoutSource(inner) => {
                    GraphNodeRef::FanoutSource(Box::new(Interruptible { inner, ends_stream }))
                }
                other => other,
            };
        }
    }
    if !ends_stream {
        // No element can do this, since a stuck hook may have any of their threads.
        thread::spawn(|| {
            while received().is_none() {
                thread::sleep(POLL);
            }
            pyml_host::watchdog::end_soon();
        });
    }
    handle_with(note as *const () as libc::sighandler_t);
}

/// Has each push yield once after a signal, since a source can only be ended while it waits.
struct Yielding<'a> {
    out: &'a mut dyn OutputSink,
    must_yield: bool,
}

impl OutputSink for Yielding<'_> {
    fn poll_push(
        &mut self,
        context: &mut Context<'_>,
        packet: &mut Option<PipelinePacket>,
    ) -> Poll<Result<PushOutcome, G2gError>> {
        if std::mem::take(&mut self.must_yield) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.out.poll_push(context, packet)
    }

    fn begin_push(&mut self) {
        self.must_yield = received().is_some();
        self.out.begin_push();
    }
}

struct Interruptible<Source: ?Sized> {
    inner: Box<Source>,
    ends_stream: bool,
}

/// The outcome of a source, or `None` if a signal came first and the stream is to be ended.
async fn until_signal(
    mut running: BoxFuture<'_, Result<u64, G2gError>>,
    ends_stream: bool,
) -> Option<Result<u64, G2gError>> {
    while received().is_none() {
        if let Ok(outcome) = tokio::time::timeout(POLL, &mut running).await {
            return Some(outcome);
        }
    }
    // Only an error ends a run with no end of stream, and the runner would log it.
    (!ends_stream).then(|| {
        log::set_category_level("runtime", LogLevel::Off);
        Err(G2gError::Shutdown)
    })
}

/// Passes methods on to the source.
macro_rules! delegate {
    (&self: $(fn $name:ident() -> $result:ty;)*) => {
        $(fn $name(&self) -> $result { self.inner.$name() })*
    };
    (&mut self: $(fn $name:ident($($argument:ident: $type:ty)?) -> $result:ty;)*) => {
        $(fn $name(&mut self $(, $argument: $type)?) -> $result { self.inner.$name($($argument)?) })*
    };
}

/// Through `SourceLoop`, the source would be named after this type in the log and in traces.
impl DynSourceLoop for Interruptible<dyn DynSourceLoop> {
    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> BoxFuture<'a, Result<u64, G2gError>> {
        Box::pin(async move {
            let mut yielding = Yielding { out, must_yield: false };
            if let Some(outcome) =
                until_signal(self.inner.run(&mut yielding), self.ends_stream).await
            {
                return outcome;
            }
            // g2g's own sources have no such property.
            if self.inner.set_property(FRAME_LIMIT_PROPERTY, PropValue::Int(0)).is_ok() {
                return self.inner.run(out).await;
            }
            out.push(PipelinePacket::Eos).await.map(|_| 0)
        })
    }

    fn log_category(&self) -> &'static str {
        crate::names::of_source(self.inner.metadata().author, self.inner.log_category())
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
        fn intercept_caps() -> BoxFuture<'_, Result<Caps, G2gError>>;
        fn produced_caps() -> BoxFuture<'_, Result<CapsSet, G2gError>>;
        fn probe_output_caps() -> Result<Option<Caps>, G2gError>;
        fn configure_pipeline(caps: &Caps) -> Result<ConfigureOutcome, G2gError>;
        fn reconfigure(request: Reconfigure) -> Result<Caps, G2gError>;
        fn configure_allocation(params: &AllocationParams) -> ();
        fn set_clock_sync(sync: ClockSync) -> ();
        fn set_instance_name(name: String) -> ();
        fn set_log_category(category: String) -> ();
        fn set_bus(bus: BusHandle) -> ();
        fn set_seek(seek: SeekController) -> ();
    }
}

/// Such sources are cameras and calls, which wait for the network often enough.
impl DynMultiOutputSource for Interruptible<dyn DynMultiOutputSource> {
    fn run<'a>(
        &'a mut self,
        out: &'a mut dyn MultiOutputSink,
    ) -> BoxFuture<'a, Result<u64, G2gError>> {
        Box::pin(async move {
            if let Some(outcome) = until_signal(self.inner.run(out), self.ends_stream).await {
                return outcome;
            }
            for port in 0..out.port_count() {
                out.push_to(port, PipelinePacket::Eos).await?;
            }
            Ok(0)
        })
    }

    fn output_caps(&self, output: usize) -> Result<Caps, G2gError> {
        self.inner.output_caps(output)
    }

    delegate! { &self:
        fn output_count() -> usize;
        fn latency() -> LatencyReport;
    }

    delegate! { &mut self:
        fn resolve_output_caps() -> BoxFuture<'_, Result<(), G2gError>>;
        fn set_instance_name(name: String) -> ();
        fn set_log_category(category: String) -> ();
        fn set_bus(bus: BusHandle) -> ();
    }
}
