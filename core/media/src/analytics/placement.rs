//! How an image was cropped, rotated, scaled and given borders, and where that takes a box.

use std::sync::Arc;

use crate::{Detection, Mask, Rect, Size};

/// The part `from` of one image becomes the part `to` of the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Placement {
    pub from: Rect,
    pub to: Rect,
    /// Whether rows become columns.
    pub transposed: bool,
    /// Whether it is then mirrored across, and down.
    pub mirrored: [bool; 2],
}

impl Placement {
    /// Whether a scaler alone would do this between images of these sizes.
    pub fn only_scales(&self, from: Size, to: Size) -> bool {
        let is_resized = (self.from.w, self.from.h) != (self.to.w, self.to.h);
        !self.is_rotation()
            && self.from == Rect::whole(from)
            && (is_resized || self.to == Rect::whole(to))
    }

    fn is_rotation(&self) -> bool {
        self.transposed || self.mirrored != [false; 2]
    }

    fn point(&self, x: f32, y: f32) -> [f32; 2] {
        let Self { from, to, .. } = self;
        let mut along = [(x - from.x, from.w), (y - from.y, from.h)];
        if self.transposed {
            along.reverse();
        }
        let onto = [(to.x, to.w), (to.y, to.h)];
        std::array::from_fn(|axis| {
            let ((offset, old), (start, new)) = (along[axis], onto[axis]);
            start + if self.mirrored[axis] { old - offset } else { offset } * (new / old)
        })
    }

    fn mask(&self, mask: &Mask) -> Mask {
        let Size { width, height } = mask.size;
        let size = if self.transposed { Size { width: height, height: width } } else { mask.size };
        let cell = |column: u32, row: u32| {
            let column = if self.mirrored[0] { size.width - 1 - column } else { column };
            let row = if self.mirrored[1] { size.height - 1 - row } else { row };
            let (x, y) = if self.transposed { (row, column) } else { (column, row) };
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
