//! GStreamer before 1.28 does not tell a meta of a flip, a crop or borders, and a mixer passes no
//! meta on. 1.28's flips and crops tell it the old properties on the first frame after a change. No
//! version tells it of a warp, and a deinterlacer drops it. So what such an element does to the
//! image is read from its type and its properties.
//! Test: `test_boxes_follow_every_spelling_of_a_move`.

use gst::glib;
use gst_base::prelude::*;
use pyml_media::{Inset, Movement, Orientation};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Crops, rotates or adds borders, as its [`movement`] says.
    Moves,
    /// The same for a converter or a scaler, which mostly moves nothing.
    Scales,
    /// Moves pixels in a way that no box can follow.
    Warps,
    /// Makes one image of several, with no metas.
    Mixes,
    /// Leaves all in its place, in later buffers with no metas.
    DropsMetas,
}

const WARPS: &[&str] = &[
    "cameraundistort",
    "dewarp",
    "dicetv",
    "gleffects",
    "gleffects_bulge",
    "gleffects_fisheye",
    "gleffects_mirror",
    "gleffects_square",
    "gleffects_squeeze",
    "gleffects_stretch",
    "gleffects_tunnel",
    "gleffects_twirl",
    "glfiltercube",
    "glfilterglass",
    "gltransformation",
    "revtv",
    "rippletv",
    "vertigotv",
    "warptv",
];
const FREI0R_WARPS: &[&str] = &[
    "3dflippo",
    "c0rners",
    "defish0r",
    "distort0r",
    "flippo",
    "lens-correction",
    "perspective",
    "scale0tilt",
    "vertigo",
];
const META_DROPPERS: &[&str] =
    &["alphacombine", "avdeinterlace", "deinterlace", "interlace", "shapewipe"];

fn is_a(element: &gst::Element, types: &[&str]) -> bool {
    types.iter().filter_map(|name| glib::Type::from_name(*name)).any(|it| element.type_().is_a(it))
}

/// Whether the element rightly tells the metas that depend on the image's size where the image went.
pub(crate) fn reports(element: &gst::Element) -> bool {
    gst::version() >= (1, 28, 0, 0)
        && is_a(element, &["GstCompositor", "GstGLVideoMixer", "GstVideoConvertScale"])
}

/// `None` for an element that is not known to do anything of the kind. A bin is judged by what is in it.
pub(crate) fn effect(element: &gst::Element) -> Option<Effect> {
    let factory = element.factory().map(|factory| factory.name()).unwrap_or_default();
    let is_frei0r_warp =
        factory.strip_prefix("frei0r-filter-").is_some_and(|name| FREI0R_WARPS.contains(&name));
    if is_a(element, &["GstGeometricTransform"]) || WARPS.contains(&&*factory) || is_frei0r_warp {
        Some(Effect::Warps)
    } else if is_a(element, &["GstVideoAggregator", "GstVideoMixer2", "GstSMPTE", "GstIvtc"]) {
        (!reports(element)).then_some(Effect::Mixes)
    } else if META_DROPPERS.contains(&&*factory) {
        Some(Effect::DropsMetas)
    } else if is_a(element, &["GstVideoBox", "GstVideoCrop", "GstVideoFlip"]) {
        Some(Effect::Moves)
    } else {
        let scales = element.has_property(DIRECTION) || element.has_property(BORDERS);
        (scales && element.is::<gst_base::BaseTransform>()).then_some(Effect::Scales)
    }
}

const DIRECTION: &str = "video-direction";
const BORDERS: &str = "add-borders";

fn property<T>(element: &gst::Element, name: &str) -> Option<T>
where
    T: for<'a> glib::value::FromValue<'a>,
{
    element.has_property(name).then(|| element.property_value(name).get().ok())?
}

/// What an element does to the next image that comes in on `sink`. `None` if no box can follow that.
pub(crate) fn movement(element: &gst::Element, sink: &gst::Pad) -> Option<Movement> {
    let sides = [["left", "right"], ["top", "bottom"]];
    let pixels = |side| element.property::<i32>(side);
    if is_a(element, &["GstVideoCrop"]) {
        // A side that is -1 takes what the caps leave.
        return Some(Movement::Crop(sides.map(|sides| match sides.map(pixels) {
            [-1, -1] => Inset::Centred,
            [-1, end] => Inset::End(end),
            [start, _] => Inset::Start(start),
        })));
    }
    if is_a(element, &["GstVideoBox"]) {
        return Some(Movement::Crop(match element.property("autocrop") {
            true => [Inset::Centred; 2],
            false => sides.map(|[start, _]| Inset::Start(pixels(start))),
        }));
    }
    let adds_borders = property(element, BORDERS).unwrap_or(false);
    Some(Movement::Scale { orientation: orientation(element, sink)?, adds_borders })
}

/// Whether an element that [warps](Effect::Warps) is set to leave the image as it is.
pub(crate) fn is_idle(element: &gst::Element) -> bool {
    is_a(element, &["GstRotate"]) && property(element, "angle") == Some(0.0_f64)
}

/// Whether the element is set to rotate as the tags say.
pub(crate) fn follows_tag(element: &gst::Element) -> bool {
    property(element, DIRECTION) == Some(gst_video::VideoOrientationMethod::Auto)
}

/// How the element rotates or mirrors what comes in on `sink`, if that can be told.
pub(crate) fn orientation(element: &gst::Element, sink: &gst::Pad) -> Option<Orientation> {
    use gst_video::VideoOrientationMethod as Method;
    let Some(method) = property::<Method>(element, DIRECTION) else {
        return Some(Orientation::IDENTITY);
    };
    if method != Method::Auto {
        return Orientation::named(glib::EnumValue::from_value(&method.to_value())?.1.nick());
    }
    let filter = element.downcast_ref::<gst_base::BaseTransform>()?;
    if filter.is_passthrough() {
        return Some(Orientation::IDENTITY);
    }
    // A `videoflip` at work with no tag in sight goes by one that has been replaced since.
    tagged(sink).or_else(|| (!is_a(element, &["GstVideoFlip"])).then_some(Orientation::IDENTITY))
}

/// What the tags on a pad ask for. A stream's own come before those of its file.
pub(crate) fn tagged(pad: &gst::Pad) -> Option<Orientation> {
    let events = (0..).map_while(|index| pad.sticky_event::<gst::event::Tag>(index));
    let asked = events.filter_map(|event| {
        let orientation =
            Orientation::named(event.tag().get::<gst::tags::ImageOrientation>()?.get());
        Some((event.tag().scope() == gst::TagScope::Stream, orientation?))
    });
    asked.max_by_key(|(is_own, _)| *is_own).map(|(_, orientation)| orientation)
}
