//! g2g 0.12's `videotestsrc` has no plain colour but black. `solidcolor` paints over its frames.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[red]` in tests/g2g/ordinary.

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{LaunchFactory, Registry};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, CapsSet, ConfigureOutcome, ElementMetadata, G2gError,
    MemoryDomain, OutputSink, PadTemplate, PipelinePacket, PropError, PropKind, PropValue,
    PropertySpec, Transform,
};

use crate::caps::any_rgba;

static PROPERTIES: [PropertySpec; 1] =
    [PropertySpec::new("color", PropKind::Uint, "the colour, as ARGB").with_default("4294967295")];

pub(crate) fn register(registry: &mut Registry) {
    let rgba = || CapsSet::one(any_rgba());
    let templates = vec![PadTemplate::sink(rgba()), PadTemplate::source(rgba())];
    let make = || Box::new(SolidColor(u32::MAX)) as _;
    registry.register_launch(LaunchFactory::new("solidcolor", templates, make));
}

struct SolidColor(u32);

impl AsyncElement for SolidColor {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        upstream.intersect(&any_rgba())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::Identity(CapsSet::one(any_rgba()))
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match &mut packet {
                // The runner sends it on.
                PipelinePacket::Eos => return Ok(()),
                PipelinePacket::DataFrame(frame) => {
                    let MemoryDomain::System(data) = &mut frame.domain else {
                        return Err(G2gError::UnsupportedDomain);
                    };
                    data.as_mut_slice().as_chunks_mut().0.fill(self.0.rotate_left(8).to_be_bytes());
                }
                _ => {}
            }
            out.push(packet).await.map(drop)
        })
    }

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }

    fn properties(&self) -> &'static [PropertySpec] {
        &PROPERTIES
    }

    fn set_property(&mut self, _: &str, value: PropValue) -> Result<(), PropError> {
        let color = value.as_uint().ok_or(PropError::Type)?;
        self.0 = color.try_into().map_err(|_| PropError::Value)?;
        Ok(())
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        (name == "color").then_some(PropValue::Uint(self.0.into()))
    }

    fn metadata(&self) -> ElementMetadata {
        let description = "Fills every frame with one colour";
        ElementMetadata::new("Solid colour", "Filter/Effect/Video", description, "pyml bridge")
    }
}
