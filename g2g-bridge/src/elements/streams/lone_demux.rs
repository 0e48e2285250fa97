//! The demuxer with one output, which g2g's parser takes for a filter.

use g2g_core::element::BoxFuture;
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, CapsSet, ConfigureOutcome, ElementMetadata, G2gError,
    MultiOutputElement, OutputSink, PadCaps, PadDirection, PadTemplate, PipelinePacket, PropError,
    PropValue, PropertySpec,
};

use super::demux::{PROPERTIES, StreamDemux};

pub(super) struct LoneDemux(StreamDemux);

impl Default for LoneDemux {
    fn default() -> Self {
        Self(StreamDemux::new(1))
    }
}

pub(super) fn templates() -> Vec<PadTemplate> {
    let any = |direction| PadTemplate { direction, caps: PadCaps::Any };
    vec![any(PadDirection::Sink), any(PadDirection::Source)]
}

fn first_stream(caps: &Caps) -> Option<Caps> {
    match caps {
        Caps::Batch { streams } => streams.first().cloned(),
        _ => None,
    }
}

impl AsyncElement for LoneDemux {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn metadata(&self) -> ElementMetadata {
        self.0.metadata()
    }

    fn properties(&self) -> &'static [PropertySpec] {
        PROPERTIES
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        self.0.set_property(name, value)
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        self.0.get_property(name)
    }

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.0.intercept_caps(upstream)
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        let derive = |caps: &Caps| CapsSet::from_alternatives(Vec::from_iter(first_stream(caps)));
        CapsConstraint::DerivedOutput(Box::new(derive))
    }

    fn is_format_boundary(&self) -> bool {
        true
    }

    fn propose_output_caps(&self, input: &Caps) -> Caps {
        first_stream(input).unwrap_or_else(|| input.clone())
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.0.configure_pipeline(caps)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(self.0.handle(packet, |context, _, slot| out.poll_push(context, slot)))
    }
}
