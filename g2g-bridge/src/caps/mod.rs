//! Turns a class's caps into g2g's, which can say less, and back into text.

pub(crate) mod negotiation;
pub(crate) mod stream;

use g2g_core::caps::{framerate_q16_from_fraction, framerate_q16_to_fraction};
use g2g_core::{
    ANY_CHANNELS, ANY_SAMPLE_RATE, ByteStreamEncoding, Caps, CapsSet, Colorimetry, Dim, Interlace,
    Rate, RawVideoFormat, TextFormat,
};
use pyml_media::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};
use pyml_media::{Format, Media, PIXEL_FORMATS, PixelFormat, YuvConversion};

pub(crate) const TEXT: Caps = Caps::Text { format: TextFormat::Utf8 };
/// What a file with no type is.
pub(crate) const BYTES: Caps = Caps::ByteStream { encoding: ByteStreamEncoding::Raw };

/// g2g's formats that only a class which reads no pixels can take.
const UNREADABLE_FORMATS: [&str; 5] = ["A420", "A444_12LE", "v210", "r210", "GBR_10LE"];

/// What a class that takes `ANY` is offered, since g2g's caps cannot leave the media type open.
const ANY_MEDIA: &str = "video/x-raw; audio/x-raw,format={S16LE,S32LE,F32LE,U8}; \
    text/x-raw,format=utf8; video/x-h264; video/x-h265; video/x-vp8; video/x-vp9; video/x-av1; \
    image/jpeg; image/png; audio/x-opus; application/octet-stream";

/// `declared`, with the media types that `ANY` stands for in its place.
pub(crate) fn spell_out_any(declared: &[Structure]) -> Vec<Structure> {
    let spell_out = |one: &Structure| match &*one.name {
        "ANY" => caps::parse(ANY_MEDIA).expect("the list is caps text"),
        _ => vec![one.clone()],
    };
    declared.iter().flat_map(spell_out).collect()
}

/// RGBA at any size and rate.
pub(crate) fn any_rgba() -> Caps {
    Caps::RawVideo {
        format: RawVideoFormat::Rgba8,
        width: Dim::Any,
        height: Dim::Any,
        framerate: Rate::Any,
        interlace: Interlace::Any,
        colorimetry: Colorimetry::UNKNOWN,
    }
}

/// The part of `structure` that g2g can name. A field that it cannot is left open.
pub(crate) fn narrow(structure: &Structure) -> Vec<Caps> {
    let parse = |structure: &Structure| CapsSet::from_gst_string(&structure.to_string());
    let formats = structure.alternatives("format").unwrap_or_else(|| match &*structure.name {
        RAW_VIDEO => {
            PIXEL_FORMATS.iter().map(|pixel| pixel.name).chain(UNREADABLE_FORMATS).collect()
        }
        _ => vec![""],
    });
    let narrow_format = |format: &str| {
        let mut known = Structure { name: structure.name.clone(), features: None, fields: vec![] };
        if !format.is_empty() {
            known.set("format", format);
        }
        for (field, _) in structure.fields.iter().filter(|(field, _)| field != "format") {
            let mut tighter = known.clone();
            tighter.set_alternatives(field, &structure.alternatives(field)?);
            if parse(&tighter).is_some() {
                known = tighter;
            }
        }
        Some(parse(&known)?.alternatives().to_vec())
    };
    formats.into_iter().filter_map(narrow_format).flatten().collect()
}

/// The caps under which a media type that g2g does not know travels.
pub(crate) fn stand_in(structure: &Structure) -> Option<Caps> {
    if [RAW_VIDEO, RAW_AUDIO].contains(&structure.name.as_str()) {
        return None;
    }
    let is_text = Format::parse(&structure.name).ok()?.media == Media::Text;
    Some(if is_text { TEXT } else { BYTES })
}

/// Whether audio is inside the ranges of `structure`, which g2g's caps cannot hold.
pub(crate) fn is_in_range(caps: &Caps, structure: &Structure) -> bool {
    let Caps::Audio { channels, sample_rate, .. } = *caps else { return true };
    [("rate", sample_rate), ("channels", channels.into())]
        .into_iter()
        .all(|(field, value)| value == 0 || structure.allows(field, &value.to_string()))
}

/// Fixed caps as GStreamer would spell them.
pub(crate) fn spell(caps: &Caps) -> Structure {
    let text = caps.to_gst_string();
    let mut structure = caps::parse(&text).map_or_else(
        |_| Structure { name: BYTES.to_gst_string(), features: None, fields: vec![] },
        |mut structures| structures.swap_remove(0),
    );
    if let Some((_, _, Rate::Fixed(rate))) = caps.dims() {
        let (count, seconds) = simplest_fraction(*rate);
        structure.set("framerate", format!("{count}/{seconds}"));
    }
    if structure.name == RAW_AUDIO {
        structure.set("layout", "interleaved");
    }
    structure
}

/// The usual fraction behind a rate in 16.16 fixed point, such as 30000/1001.
fn simplest_fraction(rate: u32) -> (u32, u32) {
    let exact = |seconds: u32| {
        let count = u32::try_from((u64::from(rate) * u64::from(seconds)).div_ceil(1 << 16)).ok()?;
        (framerate_q16_from_fraction(count, seconds) == Some(rate)).then_some((count, seconds))
    };
    (1..=100).chain([1001]).find_map(exact).unwrap_or_else(|| framerate_q16_to_fraction(rate))
}

/// Whether `caps` limit nothing but the format of raw video or audio.
pub(crate) fn is_open(caps: &Caps) -> bool {
    match caps {
        Caps::Audio { channels, sample_rate, .. } => {
            (*channels, *sample_rate) == (ANY_CHANNELS, ANY_SAMPLE_RATE)
        }
        _ => caps.dims().is_none_or(|dims| dims == (&Dim::Any, &Dim::Any, &Rate::Any)),
    }
}

/// Whether g2g can have such frames in CUDA memory.
pub(crate) fn fits_device(caps: &Caps) -> bool {
    matches!(caps, Caps::RawVideo { format: RawVideoFormat::Nv12 | RawVideoFormat::P010, .. })
}

pub(crate) fn with_size(caps: &Caps, across: Dim, down: Dim) -> Caps {
    let mut sized = caps.clone();
    if let Caps::RawVideo { width, height, .. } = &mut sized {
        (*width, *height) = (across, down);
    }
    sized
}

/// Untagged YUV has the colours that are usual at its size, so an `output` whose size suggests
/// others than its `input`'s is tagged.
pub(crate) fn keep_colours(input: &Format, output: &mut Caps) {
    let Caps::RawVideo { format, height: Dim::Fixed(height), colorimetry, .. } = output else {
        return;
    };
    let Some(input) = input.video().filter(|_| *colorimetry == Colorimetry::UNKNOWN) else {
        return;
    };
    let [before, after] =
        [input.geometry.size.height, *height].map(YuvConversion::usual_colorimetry);
    let is_yuv = |pixel: Option<&PixelFormat>| pixel.is_some_and(PixelFormat::is_yuv);
    if before != after && is_yuv(input.pixel) && is_yuv(PixelFormat::named(format.gst_name())) {
        *colorimetry = if before == "bt709" { Colorimetry::BT709 } else { Colorimetry::BT601 };
    }
}

/// `open` with what it leaves open taken from `model`, where that is allowed:
/// the size or the channels if `shape`, and the rate if `pace`.
pub(crate) fn fill(open: &Caps, model: &Caps, shape: bool, pace: bool) -> Caps {
    let mut filled = open.clone();
    match (&mut filled, model, model.dims()) {
        (
            Caps::RawVideo { width, height, framerate, .. }
            | Caps::CompressedVideo { width, height, framerate, .. },
            _,
            Some((across, down, rate)),
        ) => {
            for (side, like) in [(width, across), (height, down)] {
                if let Some(common) = side.intersect(like).filter(|_| shape) {
                    *side = common;
                }
            }
            if let Some(common) = framerate.intersect(rate).filter(|_| pace) {
                *framerate = common;
            }
        }
        (
            Caps::Audio { channels, sample_rate, .. },
            Caps::Audio { channels: count, sample_rate: rate, .. },
            _,
        ) => {
            if shape && *channels == ANY_CHANNELS {
                *channels = *count;
            }
            if pace && *sample_rate == ANY_SAMPLE_RATE {
                *sample_rate = *rate;
            }
        }
        _ => {}
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(text: &str) -> Vec<String> {
        narrow(&caps::parse(text).unwrap()[0]).iter().map(Caps::to_gst_string).collect()
    }

    #[test]
    fn formats_that_g2g_lacks_are_left_out() {
        assert_eq!(
            narrowed("video/x-raw(ANY), format=(string){ ABGR, RGB, RGBx }, width=(int)[2, 8]"),
            ["video/x-raw,format=RGB,width=[2,8]"]
        );
    }

    #[test]
    fn a_range_of_rates_is_left_open_and_checked_later() {
        let text = "audio/x-raw,format=S16LE,rate=[8000,16000],channels=1";
        assert_eq!(narrowed(text), ["audio/x-raw,format=S16LE,channels=1"]);
        let fits = |rate: u32| {
            let caps = CapsSet::from_gst_string(&format!("audio/x-raw,rate={rate}")).unwrap();
            is_in_range(&caps.alternatives()[0], &caps::parse(text).unwrap()[0])
        };
        assert!(fits(16000) && !fits(44100));
    }

    #[test]
    fn usual_frame_rates_come_back_exactly() {
        for (count, seconds) in [(30, 1), (25, 2), (1, 3), (30000, 1001), (24000, 1001)] {
            let rate = framerate_q16_from_fraction(count, seconds).unwrap();
            assert_eq!(simplest_fraction(rate), (count, seconds));
        }
    }
}
