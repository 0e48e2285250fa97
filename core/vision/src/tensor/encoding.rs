//! How a pixel format stores its colours.

use pyml_media::{PixelFormat, RgbLayout, Size};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    PackedRgb(RgbLayout),
    PlanarRgb,
    Grey,
    /// Y, U and V each have a plane.
    PlanarYuv {
        v_first: bool,
    },
    /// U and V share a plane.
    SemiPlanarYuv {
        v_first: bool,
    },
    /// Each pair of pixels has two Y, a U and a V.
    PackedYuv {
        y_first: bool,
    },
}

impl Encoding {
    pub(super) fn of(pixel: &PixelFormat, size: Size) -> Option<Self> {
        Some(match pixel.name {
            "RGBP" => Self::PlanarRgb,
            "GRAY8" | "GRAY16_LE" | "GRAY16_BE" => Self::Grey,
            "I420" | "Y42B" | "Y444" | "YV12" => Self::PlanarYuv { v_first: pixel.name == "YV12" },
            "NV12" | "P010_10LE" | "NV21" => Self::SemiPlanarYuv { v_first: pixel.name == "NV21" },
            // A lone pixel has no V.
            "YUY2" | "UYVY" if size.width > 1 => Self::PackedYuv { y_first: pixel.name == "YUY2" },
            _ => Self::PackedRgb(RgbLayout::of(pixel)?),
        })
    }
}
