//! Properties that g2g has under another name or in another unit, and those that it can do without.

use pyml_catalogue::parse_bool;
use pyml_media::caps::{self, Structure};

use crate::failure::Failure;
use crate::g2g::pipeline::{Element, Pipeline, Position};
use crate::g2g::rules::links::Direction;

/// An element, GStreamer's name, and g2g's.
const RENAMED: [(&str, &str, &str); 4] = [
    ("multifilesrc", "index", "start-index"),
    ("vp8enc", "target-bitrate", "bitrate"),
    ("vp9enc", "target-bitrate", "bitrate"),
    ("splitmuxsink", "muxer-factory", "muxer"),
];

/// The most that GStreamer's `x264enc` takes, in kbit/s. g2g's counts in bit/s.
const MOST_KILOBITS: u64 = 2_048_000;

/// Elements, and properties of theirs that tune speed, compression, buffering or appearance.
const TUNING: [(&str, &str); 15] = [
    (
        "x264enc",
        "speed-preset tune threads sliced-threads bframes b-adapt ref cabac dct8x8 aud byte-stream \
         rc-lookahead sync-lookahead vbv-buf-capacity qp-min qp-max key-int-max",
    ),
    (
        "vp8enc vp9enc",
        "deadline cpu-used threads row-mt end-usage lag-in-frames keyframe-max-dist \
         error-resilient min-quantizer max-quantizer",
    ),
    ("mjpegenc mjpegdec", "idct-method"),
    ("videoconvert videoscale videoconvertscale", "n-threads method dither chroma-mode"),
    ("videorate", "silent skip-to-first"),
    (
        "rtspsrc",
        "latency drop-on-latency buffer-mode do-retransmission do-rtcp timeout tcp-timeout",
    ),
    ("udpsrc udpsink", "buffer-size"),
    ("httpsrc", "is-live do-timestamp timeout retries"),
    ("mpegtsmux", "alignment"),
    ("mp4mux qtmux", "streamable"),
    ("filesink", "buffer-mode buffer-size"),
    ("fakesink identity", "silent"),
    ("tee", "allow-not-linked silent"),
    ("timeoverlay clockoverlay", "font-desc"),
    ("textoverlay", "font-desc shaded-background"),
];

/// The values of `video-direction` from 0 up, and the `method` that each stands for.
const DIRECTIONS: [(&str, &str); 9] = [
    ("identity", "none"),
    ("90r", "clockwise"),
    ("180", "rotate-180"),
    ("90l", "counterclockwise"),
    ("horiz", "horizontal-flip"),
    ("vert", "vertical-flip"),
    ("ul-lr", "upper-left-diagonal"),
    ("ur-ll", "upper-right-diagonal"),
    ("auto", "automatic"),
];

pub(crate) fn translate(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in pipeline.places() {
        if pipeline[place].factory == "multifilesrc" {
            set_frame_rate(pipeline, place);
        } else if pipeline[place].factory.ends_with("scale") && pipeline[place].entry.is_none() {
            spell_borders(pipeline, place);
        }
    }
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        let is_gstreamers = element.role().is_none();
        for (factory, old, new) in RENAMED {
            if let Some(value) = (element.factory == factory).then(|| element.take(old)).flatten() {
                element.set(new, value);
            }
        }
        for (_, value) in element
            .properties
            .iter_mut()
            .filter(|(name, _)| is_gstreamers && name.ends_with("color"))
        {
            if let Some(Ok(color)) =
                value.strip_prefix("0x").map(|digits| u32::from_str_radix(digits, 16))
            {
                *value = color.to_string();
            }
        }
        match &*element.factory {
            "x264enc" => count_bits(element),
            "videoflip" => spell_direction(element),
            "multifilesrc" => count_files(element),
            "splitmuxsink" => spell_muxer(element),
            "compositor" | "videomixer" => spell_pads(element),
            _ => {}
        }
    }
    Ok(())
}

fn count_bits(encoder: &mut Element) {
    let kilobits = encoder.get("bitrate").and_then(|text| text.parse::<u64>().ok());
    if let Some(kilobits) = kilobits.filter(|kilobits| *kilobits <= MOST_KILOBITS) {
        encoder.set("bitrate", (kilobits * 1000).to_string());
    }
}

fn count_files(source: &mut Element) {
    let number = |name| source.get(name).map(str::parse::<u32>);
    if let (Ok(first), Some(Ok(count @ 1..)), None) = (
        number("start-index").unwrap_or(Ok(0)),
        number("num-buffers"),
        source.get("loop").or(source.get("stop-index")),
    ) {
        source.take("num-buffers");
        source.set("stop-index", first.saturating_add(count - 1).to_string());
    }
}

fn spell_direction(flip: &mut Element) {
    let Some(given) = flip.get("video-direction") else { return };
    let named = DIRECTIONS.iter().find(|row| row.0 == given);
    if let Some((_, method)) = named.or_else(|| DIRECTIONS.get(given.parse::<usize>().ok()?)) {
        flip.take("video-direction");
        flip.set("method", *method);
    }
}

fn spell_muxer(sink: &mut Element) {
    match sink.get("muxer") {
        Some("mp4mux" | "qtmux") => sink.set("muxer", "mp4"),
        Some("matroskamux") => sink.set("muxer", "matroska"),
        Some("mpegtsmux") => sink.set("muxer", "mpegts"),
        _ => {}
    }
}

/// `sink_1::xpos` is `sink1-xpos`, and an opacity counts to 255.
fn spell_pads(mixer: &mut Element) {
    for (name, value) in &mut mixer.properties {
        let Some((pad, own)) = name.strip_prefix("sink-").and_then(|rest| rest.split_once("::"))
        else {
            continue;
        };
        if let ("alpha", Ok(share)) = (own, value.parse::<f64>()) {
            *value = (share * 255.0).round().to_string();
        }
        *name = format!("sink{pad}-{own}");
    }
    if matches!(mixer.get("background"), Some("black" | "1")) {
        mixer.take("background");
    }
}

/// A scaler adds borders if the filter after it asks for square pixels, and has no property for that.
fn spell_borders(pipeline: &mut Pipeline, scaler: Position) {
    match pipeline[scaler].get("add-borders").and_then(parse_bool) {
        None => return,
        Some(true) => {}
        Some(false) => {
            for place in
                pipeline.reach(scaler, Direction::Downstream, |it| !it.factory.ends_with("scale"))
            {
                let has_size =
                    |caps: &Structure| caps.get("width").and(caps.get("height")).is_some();
                if let Some(mut filter) = pipeline[place].filtered_video().filter(has_size) {
                    filter.fields.retain(|(field, _)| field != "pixel-aspect-ratio");
                    pipeline[place].set("caps", filter.to_string());
                }
            }
        }
    }
    pipeline[scaler].take("add-borders");
}

/// g2g's source takes the type from the files' names, and only a rate besides.
fn set_frame_rate(pipeline: &mut Pipeline, source: Position) {
    let own =
        pipeline[source].take("caps").and_then(|text| caps::parse(&text).ok()?.into_iter().next());
    let next = pipeline.reach(source, Direction::Downstream, |_| false);
    let caps = own.or_else(|| pipeline[*next.first()?].filtered());
    if let Some(rate) = caps.as_ref().and_then(|caps| caps.get("framerate")) {
        pipeline[source].set_unless_given("framerate", rate);
    }
}

pub(crate) fn drop_tuning(pipeline: &mut Pipeline) -> Result<(), Failure> {
    let mut omissions = Vec::new();
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        let rows = TUNING.iter().filter(|row| row.0.split(' ').any(|name| name == element.factory));
        let mut names: Vec<_> = rows.flat_map(|row| row.1.split(' ')).collect();
        names.retain(|name| element.take(name).is_some());
        if !names.is_empty() {
            omissions.push(format!("g2g's {} runs without {}", element.factory, names.join(", ")));
        }
    }
    pipeline.omissions.extend(omissions);
    Ok(())
}
