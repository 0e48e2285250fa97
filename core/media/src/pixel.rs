//! The pixel formats whose planes a class can be shown.

use crate::{Sample, Shape, Size};

/// How one plane's pixels are stored.
#[derive(Debug, PartialEq, Eq)]
pub struct PlaneFormat {
    pub channels: usize,
    /// How many of the image's columns and rows share one of the plane's.
    pub step: (usize, usize),
}

#[derive(Debug, PartialEq, Eq)]
pub struct PixelFormat {
    /// GStreamer's name for the format.
    pub name: &'static str,
    pub sample: Sample,
    pub planes: &'static [PlaneFormat],
}

const fn plane(channels: usize, across: usize, down: usize) -> PlaneFormat {
    PlaneFormat { channels, step: (across, down) }
}

const fn format(name: &'static str, sample: Sample, planes: &'static [PlaneFormat]) -> PixelFormat {
    PixelFormat { name, sample, planes }
}

const ONE: &[PlaneFormat] = &[plane(1, 1, 1)];
const TWO: &[PlaneFormat] = &[plane(2, 1, 1)];
const THREE: &[PlaneFormat] = &[plane(3, 1, 1)];
const FOUR: &[PlaneFormat] = &[plane(4, 1, 1)];
const PLANAR_420: &[PlaneFormat] = &[plane(1, 1, 1), plane(1, 2, 2), plane(1, 2, 2)];
const PLANAR_422: &[PlaneFormat] = &[plane(1, 1, 1), plane(1, 2, 1), plane(1, 2, 1)];
const PLANAR_444: &[PlaneFormat] = &[plane(1, 1, 1), plane(1, 1, 1), plane(1, 1, 1)];
const SEMI_PLANAR: &[PlaneFormat] = &[plane(1, 1, 1), plane(2, 2, 2)];

/// In the order of preference for a class that names no format.
pub static PIXEL_FORMATS: &[PixelFormat] = &[
    format("RGB", Sample::U8, THREE),
    format("BGR", Sample::U8, THREE),
    format("RGBA", Sample::U8, FOUR),
    format("BGRA", Sample::U8, FOUR),
    format("ARGB", Sample::U8, FOUR),
    format("ABGR", Sample::U8, FOUR),
    format("RGBx", Sample::U8, FOUR),
    format("BGRx", Sample::U8, FOUR),
    format("xRGB", Sample::U8, FOUR),
    format("xBGR", Sample::U8, FOUR),
    format("I420", Sample::U8, PLANAR_420),
    format("YV12", Sample::U8, PLANAR_420),
    format("NV12", Sample::U8, SEMI_PLANAR),
    format("NV21", Sample::U8, SEMI_PLANAR),
    format("P010_10LE", Sample::U16, SEMI_PLANAR),
    format("Y42B", Sample::U8, PLANAR_422),
    format("Y444", Sample::U8, PLANAR_444),
    format("RGBP", Sample::U8, PLANAR_444),
    format("YUY2", Sample::U8, TWO),
    format("UYVY", Sample::U8, TWO),
    format("GRAY8", Sample::U8, ONE),
    format("GRAY16_LE", Sample::U16, ONE),
    format("GRAY16_BE", Sample::U16Be, ONE),
    format("I420_10LE", Sample::U16, PLANAR_420),
    format("I422_10LE", Sample::U16, PLANAR_422),
    format("Y444_10LE", Sample::U16, PLANAR_444),
    format("I420_12LE", Sample::U16, PLANAR_420),
    format("I422_12LE", Sample::U16, PLANAR_422),
    format("Y444_12LE", Sample::U16, PLANAR_444),
];

impl PixelFormat {
    pub fn named(name: &str) -> Option<&'static Self> {
        PIXEL_FORMATS.iter().find(|format| format.name == name)
    }

    pub fn nv12() -> &'static Self {
        Self::named("NV12").expect("it is in the table")
    }

    /// The name of every RGB and grey format has an R.
    pub fn is_yuv(&self) -> bool {
        !self.name.contains('R')
    }

    /// How many of a sample's bits are used, counting from the lowest. P010 uses the highest.
    pub fn bits(&self) -> u32 {
        match self.name.split_once('_') {
            Some((_, "10LE")) if self.planes.len() == 3 => 10,
            Some((_, "12LE")) => 12,
            _ => 8 * self.sample.bytes() as u32,
        }
    }

    /// Rows, columns and channels of each plane of an image.
    pub fn dimensions(&self, size: Size) -> impl Iterator<Item = [usize; 3]> {
        self.planes.iter().map(move |plane| {
            [
                (size.height as usize).div_ceil(plane.step.1),
                (size.width as usize).div_ceil(plane.step.0),
                plane.channels,
            ]
        })
    }

    pub fn shapes(&self, size: Size) -> impl Iterator<Item = Shape> {
        self.dimensions(size).map(|[rows, columns, channels]| Shape {
            rows,
            row_bytes: columns * channels * self.sample.bytes(),
        })
    }

    /// The length of an image with no padding.
    pub fn tight_len(&self, size: Size) -> usize {
        self.shapes(size).map(Shape::bytes).sum()
    }
}

/// Where the colours are in a pixel of packed RGB. Laid out as in cuda/kernels.cu.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct RgbLayout {
    pub step: i32,
    pub offsets: [i32; 3],
}

impl RgbLayout {
    pub const RGBA: Self = Self { step: 4, offsets: [0, 1, 2] };

    /// `None` for any other kind of format. The name spells the order of the channels.
    pub fn of(pixel: &PixelFormat) -> Option<Self> {
        let [only @ PlaneFormat { channels: 3.., .. }] = pixel.planes else { return None };
        let place = |colour| pixel.name.find(colour).map(|place| place as i32);
        Some(Self { step: only.channels as i32, offsets: [place('R')?, place('G')?, place('B')?] })
    }
}
