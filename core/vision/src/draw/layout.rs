//! How a format stores its planes, and a colour in them.

use pyml_media::{PixelFormat, Size};

use super::Color;
use super::surface::{Pixel, Surface};
use crate::encoding::Encoding;

/// The pixel formats that can be drawn on, in order of preference.
pub const FORMATS: [&str; 16] = [
    "RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "BGRx", "xRGB", "xBGR", "RGB", "BGR", "NV12", "NV21",
    "I420", "YV12", "Y444", "GRAY8",
];

/// The place of alpha among the components. It also fills a byte that is unused.
const ALPHA: usize = 3;

pub(super) struct PlaneLayout {
    /// Bytes in a pixel.
    pub(super) depth: usize,
    /// 1 if the plane has half the columns and half the rows, else 0.
    pub(super) shift: u32,
    /// The component in each byte of a pixel.
    components: [usize; 4],
}

impl PlaneLayout {
    /// The plane's columns and rows in an image of `size`.
    pub(super) fn dimensions(&self, size: Size) -> [i32; 2] {
        [size.width, size.height].map(|len| ((len + self.shift) >> self.shift) as i32)
    }

    pub(super) fn surface<'a>(&self, data: &'a mut [u8], size: Size, stride: usize) -> Surface<'a> {
        let [width, height] = self.dimensions(size);
        Surface { data, stride, width, height, depth: self.depth, shift: self.shift }
    }
}

pub struct Layout {
    pub(super) size: Size,
    pub(super) planes: Vec<PlaneLayout>,
    /// Each component as a sum of red, green, blue and one.
    matrix: [[f32; 4]; 3],
}

impl Layout {
    /// `None` unless the format can be drawn on. `weights` are the Kr and Kb of YUV and grey.
    pub fn new(format: &str, size: Size, weights: (f64, f64), limited_range: bool) -> Option<Self> {
        let pixel = PixelFormat::named(format).filter(|_| FORMATS.contains(&format))?;
        let encoding = Encoding::of(pixel, size)?;
        let mut planes = Vec::from_iter(pixel.planes.iter().map(|plane| PlaneLayout {
            depth: plane.channels,
            shift: plane.step.0.ilog2(),
            components: [ALPHA; 4],
        }));
        // Backwards, so that grey, which has all three in one place, keeps its luma.
        for (component, (plane, byte, _)) in encoding.places().into_iter().enumerate().rev() {
            planes[plane].components[byte] = component;
        }
        Some(Self { size, planes, matrix: matrix(encoding, weights, limited_range) })
    }

    /// The colour as a pixel of each plane.
    pub(super) fn ink(&self, Color(r, g, b): Color) -> impl Iterator<Item = Pixel> {
        let [first, second, third] = self.matrix.map(|[of_r, of_g, of_b, offset]| {
            (of_r * f32::from(r) + of_g * f32::from(g) + of_b * f32::from(b) + offset + 0.5) as u8
        });
        let values = [first, second, third, u8::MAX];
        self.planes.iter().map(move |plane| plane.components.map(|component| values[component]))
    }
}

fn matrix(encoding: Encoding, (kr, kb): (f64, f64), limited_range: bool) -> [[f32; 4]; 3] {
    let (luma, chroma, black) =
        if limited_range { (219.0 / 255.0, 224.0 / 255.0, 16.0) } else { (1.0, 1.0, 0.0) };
    if let Encoding::PackedRgb(_) = encoding {
        return [[luma, 0.0, 0.0, black], [0.0, luma, 0.0, black], [0.0, 0.0, luma, black]];
    }
    let (kr, kg, kb) = (kr as f32, (1.0 - kr - kb) as f32, kb as f32);
    let (u, v) = (chroma / 2.0 / (1.0 - kb), chroma / 2.0 / (1.0 - kr));
    [
        [kr * luma, kg * luma, kb * luma, black],
        [-kr * u, -kg * u, (1.0 - kb) * u, 128.0],
        [(1.0 - kr) * v, -kg * v, -kb * v, 128.0],
    ]
}
