//! Elements that g2g has under another name.

use crate::failure::Failure;
use crate::g2g::pipeline::{Element, Pipeline};

/// GStreamer's names, and g2g's for them.
const RENAMED: [(&str, &str); 15] = [
    ("jpegdec avdec_mjpeg", "mjpegdec"),
    ("jpegenc avenc_mjpeg", "mjpegenc"),
    ("theoradec openh264dec libde265dec", "ffmpegdec"),
    ("openh264enc", "x264enc"),
    ("faac fdkaacenc voaacenc", "avenc_aac"),
    ("avdec_opus", "opusdec"),
    ("avdec_vorbis", "vorbisdec"),
    ("nvh265dec", "nvdec"),
    ("souphttpsrc curlhttpsrc", "httpsrc"),
    ("decodebin3", "decodebin"),
    ("uridecodebin3", "uridecodebin"),
    ("playbin3", "playbin"),
    ("ivfparse", "ivfdemux"),
    ("autovideoconvert", "videoconvertscale"),
    ("subtitleoverlay", "textoverlay"),
];

/// How the names of FFmpeg's audio decoders begin, after `avdec_`.
const AUDIO_CODECS: [&str; 12] =
    ["aac", "ac3", "adpcm", "alac", "amr", "dca", "eac3", "flac", "g72", "mp2", "mp3", "wma"];

pub(crate) fn rename(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        if let Some(name) = counterpart(element) {
            element.factory = name.into();
        }
    }
    Ok(())
}

fn counterpart(element: &mut Element) -> Option<&'static str> {
    let factory = element.factory.as_str();
    if let Some(row) = RENAMED.iter().find(|row| row.0.split(' ').any(|name| name == factory)) {
        return Some(row.1);
    }
    match factory {
        // g2g takes this name for its VP9 encoder.
        "vp8enc" => {
            element.set_unless_given("codec", "vp8");
            None
        }
        "videoflip" if element.get("method") == Some("automatic") => {
            element.take("method");
            Some("autovideoflip")
        }
        "multiqueue" if element.get("name").is_none() => Some("queue"),
        "textoverlay" if element.get("text").is_some() => Some("fixedtextoverlay"),
        // g2g has these, and chooses among its decoders for them.
        "avdec_h264" | "avdec_aac" | "avdec_mp3" => None,
        _ => {
            let codec = factory.strip_prefix("avdec_")?;
            let is_audio = AUDIO_CODECS.iter().any(|start| codec.starts_with(start));
            Some(if is_audio { "ffmpegaudiodec" } else { "ffmpegdec" })
        }
    }
}
