//! A negotiated stream, described once for every frame that follows.

use serde::{Deserialize, Serialize};

use crate::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};
use crate::{PixelFormat, Result, error};

const SECOND: u128 = 1_000_000_000;

/// The type of one number in a picture or a sound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sample {
    U8,
    I8,
    U16,
    U16Be,
    I16,
    I32,
    F16,
    F32,
    F64,
}

impl Sample {
    pub const fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::U16Be | Self::I16 | Self::F16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type as the array interfaces spell it.
    pub const fn typestr(self) -> &'static str {
        match self {
            Self::U8 => "|u1",
            Self::I8 => "|i1",
            Self::U16 => "<u2",
            Self::U16Be => ">u2",
            Self::I16 => "<i2",
            Self::I32 => "<i4",
            Self::F16 => "<f2",
            Self::F32 => "<f4",
            Self::F64 => "<f8",
        }
    }
}

/// The sample formats that a class can be shown, in the order of preference.
pub static AUDIO_FORMATS: &[(&str, Sample)] = &[
    ("F32LE", Sample::F32),
    ("S16LE", Sample::I16),
    ("S32LE", Sample::I32),
    ("F64LE", Sample::F64),
    ("U16LE", Sample::U16),
    ("U8", Sample::U8),
    ("S8", Sample::I8),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// A picture's size, and the shape of its pixels.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub size: Size,
    /// A pixel's width over its height.
    pub pixel_aspect: f32,
}

/// The matrix and range that turn a stream's YUV into RGB.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct YuvConversion {
    pub kr: f32,
    pub kb: f32,
    pub full_range: bool,
}

impl YuvConversion {
    fn new(colorimetry: Option<&str>, size: Size) -> Self {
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
            _ if size.height > 576 => BT709,
            _ => BT601,
        };
        let full_range = parts[0] == "1";
        Self { kr, kb, full_range }
    }

    /// The code of black, and the codes for each level of luma and of chroma.
    pub(crate) fn coding(self) -> (f32, f32, f32) {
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
        let mut fixed = caps::parse(text)?.swap_remove(0);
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

    pub fn video(&self) -> Option<&Video> {
        match &self.media {
            Media::Video(video) => Some(video),
            _ => None,
        }
    }

    /// Whether both are pictures of one pixel format and size, in one kind of memory.
    pub fn is_same_picture(&self, other: &Self) -> bool {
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
