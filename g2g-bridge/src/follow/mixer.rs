//! g2g's compositor, which passes no meta on. Its outputs say so once an input has had boxes.

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{DynMultiInputElement, GraphNode, GraphNodeRef, PadRequest};
use g2g_core::{
    AllocationParams, Caps, CapsConstraint, ConfigureOutcome, DomainSet, ElementMetadata, Frame,
    G2gError, LatencyReport, MultiInputElement, OutputSink, PipelinePacket, PropError, PropValue,
    PropertySpec, ReverseChannel,
};

use super::effect::geometry;
use super::outputs::{Loss, Outputs, delegate};
use crate::compat::input_probe::InputProbe;

pub(super) fn wrap(node: &mut GraphNode, name: Option<String>) {
    *node = match std::mem::replace(node, GraphNode::element(InputProbe::default())) {
        GraphNodeRef::Muxer(inner) => {
            let name = name.map_or("compositor".into(), |name| format!("{name} (compositor)"));
            GraphNodeRef::Muxer(Box::new(Mixer { inner, name, loss: Loss::default() }))
        }
        other => other,
    };
}

struct Mixer {
    inner: Box<dyn DynMultiInputElement>,
    name: String,
    loss: Loss,
}

impl MultiInputElement for Mixer {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn process<'a>(
        &'a mut self,
        input: usize,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        let Self { inner, name, loss } = self;
        if let PipelinePacket::DataFrame(frame) = &packet
            && !frame.meta.is_empty()
        {
            // Any size will do for counting boxes.
            loss.note(&frame.meta, inner.output_caps().ok().as_ref().and_then(geometry), name);
        }
        if !loss.has_happened() {
            return inner.process(input, packet, out);
        }
        let complete = |frame: &mut Frame, _| loss.report(frame);
        Box::pin(async move {
            inner.process(input, packet, &mut Outputs { out, geometry: &mut None, complete }).await
        })
    }

    delegate! { &self:
        fn input_count() -> usize;
        fn input_pts_ordered() -> bool;
        fn output_follows_input() -> Option<usize>;
        fn output_batches_inputs() -> bool;
        fn tick_interval_ns() -> Option<u64>;
        fn latency() -> LatencyReport;
        fn min_upstream_latency_ns() -> u64;
        fn input_pad_index(request: &PadRequest, ordinal: usize) -> Option<usize>;
        fn caps_constraint_as_input(input: usize) -> CapsConstraint<'_>;
        fn caps_constraint_for_output() -> Result<CapsConstraint<'_>, G2gError>;
        fn input_domains() -> DomainSet;
        fn output_domains() -> DomainSet;
        fn propose_allocation_for_input(input: usize, caps: &Caps) -> Option<AllocationParams>;
        fn propose_allocation_for_output(caps: &Caps) -> Option<AllocationParams>;
        fn output_caps() -> Result<Caps, G2gError>;
        fn properties() -> &'static [PropertySpec];
        fn get_property(name: &str) -> Option<PropValue>;
        fn metadata() -> ElementMetadata;
        fn reverse_channel(input: usize) -> Option<ReverseChannel>;
        fn is_terminal() -> bool;
        fn accepts_runtime_input(input: usize, caps: &Caps) -> bool;
    }

    delegate! { &mut self:
        fn configure_pipeline(input: usize, caps: &Caps) -> Result<ConfigureOutcome, G2gError>;
        fn configure_allocation_for_output(params: &AllocationParams) -> ();
        fn set_property(name: &str, value: PropValue) -> Result<(), PropError>;
        fn set_instance_name(name: String) -> ();
        fn set_log_category(category: String) -> ();
    }

    /// The runner negotiates through the constraints, and a boxed muxer does not offer this.
    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }
}
