//! How an image was cropped, rotated, scaled and given borders, and where that takes a box.

use std::sync::Arc;

use super::Orientation;
use crate::{Detection, Mask, Plane, Rect, Size};

/// The part `from` of one image becomes the part `to` of the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Placement {
    pub from: Rect,
    pub to: Rect,
    pub orientation: Orientation,
}

impl Placement {
    /// Where an array takes the pixels of `plane`, an image of `size`, if it is a slice, a mirror
    /// image or a rotation of it. The array starts at `address`, and `axes` are the length and
    /// the stride in bytes of its rows and of its columns.
    pub fn of_view(
        plane: &Plane,
        size: Size,
        address: usize,
        axes: [(usize, isize); 2],
    ) -> Option<Self> {
        let (row, limits) = (plane.stride, [size.width as isize, size.height as isize]);
        let pixel = plane.shape.row_bytes.checked_div(size.width as usize)? as isize;
        let offset = isize::try_from(address.checked_sub(plane.address)?).ok()?;
        let first = [offset.checked_rem(row)?.checked_div(pixel)?, offset / row];
        // The start and the length of what an axis covers of x or y, and whether it runs backwards.
        let span = |(len, stride): (usize, isize), along: usize| {
            let unit = [pixel, row][along];
            let step = if len == 1 { 1 } else { (stride % unit == 0).then_some(stride / unit)? };
            let last = step.checked_mul(len as isize - 1)?.checked_add(first[along])?;
            let is_inside = [first[along], last].iter().all(|at| (0..limits[along]).contains(at));
            let covered = last.abs_diff(first[along]) as isize + step.abs();
            let start = if step < 0 { first[along] + 1 - covered } else { first[along] };
            (is_inside && step != 0).then_some((start as f32, covered as f32, step < 0))
        };
        [false, true].into_iter().find_map(|transposed| {
            let across = span(axes[1], usize::from(transposed))?;
            let down = span(axes[0], usize::from(!transposed))?;
            let ((x, w, _), (y, h, _)) = if transposed { (down, across) } else { (across, down) };
            Some(Self {
                from: Rect { x, y, w, h },
                to: Rect { x: 0.0, y: 0.0, w: axes[1].0 as f32, h: axes[0].0 as f32 },
                orientation: Orientation { transposed, mirrored: [across.2, down.2] },
            })
        })
    }

    /// Whether it does no more than stretch all of one image over all of the other.
    pub fn only_scales(&self, from: Size, to: Size) -> bool {
        !self.is_rotation() && self.from == Rect::whole(from) && self.to == Rect::whole(to)
    }

    pub fn is_rotation(&self) -> bool {
        self.orientation != Orientation::IDENTITY
    }

    pub(super) fn point(&self, x: f32, y: f32) -> [f32; 2] {
        let Self { from, to, orientation: Orientation { transposed, mirrored } } = *self;
        let mut along = [(x - from.x, from.w), (y - from.y, from.h)];
        if transposed {
            along.reverse();
        }
        let onto = [(to.x, to.w), (to.y, to.h)];
        std::array::from_fn(|axis| {
            let ((offset, old), (start, new)) = (along[axis], onto[axis]);
            start + if mirrored[axis] { old - offset } else { offset } * (new / old)
        })
    }

    fn mask(&self, mask: &Mask) -> Mask {
        let (Size { width, height }, Orientation { transposed, mirrored }) =
            (mask.size, self.orientation);
        let size = if transposed { Size { width: height, height: width } } else { mask.size };
        let cell = |column: u32, row: u32| {
            let column = if mirrored[0] { size.width - 1 - column } else { column };
            let row = if mirrored[1] { size.height - 1 - row } else { row };
            let (x, y) = if transposed { (row, column) } else { (column, row) };
            mask.coverage[y as usize * width as usize + x as usize]
        };
        let rows = (0..size.height).flat_map(|row| (0..size.width).map(move |at| cell(at, row)));
        Mask { size, coverage: rows.collect() }
    }

    /// What is left of a detection in the next image, which has the size `frame`.
    pub(crate) fn apply(&self, found: Detection, frame: Size) -> Option<Detection> {
        let mut found = found.inside(self.from)?;
        let Rect { x, y, w, h } = found.rect;
        let ([x, y], [far_x, far_y]) = (self.point(x, y), self.point(x + w, y + h));
        found.rect =
            Rect { x: x.min(far_x), y: y.min(far_y), w: (far_x - x).abs(), h: (far_y - y).abs() };
        if let Some(points) = &mut found.keypoints {
            let moved = points.iter().map(|[x, y, score]| (self.point(*x, *y), *score));
            *points = moved.map(|([x, y], score)| [x, y, score]).collect();
        }
        if let Some(mask) = found.mask.as_mut().filter(|_| self.is_rotation()) {
            *mask = Arc::new(self.mask(mask));
        }
        found.clipped(frame)
    }
}
