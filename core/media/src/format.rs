//! A negotiated stream, described once for every frame that follows.

use crate::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};
use crate::{AUDIO_FORMATS, Geometry, PixelFormat, Result, Sample, Size, error};

const SECOND: u128 = 1_000_000_000;

/// The matrix and range that turn a stream's YUV into RGB.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct YuvConversion {
    pub kr: f32,
    pub kb: f32,
    pub full_range: bool,
}

impl YuvConversion {
    pub fn new(colorimetry: Option<&str>, size: Size) -> Self {
        const BT601: (f32, f32) = (0.299, 0.114);
        const BT709: (f32, f32) = (0.2126, 0.0722);
        const BT2020: (f32, f32) = (0.2627, 0.0593);
        // A name, or the numbers of `range:matrix:transfer:primaries`.
        let parts: Vec<_> = colorimetry.unwrap_or_default().split(':').collect();
        let (kr, kb) = match parts[..] {
            ["bt601"] | [_, "4", ..] => BT601,
            ["bt709"] | [_, "3", ..] => BT709,
            ["bt2020" | "bt2020-10" | "bt2100-pq" | "bt2100-hlg"] | [_, "6", ..] => BT2020,
            ["smpte240m"] | [_, "5", ..] => (0.212, 0.087),
            _ if Self::usual_colorimetry(size.height) == "bt709" => BT709,
            _ => BT601,
        };
        let full_range = parts[0] == "1";
        Self { kr, kb, full_range }
    }

    /// What video of this height has, if it is not tagged.
    pub fn usual_colorimetry(height: u32) -> &'static str {
        if height > 576 { "bt709" } else { "bt601" }
    }

    /// The code of black, and the codes for each level of luma and of chroma.
    pub fn coding(self) -> (f32, f32, f32) {
        if self.full_range { (0.0, 1.0, 1.0) } else { (16.0, 219.0 / 255.0, 224.0 / 255.0) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Video {
    /// `None` for a format that only a metadata-only class can take.
    pub pixel: Option<&'static PixelFormat>,
    /// The size is zero in an output format that leaves it to the class.
    pub geometry: Geometry,
    /// Frames in a number of seconds, where the rate is steady.
    pub framerate: Option<(u32, u32)>,
    pub yuv: YuvConversion,
    pub in_cuda_memory: bool,
}

impl Video {
    /// The time that a number of frames take.
    pub fn time_of(&self, frames: u64) -> Option<u64> {
        let (count, seconds) = self.framerate?;
        Some((u128::from(frames) * u128::from(seconds) * SECOND / u128::from(count)) as u64)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Audio {
    pub sample: Sample,
    pub rate: u32,
    pub channels: u32,
}

impl Audio {
    /// The length of one sample of every channel.
    pub fn frame_bytes(&self) -> usize {
        self.sample.bytes() * self.channels as usize
    }

    /// The time that a number of samples take.
    pub fn time_of(&self, samples: u64) -> u64 {
        (u128::from(samples) * SECOND / u128::from(self.rate)) as u64
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Media {
    Video(Video),
    Audio(Audio),
    Text,
    Bytes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Format {
    /// The caps in `gst-launch` spelling, with no casts or spaces.
    pub caps: String,
    /// The caps' `format` field.
    pub name: Option<String>,
    pub media: Media,
}

impl Format {
    /// Reads fixed caps text.
    pub fn parse(text: &str) -> Result<Self> {
        let mut fixed = caps::first(text)?;
        let media = match fixed.name.as_str() {
            RAW_VIDEO => Media::Video(video(&fixed)),
            RAW_AUDIO => Media::Audio(audio(&fixed).ok_or_else(|| {
                error!(
                    Caps,
                    "audio needs interleaved samples of a known format, rate and channels: {text}"
                )
            })?),
            name if name.starts_with("text/") || name == "application/json" => Media::Text,
            _ => Media::Bytes,
        };
        for (_, value) in &mut fixed.fields {
            let casts = ["(string)", "(int)", "(fraction)", "(boolean)"];
            if let Some(plain) = casts.iter().find_map(|cast| value.strip_prefix(cast)) {
                *value = plain.into();
            }
        }
        Ok(Self { caps: fixed.to_string(), name: fixed.get("format").map(String::from), media })
    }

    /// A stream whose buffers are not looked into, so that any caps will do.
    pub fn opaque(caps: String) -> Self {
        Self { caps, name: None, media: Media::Bytes }
    }

    pub fn video(&self) -> Option<&Video> {
        match &self.media {
            Media::Video(video) => Some(video),
            _ => None,
        }
    }

    /// Whether both are images of one pixel format and size, in one kind of memory.
    pub fn has_same_layout(&self, other: &Self) -> bool {
        let kind = |video: &Video| (video.pixel, video.geometry.size, video.in_cuda_memory);
        self.video().zip(other.video()).is_some_and(|(one, other)| kind(one) == kind(other))
    }

    pub fn in_cuda_memory(&self) -> bool {
        self.video().is_some_and(|video| video.in_cuda_memory)
    }

    pub fn geometry(&self) -> Option<Geometry> {
        self.video().map(|video| video.geometry)
    }
}

fn number(fixed: &Structure, field: &str) -> Option<u32> {
    fixed.get(field)?.parse().ok().filter(|number| *number > 0)
}

fn fraction(fixed: &Structure, field: &str) -> Option<(u32, u32)> {
    let (above, below) = fixed.get(field)?.split_once('/')?;
    Some((above.parse().ok()?, below.parse().ok()?))
        .filter(|(above, below)| *above > 0 && *below > 0)
}

fn video(fixed: &Structure) -> Video {
    let size = Size {
        width: number(fixed, "width").unwrap_or(0),
        height: number(fixed, "height").unwrap_or(0),
    };
    let pixel_aspect =
        fraction(fixed, "pixel-aspect-ratio").map_or(1.0, |(wide, high)| wide as f32 / high as f32);
    Video {
        pixel: fixed.get("format").and_then(PixelFormat::named),
        geometry: Geometry { size, pixel_aspect },
        framerate: fraction(fixed, "framerate"),
        yuv: YuvConversion::new(fixed.get("colorimetry"), size),
        in_cuda_memory: fixed.in_cuda_memory(),
    }
}

fn audio(fixed: &Structure) -> Option<Audio> {
    let name = fixed.get("format")?;
    let (_, sample) = AUDIO_FORMATS.iter().find(|(known, _)| *known == name)?;
    (fixed.get("layout") != Some("non-interleaved")).then_some(Audio {
        sample: *sample,
        rate: number(fixed, "rate")?,
        channels: number(fixed, "channels")?,
    })
}
