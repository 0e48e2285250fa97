//! g2g 0.12's `textoverlay` draws only subtitles, and has no `text`. `fixedtextoverlay` draws that
//! property's text, at the size and place that GStreamer's `textoverlay` gives it.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[caption]` in tests/g2g/ordinary.

use std::collections::HashMap;

use g2g_core::meta::Transform;
use g2g_core::runtime::{LaunchFactory, Registry};
use g2g_core::{
    AsyncElement, Caps, CapsSet, DomainSet, ElementMetadata, G2gError, MemoryDomainKind,
    PadTemplate, PipelinePacket, PropError, PropKind, PropValue, PropertySpec,
};
use pyml_media::Size;
use pyml_vision::draw::text_coverage;

use crate::caps::any_rgba;
use crate::pass_through::{PassThrough, pass_through_methods, rgba_pixels};

/// Type has its stated size in a frame of this width, and grows with the frame.
const USUAL_WIDTH: f32 = 640.0;
const USUAL_POINTS: f32 = 18.0;
const PIXELS_IN_POINT: f32 = 96.0 / 72.0;
/// How much of the frame a shaded background hides, out of 255.
const SHADE: u8 = 80;

static PROPERTIES: [PropertySpec; 10] = [
    PropertySpec::new("text", PropKind::Str, "the text to draw").with_default(""),
    PropertySpec::new("font-desc", PropKind::Str, "a font, of which only the size counts")
        .with_default(""),
    PropertySpec::new("halignment", PropKind::Str, "the place across")
        .with_enum_values("left | center | right")
        .with_default("center"),
    PropertySpec::new("valignment", PropKind::Str, "the place down")
        .with_enum_values("baseline | bottom | top | center")
        .with_default("baseline"),
    PropertySpec::new("xpad", PropKind::Int, "pixels from the side").with_default("25"),
    PropertySpec::new("ypad", PropKind::Int, "pixels from the top or bottom").with_default("25"),
    PropertySpec::new("deltax", PropKind::Int, "pixels to move right").with_default("0"),
    PropertySpec::new("deltay", PropKind::Int, "pixels to move down").with_default("0"),
    PropertySpec::new("color", PropKind::Uint, "the colour, as ARGB").with_default("4294967295"),
    PropertySpec::new("shaded-background", PropKind::Bool, "darken the frame behind the text")
        .with_default("false"),
];

pub(crate) fn register(registry: &mut Registry) {
    let rgba = || CapsSet::one(any_rgba());
    let templates = vec![PadTemplate::sink(rgba()), PadTemplate::source(rgba())];
    let make = || Box::new(FixedTextOverlay::default()) as _;
    registry.register_launch(LaunchFactory::new("fixedtextoverlay", templates, make));
}

/// A pixel of the frame, by its number, and how much of it goes black and then takes the colour.
struct Dot {
    pixel: usize,
    outline: u8,
    ink: u8,
}

#[derive(Default)]
struct FixedTextOverlay {
    given: HashMap<&'static str, PropValue>,
    frame: Size,
    dots: Option<Vec<Dot>>,
}

impl FixedTextOverlay {
    fn text(&self, name: &str) -> String {
        self.get_property(name).and_then(|it| it.as_str().map(String::from)).unwrap_or_default()
    }

    fn number(&self, name: &str) -> i64 {
        let value = self.get_property(name).and_then(|value| value.as_int()).unwrap_or(0);
        value.clamp(i32::MIN.into(), i32::MAX.into())
    }

    fn type_size(&self) -> f32 {
        let font = self.text("font-desc");
        let last = font.rsplit([' ', ',']).next().unwrap_or_default();
        let (number, unit) =
            last.strip_suffix("px").map_or((last, PIXELS_IN_POINT), |it| (it, 1.0));
        let given = number.parse().ok().filter(|size: &f32| *size > 0.0).map(|size| size * unit);
        let size = given.unwrap_or(USUAL_POINTS * PIXELS_IN_POINT);
        (size * self.frame.width as f32 / USUAL_WIDTH).min(self.frame.height as f32).max(1.0)
    }

    fn lay_out(&self) -> Vec<Dot> {
        let size = self.type_size();
        let border = (size / 30.0).ceil() as i64;
        let (area, ink) = text_coverage(&self.text("text"), size, border as u32, self.frame);
        let [width, height, frame_width, frame_height] =
            [area.width, area.height, self.frame.width, self.frame.height].map(i64::from);
        let left = match &*self.text("halignment") {
            "left" => self.number("xpad"),
            "right" => frame_width - width - self.number("xpad"),
            _ => (frame_width - width) / 2,
        };
        let top = match &*self.text("valignment") {
            "top" => self.number("ypad"),
            "center" => (frame_height - height) / 2,
            _ => frame_height - height - self.number("ypad"),
        };
        let (left, top) = (left + self.number("deltax"), top + self.number("deltay"));
        let is_shaded = self.get_property("shaded-background") == Some(PropValue::Bool(true));
        let at =
            |x: i64, y: i64| ink[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize];
        let dot = |(x, y): (i64, i64)| {
            let steps = [-border, 0, border];
            let around = steps.into_iter().flat_map(|dx| steps.map(|dy| at(x + dx, y + dy)));
            let outline = around.fold(if is_shaded { SHADE } else { 0 }, u8::max);
            let is_inside =
                (0..frame_width).contains(&(left + x)) && (0..frame_height).contains(&(top + y));
            let pixel = ((top + y) * frame_width + left + x) as usize;
            (is_inside && outline > 0).then(|| Dot { pixel, outline, ink: at(x, y) })
        };
        (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).filter_map(dot).collect()
    }

    fn draw(&mut self, pixels: &mut [[u8; 4]]) -> Result<(), G2gError> {
        let color = self.get_property("color").and_then(|value| value.as_uint()).unwrap_or(0);
        let [alpha, rgb @ ..] = (color as u32).to_be_bytes();
        let mix = |under: u8, over: u8, share: u8| {
            let [under, over, share] = [under, over, share].map(u32::from);
            ((under * (255 - share) + over * share + 127) / 255) as u8
        };
        let dots = self.dots.take().unwrap_or_else(|| self.lay_out());
        for dot in self.dots.insert(dots) {
            let pixel = pixels.get_mut(dot.pixel).ok_or(G2gError::CapsMismatch)?;
            for (level, ink) in pixel.iter_mut().zip(rgb) {
                *level = mix(mix(*level, 0, dot.outline), ink, mix(0, dot.ink, alpha));
            }
        }
        Ok(())
    }
}

impl PassThrough for FixedTextOverlay {
    fn caps() -> Option<Caps> {
        Some(any_rgba())
    }

    fn configure(&mut self, caps: &Caps) -> Result<(), G2gError> {
        let (width, height, _) = caps.dims().ok_or(G2gError::CapsMismatch)?;
        let (width, height) = width.fixed().zip(height.fixed()).ok_or(G2gError::CapsMismatch)?;
        (self.frame, self.dots) = (Size { width, height }, None);
        Ok(())
    }

    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        rgba_pixels(packet)?.map_or(Ok(()), |pixels| self.draw(pixels)).map(|()| true)
    }
}

impl AsyncElement for FixedTextOverlay {
    pass_through_methods!();

    fn input_domains(&self) -> DomainSet {
        DomainSet::only(MemoryDomainKind::System)
    }

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }

    fn properties(&self) -> &'static [PropertySpec] {
        &PROPERTIES
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        let spec = PROPERTIES.iter().find(|spec| spec.name == name).ok_or(PropError::Unknown)?;
        self.given.insert(spec.name, value);
        self.dots = None;
        Ok(())
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        let spec = PROPERTIES.iter().find(|spec| spec.name == name)?;
        self.given.get(name).cloned().or_else(|| spec.parse_value(spec.default?).ok())
    }

    fn metadata(&self) -> ElementMetadata {
        let description = "Draws the same text on every frame";
        ElementMetadata::new(
            "Fixed text overlay",
            "Filter/Editor/Video",
            description,
            "pyml bridge",
        )
    }
}
