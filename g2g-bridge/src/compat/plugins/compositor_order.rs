//! g2g 0.12's `compositor` does not wait for its other inputs' frames, and ignores their segments,
//! so files drift apart. This gives it frames in the order of their running times.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[side-by-side]` in tests/g2g/ordinary.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{DynMultiInputElement, GraphNode, GraphNodeRef, PadRequest};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, DomainSet, ElementMetadata, G2gError,
    Graph, MultiInputElement, NodeId, OutputSink, PipelinePacket, PropError, PropValue,
    PropertySpec, Segment, Transform,
};
use parking_lot::Mutex;

use crate::compat::input_probe::InputProbe;
use crate::pass_through::{PassThrough, pass_through_methods};

/// How far an input may run ahead of the slowest, since the runner queues all that it is given.
const MOST_LEAD_NS: u64 = 200_000_000;

/// Only for inputs that are not live, since it waits for each. Unless their sources `are_apart`,
/// none is held back, since that could hold back the others.
pub(crate) fn wrap(graph: &mut Graph<GraphNode>, compositor: NodeId, are_apart: bool) {
    let Some(node) = graph.element_mut(compositor) else { return };
    *node = match std::mem::replace(node, GraphNode::element(InputProbe::default())) {
        GraphNodeRef::Muxer(inner) => GraphNodeRef::Muxer(Box::new(InOrder { inner })),
        other => other,
    };
    let progress = Arc::<Mutex<Vec<Progress>>>::default();
    for link in 0..graph.edges().len() {
        let pad = graph.edges()[link].dst;
        if pad.node == compositor {
            progress.lock().push(Progress::default());
            let input = CompositorInput {
                number: pad.index.into(),
                segment: Segment::default(),
                most_lead: if are_apart { MOST_LEAD_NS } else { u64::MAX },
                progress: progress.clone(),
            };
            graph.insert_on_edge(link, GraphNode::element(input));
        }
    }
}

/// The first input's frames count as a nanosecond later, so that they come after those drawn on them.
fn delay(input: usize) -> u64 {
    (input == 0).into()
}

#[derive(Default)]
struct Progress {
    time: u64,
    waker: Option<Waker>,
}

struct CompositorInput {
    number: usize,
    segment: Segment,
    most_lead: u64,
    progress: Arc<Mutex<Vec<Progress>>>,
}

impl CompositorInput {
    fn reach(&self, time: u64) {
        let mut all = self.progress.lock();
        all[self.number].time = time;
        all.iter_mut().filter_map(|input| input.waker.take()).for_each(Waker::wake);
    }

    async fn wait_for_the_others(&self, time: u64) {
        self.reach(time);
        poll_fn(|context| {
            let mut all = self.progress.lock();
            if all.iter().all(|input| time.saturating_sub(input.time) <= self.most_lead) {
                return Poll::Ready(());
            }
            all[self.number].waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
    }
}

impl Drop for CompositorInput {
    fn drop(&mut self) {
        self.reach(u64::MAX);
    }
}

impl PassThrough for CompositorInput {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        match packet {
            PipelinePacket::Eos => self.reach(u64::MAX),
            PipelinePacket::Segment(segment) => self.segment = std::mem::take(segment),
            PipelinePacket::DataFrame(frame) if frame.timing.pts().is_some() => {
                let Some(time) = self.segment.to_running_time(frame.timing.pts_ns) else {
                    return Ok(false);
                };
                frame.timing.pts_ns = time.saturating_add(delay(self.number));
                self.wait_for_the_others(time).await;
            }
            _ => {}
        }
        Ok(true)
    }
}

impl AsyncElement for CompositorInput {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}

struct InOrder {
    inner: Box<dyn DynMultiInputElement>,
}

impl MultiInputElement for InOrder {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn process<'a>(
        &'a mut self,
        input: usize,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        if let PipelinePacket::DataFrame(frame) = &mut packet
            && let Some(pts) = frame.timing.pts()
        {
            frame.timing.pts_ns = pts.saturating_sub(delay(input));
        }
        self.inner.process(input, packet, out)
    }

    fn input_pts_ordered(&self) -> bool {
        true
    }

    fn input_count(&self) -> usize {
        self.inner.input_count()
    }

    fn input_pad_index(&self, request: &PadRequest, ordinal: usize) -> Option<usize> {
        self.inner.input_pad_index(request, ordinal)
    }

    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_input(&self, input: usize) -> CapsConstraint<'_> {
        self.inner.caps_constraint_as_input(input)
    }

    fn caps_constraint_for_output(&self) -> Result<CapsConstraint<'_>, G2gError> {
        self.inner.caps_constraint_for_output()
    }

    fn configure_pipeline(
        &mut self,
        input: usize,
        caps: &Caps,
    ) -> Result<ConfigureOutcome, G2gError> {
        self.inner.configure_pipeline(input, caps)
    }

    fn output_caps(&self) -> Result<Caps, G2gError> {
        self.inner.output_caps()
    }

    fn input_domains(&self) -> DomainSet {
        self.inner.input_domains()
    }

    fn properties(&self) -> &'static [PropertySpec] {
        self.inner.properties()
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        self.inner.set_property(name, value)
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        self.inner.get_property(name)
    }

    fn metadata(&self) -> ElementMetadata {
        self.inner.metadata()
    }
}
