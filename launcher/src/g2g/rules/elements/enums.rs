//! Enum values that gst-launch also takes as numbers or nicks, and g2g only by name.

use crate::failure::Failure;
use crate::g2g::pipeline::Pipeline;

/// An element, a property, and GStreamer's names for its values from 0 up.
const ENUMS: [(&str, &str, &str); 14] = [
    ("alpha", "method", "set green blue custom"),
    ("audioconvert", "dithering", "none rpdf tpdf tpdf-hf"),
    ("audioconvert", "noise-shaping", "none error-feedback simple medium high"),
    (
        "audiotestsrc",
        "wave",
        "sine square saw triangle silence white-noise pink-noise sine-table ticks \
         gaussian-noise red-noise blue-noise violet-noise",
    ),
    ("checksumsink", "hash", "md5 sha1 sha256 sha512"),
    ("coloreffects", "preset", "none heat sepia xray xpro yellowblue"),
    ("deinterlace", "fields", "all top bottom auto"),
    ("deinterlace", "mode", "auto interlaced disabled auto-strict"),
    ("fakesrc", "filltype", "0 nothing zero random pattern pattern-span"),
    (
        "rawvideoparse",
        "format",
        "unknown encoded i420 yv12 yuy2 uyvy ayuv rgbx bgrx xrgb xbgr rgba bgra argb abgr rgb \
         bgr y41b y42b yvyu y444 v210 v216 nv12 nv21 gray8",
    ),
    ("valve", "drop-mode", "drop-all forward-sticky-events transform-to-gap"),
    ("videobox", "fill", "black green blue red yellow white"),
    (
        "videoflip",
        "method",
        "none clockwise rotate-180 counterclockwise horizontal-flip vertical-flip \
         upper-left-diagonal upper-right-diagonal automatic",
    ),
    (
        "videotestsrc",
        "pattern",
        "smpte snow black white red green blue checkers-1 checkers-2 checkers-4 checkers-8 \
         circular blink smpte75 zone-plate gamut chroma-zone-plate solid-color ball smpte100 \
         bar pinwheel spokes gradient colors smpte-rp-219",
    ),
];

pub(crate) fn spell_by_name(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut() {
        for (factory, property, names) in ENUMS {
            let number = element.get(property).filter(|_| element.factory == factory);
            if let Some(name) = number.and_then(|text| names.split(' ').nth(text.parse().ok()?)) {
                element.set(property, name);
            }
        }
    }
    Ok(())
}

/// A parser's `format=p010-10le` is `P010_10LE` on g2g, as it is in caps.
pub(crate) fn spell_pixel_formats(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.factory.ends_with("videoparse"))
    {
        if let Some(nick) = element.get("format").filter(|nick| nick.contains('-')) {
            element.set("format", nick.replace('-', "_").to_uppercase());
        }
    }
    Ok(())
}
