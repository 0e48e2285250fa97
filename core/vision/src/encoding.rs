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
    pub(crate) fn of(pixel: &PixelFormat, size: Size) -> Option<Self> {
        Some(match pixel.name {
            "RGBP" => Self::PlanarRgb,
            "GRAY8" | "GRAY16_LE" | "GRAY16_BE" => Self::Grey,
            _ if pixel.planes.len() == 3 => Self::PlanarYuv { v_first: pixel.name == "YV12" },
            "NV12" | "P010_10LE" | "NV21" => Self::SemiPlanarYuv { v_first: pixel.name == "NV21" },
            // A lone pixel has no V.
            "YUY2" | "UYVY" if size.width > 1 => Self::PackedYuv { y_first: pixel.name == "YUY2" },
            _ => Self::PackedRgb(RgbLayout::of(pixel)?),
        })
    }

    /// For each colour: its plane, its first sample, and the plane's pixels for each sample.
    pub(crate) fn places(self) -> [(usize, usize, usize); 3] {
        match self {
            Self::PackedRgb(order) => order.offsets.map(|at| (0, at as usize, 1)),
            Self::Grey => [(0, 0, 1); 3],
            Self::PlanarRgb | Self::PlanarYuv { v_first: false } => [0, 1, 2].map(|at| (at, 0, 1)),
            Self::PlanarYuv { v_first: true } => [0, 2, 1].map(|at| (at, 0, 1)),
            Self::SemiPlanarYuv { v_first: false } => [(0, 0, 1), (1, 0, 1), (1, 1, 1)],
            Self::SemiPlanarYuv { v_first: true } => [(0, 0, 1), (1, 1, 1), (1, 0, 1)],
            Self::PackedYuv { y_first: true } => [(0, 0, 1), (0, 1, 2), (0, 3, 2)],
            Self::PackedYuv { y_first: false } => [(0, 1, 1), (0, 0, 2), (0, 2, 2)],
        }
    }
}
