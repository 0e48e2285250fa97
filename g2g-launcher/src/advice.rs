//! What to do about a pipeline that g2g cannot parse.

use g2g_core::runtime::{ParseError, Registry};
use g2g_plugins::gst_compat::explain_parse_error;
use g2g_plugins::registry::FEATURE_GATED_ELEMENTS;

const OTHER_BACKEND: &str = "pyml-launch --backend gst runs GStreamer's own elements";

/// GStreamer's elements that have no counterpart, what can stand in for them, and an element of that.
const CURES: [(&str, &str, &str); 6] = [
    (
        "x265enc av1enc svtav1enc theoraenc",
        "encode video with x264enc, vp8enc or vp9enc",
        "x264enc",
    ),
    (
        "lamemp3enc twolamemp2enc vorbisenc flacenc speexenc",
        "encode audio with opusenc or avenc_aac, or keep it whole with wavenc",
        "avenc_aac",
    ),
    ("alsasink", "play audio with autoaudiosink", "pulsesink"),
    ("alsasrc", "record audio with autoaudiosrc", "pulsesrc"),
    ("rtph264pay rtpopuspay", "it works only right ahead of udpsink", "udpsink"),
    (
        "rtph264depay rtpopusdepay rtpjitterbuffer",
        "it works only right after udpsrc or rtspsrc",
        "udpsrc",
    ),
];

/// The error, with a line for each piece of advice.
pub(crate) fn explain(registry: &Registry, pipeline: &str, error: &ParseError) -> String {
    if let ParseError::UnrecognizedContent(source) = error {
        return format!(
            "{source}: g2g does not know this kind of file. It reads MP4, MOV, Matroska, WebM, AVI, \
             MPEG, Ogg, FLV, WAV, MP3, FLAC, JPEG, PNG and WebP, among others\n  {OTHER_BACKEND}"
        );
    }
    let mut hints = explain_parse_error(registry, pipeline, error);
    hints.retain(|hint| suits_this_build(registry, hint));
    if let ParseError::UnknownElement(name) | ParseError::UnknownSource(name) = error {
        let applies = |row: &&(&str, &str, &str)| {
            row.0.split(' ').any(|one| one == name) && registry.knows_element(row.2)
        };
        if let Some((_, cure, _)) = CURES.iter().find(applies) {
            hints = vec![format!("on g2g, {cure}")];
        }
        hints.push(OTHER_BACKEND.into());
    }
    let is_automatic_crop = match error {
        ParseError::BadValue { element, value, .. } => element == "videocrop" && value == "-1",
        ParseError::UnknownProperty { element, key } => element == "videobox" && key == "autocrop",
        _ => false,
    };
    if is_automatic_crop {
        hints = vec!["on g2g, give each side in pixels, or use aspectratiocrop".into()];
    }
    let nearest = nearest_property(registry, error);
    hints.iter().fold(format!("parse error: {error}{nearest}"), |text, hint| {
        format!("{text}\n  {}", hint.replace("`g2g-inspect", "`pyml-g2g --inspect"))
    })
}

/// g2g's hints suppose a build with every feature, or that its features can be changed.
fn suits_this_build(registry: &Registry, hint: &str) -> bool {
    let mut quoted = hint.split('`').skip(1).step_by(2).flat_map(|code| code.split(' '));
    let is_absent = |name: &str| {
        FEATURE_GATED_ELEMENTS.iter().any(|gated| gated.name == name)
            && !registry.knows_element(name)
    };
    !hint.contains("feature") && !quoted.any(is_absent)
}

fn nearest_property(registry: &Registry, error: &ParseError) -> String {
    let ParseError::UnknownProperty { element, key } = error else { return String::new() };
    let source = registry.make_source(element).map(|source| source.properties());
    let specs = source.or_else(|| Some(registry.make_element(element)?.properties()));
    let names: Vec<_> = specs.unwrap_or_default().iter().map(|spec| spec.name).collect();
    match pyml_media::suggestion(key, &names) {
        none if none.is_empty() && !names.is_empty() => {
            format!(". On g2g it has: {}", names.join(", "))
        }
        nearest => nearest,
    }
}
