//! The things that can be drawn, on all planes of a frame at once.

use std::sync::Arc;

use pyml_media::Mask;

use super::labels::Labels;
use super::layout::Layout;
use super::surface::{Pixel, Surface};
use super::{Area, Color, Label, Painter};

/// A mapped frame. Positions are in pixels, from its top left corner.
///
/// Where pixels share their colour, as in NV12, rectangles and labels move by up to
/// a pixel to an even position, so that their colour neither fades nor spills.
pub struct Canvas<'a> {
    surfaces: Vec<Surface<'a>>,
    layout: &'a Layout,
    labels: &'a mut Labels,
    /// Clears the bits of a position that not all planes can tell apart.
    grid: i32,
}

impl<'a> Canvas<'a> {
    /// Takes each plane's bytes and stride, which must hold all its rows.
    pub fn new(
        painter: &'a mut Painter,
        planes: impl Iterator<Item = (&'a mut [u8], i32)>,
    ) -> Self {
        let Painter { layout, labels } = painter;
        let surfaces: Vec<_> = (layout.planes.iter().zip(planes))
            .map(|(plane, (data, stride))| plane.surface(data, layout.size, stride as usize))
            .collect();
        let grid = !0 << surfaces.iter().map(|surface| surface.shift).max().unwrap_or(0);
        Self { surfaces, layout, labels, grid }
    }

    /// The whole frame.
    pub fn bounds(&self) -> Area {
        Area { x: 0, y: 0, w: self.surfaces[0].width, h: self.surfaces[0].height }
    }

    /// The width of line that suits the frame's size: 2 up to 720p, 4 at 1080p and 6 at 4K.
    pub fn stroke(&self) -> i32 {
        let Area { w, h, .. } = self.bounds();
        2 * ((w.min(h) + 360) / 720).max(1)
    }

    pub fn fill(&mut self, area: Area, color: Color) {
        let area = self.snap(area);
        self.each_plane(color, |surface, pixel| surface.fill(shrink(area, surface.shift), pixel));
    }

    /// A border that lies inside `area`.
    pub fn outline(&mut self, area: Area, thickness: i32, color: Color) {
        let (area, thickness) = (self.snap(area), (thickness + !self.grid) & self.grid);
        if 2 * thickness >= area.w.min(area.h) {
            return self.fill(area, color);
        }
        self.each_plane(color, |surface, pixel| {
            let (Area { x, y, w, h }, edge) =
                (shrink(area, surface.shift), thickness >> surface.shift);
            surface.fill(Area { x, y, w, h: edge }, pixel);
            surface.fill_twice(Area { x, y: y + edge, w: edge, h: h - 2 * edge }, w - edge, pixel);
            surface.fill(Area { x, y: y + h - edge, w, h: edge }, pixel);
        });
    }

    /// One line of text on `background`, in black or white, at a size that suits the frame.
    /// Nothing is drawn until it is [placed](Self::place). Asking again costs one look-up.
    pub fn label(&mut self, text: &str, background: Color) -> Arc<Label> {
        self.labels.get(text, background, self.layout)
    }

    /// Draws a label with its top left corner at `x`, `y`.
    pub fn place(&mut self, label: &Label, x: i32, y: i32) {
        let area = Area { x: x & self.grid, y: y & self.grid, w: label.width, h: label.height };
        for (surface, image) in self.surfaces.iter_mut().zip(&label.planes) {
            surface.copy(shrink(area, surface.shift), image);
        }
    }

    /// Smooth lines, each given by its ends and an opacity from 0 to 1.
    pub fn lines(
        &mut self,
        lines: impl Iterator<Item = ([[f32; 2]; 2], f32)> + Clone,
        width: f32,
        color: Color,
    ) {
        self.each_plane(color, |surface, pixel| {
            let scale = 1.0 / (1 << surface.shift) as f32;
            for (ends, opacity) in lines.clone() {
                let ends = ends.map(|[x, y]| [x * scale, y * scale]);
                surface.line(ends, width * scale, pixel, opacity);
            }
        });
    }

    /// A smooth disc.
    pub fn dot(&mut self, [x, y]: [f32; 2], radius: f32, color: Color) {
        let mut coverage = Vec::new();
        self.each_plane(color, |surface, pixel| {
            let [x, y, radius] = [x, y, radius].map(|len| len / (1 << surface.shift) as f32);
            let (left, top, side) =
                ((x - radius) as i32, (y - radius) as i32, 2 * radius as i32 + 3);
            let Some((columns, rows)) = surface.clip(Area { x: left, y: top, w: side, h: side })
            else {
                return;
            };
            for row in rows {
                coverage.clear();
                coverage.extend(columns.clone().map(|column| {
                    let (across, down) = (column as f32 + 0.5 - x, row as f32 + 0.5 - y);
                    ((radius + 0.5 - (across * across + down * down).sqrt()) * 255.0) as u8
                }));
                surface.blend_row(row, columns.start, &coverage, pixel);
            }
        });
    }

    /// Tints `area` by a mask that is stretched smoothly over it.
    pub fn tint(&mut self, area: Area, mask: &Mask, color: Color, opacity: f32) {
        let (area, opacity) = (self.snap(area), (opacity * 256.0) as u32);
        let (across, down) = (mask.size.width as usize, mask.size.height as usize);
        self.each_plane(color, |surface, pixel| {
            let area = shrink(area, surface.shift);
            let Some((columns, rows)) = surface.clip(area) else { return };
            let taps: Vec<_> = columns.clone().map(|x| taps(x, area.x, area.w, across)).collect();
            let (mut cells, mut coverage) = (vec![0; across], vec![0; taps.len()]);
            for row in rows {
                let (above, below, share) = self::taps(row, area.y, area.h, down);
                let pairs =
                    mask.coverage[above * across..].iter().zip(&mask.coverage[below * across..]);
                for (cell, (above, below)) in cells.iter_mut().zip(pairs) {
                    *cell = (between((*above).into(), (*below).into(), share) * opacity) >> 8;
                }
                for (coverage, (left, right, share)) in coverage.iter_mut().zip(&taps) {
                    *coverage = between(cells[*left], cells[*right], *share) as u8;
                }
                surface.blend_row(row, columns.start, &coverage, pixel);
            }
        });
    }

    fn each_plane(&mut self, color: Color, mut draw: impl FnMut(&mut Surface, Pixel)) {
        for (surface, pixel) in self.surfaces.iter_mut().zip(self.layout.ink(color)) {
            draw(surface, pixel);
        }
    }

    /// The least area around this one that all planes can tell apart.
    fn snap(&self, Area { x, y, w, h }: Area) -> Area {
        let (left, top) = (x & self.grid, y & self.grid);
        let end = |start: i32, len: i32| (start + len + !self.grid) & self.grid;
        Area { x: left, y: top, w: end(x, w) - left, h: end(y, h) - top }
    }
}

fn shrink(Area { x, y, w, h }: Area, shift: u32) -> Area {
    Area { x: x >> shift, y: y >> shift, w: w >> shift, h: h >> shift }
}

/// The two of `count` cells around a pixel of the stretch from `start`, and the second's 256ths.
fn taps(pixel: usize, start: i32, len: i32, count: usize) -> (usize, usize, u32) {
    let middle = (pixel as f32 - start as f32 + 0.5) / len as f32 * count as f32;
    let position = (middle - 0.5).clamp(0.0, (count - 1) as f32);
    let first = position as usize;
    (first, (first + 1).min(count - 1), ((position - first as f32) * 256.0) as u32)
}

fn between(first: u32, second: u32, share: u32) -> u32 {
    (first * (256 - share) + second * share) >> 8
}
