//! How a format stores its planes, and a colour in them.

use gst_video::VideoFormat::{self, *};
use gst_video::{VideoColorRange, VideoInfo};

use super::Color;
use super::surface::{Pixel, Surface};

pub(super) const FORMATS: [VideoFormat; 16] =
    [Rgba, Bgra, Argb, Abgr, Rgbx, Bgrx, Xrgb, Xbgr, Rgb, Bgr, Nv12, Nv21, I420, Yv12, Y444, Gray8];

const BT601: (f64, f64) = (0.299, 0.114);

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
    /// How many of the plane's columns or rows cover `len` of the image's.
    pub(super) fn count(&self, len: i32) -> i32 {
        (len + self.shift as i32) >> self.shift
    }

    /// The bytes from an image's first pixel to its last, if rows are far enough apart.
    pub(super) fn extent(&self, width: i32, height: i32, stride: i32) -> Option<usize> {
        let row = self.count(width) as usize * self.depth;
        let stride = usize::try_from(stride).ok().filter(|stride| *stride >= row)?;
        Some(stride * (self.count(height) as usize - 1) + row)
    }

    pub(super) fn surface<'a>(
        &self,
        data: &'a mut [u8],
        width: i32,
        height: i32,
        stride: usize,
    ) -> Surface<'a> {
        let (width, height) = (self.count(width), self.count(height));
        Surface { data, stride, width, height, depth: self.depth, shift: self.shift }
    }
}

pub(super) struct Layout {
    pub(super) planes: Vec<PlaneLayout>,
    /// Each component as a sum of red, green, blue and one.
    matrix: [[f32; 4]; 3],
}

impl Layout {
    pub(super) fn new(info: &VideoInfo) -> Self {
        let format = info.format_info();
        let mut planes: Vec<_> = (0..format.n_planes())
            .map(|_| PlaneLayout { depth: 1, shift: 0, components: [ALPHA; 4] })
            .collect();
        for component in 0..format.n_components() as usize {
            let plane = &mut planes[format.plane()[component] as usize];
            plane.depth = format.pixel_stride()[component] as usize;
            plane.shift = format.w_sub()[component];
            plane.components[format.poffset()[component] as usize] = component;
        }
        Self { planes, matrix: matrix(info) }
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

fn matrix(info: &VideoInfo) -> [[f32; 4]; 3] {
    let colorimetry = info.colorimetry();
    let (luma, chroma, black) = match colorimetry.range() {
        VideoColorRange::Range16_235 => (219.0 / 255.0, 224.0 / 255.0, 16.0),
        _ => (1.0, 1.0, 0.0),
    };
    if info.is_rgb() {
        return [[luma, 0.0, 0.0, black], [0.0, luma, 0.0, black], [0.0, 0.0, luma, black]];
    }
    let (kr, kb) = colorimetry.matrix().kr_kb().unwrap_or(BT601);
    let (kr, kg, kb) = (kr as f32, (1.0 - kr - kb) as f32, kb as f32);
    let (u, v) = (chroma / 2.0 / (1.0 - kb), chroma / 2.0 / (1.0 - kr));
    [
        [kr * luma, kg * luma, kb * luma, black],
        [-kr * u, -kg * u, (1.0 - kb) * u, 128.0],
        [(1.0 - kr) * v, -kg * v, -kb * v, 128.0],
    ]
}
