//! g2g's raw formats, and what a conversion between two of them loses.

use g2g_core::RawVideoFormat::{self, *};
use g2g_core::{AudioFormat, Caps, ChannelLayout, Colorimetry, Dim, Interlace, Rate};

/// The first five are those that g2g means by `video/x-raw`, in its order.
pub(super) const VIDEO: [RawVideoFormat; 25] = [
    Nv12, I420, Rgba8, Bgra8, Yuyv, Rgb8, Bgr8, Bgrx8, Argb8, Gray8, Uyvy, I422, I444, A420, P010,
    I420p10, I420p12, I422p10, I422p12, I444p10, I444p12, A444p12, V210, R210, Gbr10Le,
];

pub(super) fn video(format: RawVideoFormat, width: Dim, height: Dim, framerate: Rate) -> Caps {
    let (interlace, colorimetry) = (Interlace::Any, Colorimetry::UNKNOWN);
    Caps::RawVideo { format, width, height, framerate, interlace, colorimetry }
}

/// Zero leaves the channels or the rate open.
pub(super) fn audio(format: AudioFormat, channels: u8, sample_rate: u32) -> Caps {
    Caps::Audio { format, channels, sample_rate, channel_layout: ChannelLayout::UNSPECIFIED }
}

fn is_rgb(format: RawVideoFormat) -> bool {
    matches!(format, Rgba8 | Bgra8 | Rgb8 | Bgr8 | Bgrx8 | Argb8 | R210 | Gbr10Le)
}

pub(super) fn is_yuv(format: RawVideoFormat) -> bool {
    !is_rgb(format) && format != Gray8
}

fn has_alpha(format: RawVideoFormat) -> bool {
    matches!(format, Rgba8 | Bgra8 | Argb8 | A420 | A444p12)
}

/// How many times the colours are halved, across and down together.
fn subsampling(format: RawVideoFormat) -> u32 {
    match format {
        Nv12 | P010 => 2,
        Yuyv | Uyvy | V210 => 1,
        _ => format.chroma_shift().map_or(0, |(across, down)| across + down),
    }
}

/// Less is better. The worst is to lose colour, then its resolution, alpha and depth.
pub(super) fn video_loss(from: RawVideoFormat, to: RawVideoFormat) -> impl Ord {
    let changes = [
        from != to,
        is_rgb(from) != is_rgb(to),
        has_alpha(from) != has_alpha(to),
        from.bit_depth() != to.bit_depth(),
        subsampling(from) != subsampling(to),
    ];
    (
        to == Gray8 && from != Gray8,
        subsampling(to).saturating_sub(subsampling(from)),
        has_alpha(from) && !has_alpha(to),
        to.bit_depth() < from.bit_depth(),
        changes.iter().filter(|is_changed| **is_changed).count(),
    )
}

/// Less is better.
pub(super) fn audio_loss(from: AudioFormat, to: AudioFormat) -> impl Ord {
    let [before, after] = [from, to].map(|format| format.bytes_per_sample().unwrap_or(0));
    (before.saturating_sub(after), from != to, after)
}
