//! g2g 0.12's `videotestsrc` has no plain colour but black. `solidcolor` paints over its frames.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[red]` in tests/g2g/ordinary.

use g2g_core::runtime::{LaunchFactory, Registry};
use g2g_core::{
    AsyncElement, Caps, CapsSet, ElementMetadata, G2gError, PadTemplate, PipelinePacket, PropError,
    PropKind, PropValue, PropertySpec, Transform,
};

use crate::caps::any_rgba;
use crate::pass_through::{PassThrough, pass_through_methods, rgba_pixels};

static PROPERTIES: [PropertySpec; 1] =
    [PropertySpec::new("color", PropKind::Uint, "the colour, as ARGB").with_default("4294967295")];

pub(crate) fn register(registry: &mut Registry) {
    let rgba = || CapsSet::one(any_rgba());
    let templates = vec![PadTemplate::sink(rgba()), PadTemplate::source(rgba())];
    let make = || Box::new(SolidColor(u32::MAX)) as _;
    registry.register_launch(LaunchFactory::new("solidcolor", templates, make));
}

struct SolidColor(u32);

impl PassThrough for SolidColor {
    fn caps() -> Option<Caps> {
        Some(any_rgba())
    }

    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if let Some(pixels) = rgba_pixels(packet)? {
            pixels.fill(self.0.rotate_left(8).to_be_bytes());
        }
        Ok(true)
    }
}

impl AsyncElement for SolidColor {
    pass_through_methods!();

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
