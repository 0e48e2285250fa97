//! Ends a run at every source, so that classes stop and files are finished.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use g2g_core::element::BoxFuture;
use g2g_core::fanout::{DynMultiOutputSource, MultiOutputSink};
use g2g_core::runtime::{DynSourceLoop, GraphNode, GraphNodeRef, SeekController, SeekFormat};
use g2g_core::{
    AllocationParams, BusHandle, Caps, CapsPreferences, CapsSet, ClockCandidate, ClockSync,
    ConfigureOutcome, DomainSet, ElementMetadata, G2gError, Graph, LatencyReport, MemoryDomainKind,
    NodeId, OutputSink, PipelinePacket, PropValue, PushOutcome, Reconfigure,
};
use pyml_g2g_bridge::FRAME_LIMIT_PROPERTY;
use tokio::sync::Notify;

/// Whether a run is to end early, and how.
#[derive(Default)]
pub(crate) struct Ending {
    is_asked: AtomicBool,
    is_abrupt: AtomicBool,
    changed: Notify,
}

impl Ending {
    /// The elements get an end of stream, so that classes drain.
    pub(crate) fn end_streams(&self) {
        self.is_asked.store(true, Ordering::SeqCst);
        self.changed.notify_waiters();
    }

    pub(crate) fn abort(&self) {
        self.is_abrupt.store(true, Ordering::SeqCst);
        self.end_streams();
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::SeqCst)
    }

    pub(crate) fn is_abrupt(&self) -> bool {
        self.is_abrupt.load(Ordering::SeqCst)
    }

    /// The outcome of `work`, or `None` if the ending `is_due` first.
    async fn unless<T>(
        &self,
        is_due: fn(&Self) -> bool,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let (mut work, mut changed) = (pin!(work), pin!(self.changed.notified()));
        let poll = poll_fn(|context| {
            while changed.as_mut().poll(context).is_ready() {
                changed.set(self.changed.notified());
            }
            if is_due(self) { Poll::Ready(None) } else { work.as_mut().poll(context).map(Some) }
        });
        poll.await
    }

    /// The outcome of `work`, unless that outlasts an abrupt ending by `grace`.
    pub(crate) async fn give_up_after<T>(
        &self,
        grace: impl FnOnce() -> Duration,
        work: impl Future<Output = Result<T, G2gError>>,
    ) -> Result<T, G2gError> {
        let mut work = pin!(work);
        match self.unless(Self::is_abrupt, &mut work).await {
            Some(outcome) => outcome,
            None => tokio::time::timeout(grace(), work).await.unwrap_or(Err(G2gError::Shutdown)),
        }
    }

    /// The outcome of a source, or `None` if its stream is to be ended.
    async fn source(
        &self,
        running: BoxFuture<'_, Result<u64, G2gError>>,
    ) -> Option<Result<u64, G2gError>> {
        let outcome = self.unless(Self::is_asked, running).await;
        outcome.or_else(|| self.is_abrupt().then_some(Err(G2gError::Shutdown)))
    }
}

pub(crate) fn wrap_sources(graph: &mut Graph<GraphNode>, ending: &Arc<Ending>) {
    for node in (0..graph.node_count() as u32).map(NodeId) {
        if let Some(GraphNodeRef::Source(source)) = graph.element_mut(node) {
            let stand_in = Box::new(g2g_plugins::videotestsrc::VideoTestSrc::new(2, 2, 1, 0));
            let inner = std::mem::replace(source, stand_in);
            *source = Box::new(Interruptible { inner, ending: ending.clone() });
        } else if let Some(node) = graph.element_mut(node) {
            let stand_in = GraphNode::element(g2g_plugins::fakesink::FakeSink::new());
            *node = match std::mem::replace(node, stand_in) {
                GraphNodeRef::FanoutSource(inner) => {
                    GraphNodeRef::FanoutSource(Box::new(Interruptible {
                        inner,
                        ending: ending.clone(),
                    }))
                }
                other => other,
            };
        }
    }
}

/// Has each push yield once the run is to end, since a source can only be ended while it waits.
struct Yielding<'a> {
    out: &'a mut dyn OutputSink,
    ending: &'a Ending,
    must_yield: bool,
    /// A source that can seek waits for that after its end of stream.
    has_ended: bool,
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
        let is_end = packet.as_ref().map(|packet| matches!(packet, PipelinePacket::Eos));
        let pushed = self.out.poll_push(context, packet);
        if let (Some(is_end), None) = (is_end, packet) {
            self.has_ended = is_end;
        }
        pushed
    }

    fn begin_push(&mut self) {
        self.must_yield = self.ending.is_asked();
        self.out.begin_push();
    }
}

struct Interruptible<Source: ?Sized> {
    inner: Box<Source>,
    ending: Arc<Ending>,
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
            let ending = &*self.ending;
            let mut yielding = Yielding { out, ending, must_yield: false, has_ended: false };
            let outcome = ending.source(self.inner.run(&mut yielding)).await;
            if let Some(outcome) = outcome.or(yielding.has_ended.then_some(Ok(0))) {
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
            if let Some(outcome) = self.ending.source(self.inner.run(out)).await {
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
