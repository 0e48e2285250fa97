//! Rotates or mirrors a frame into new memory.

use super::{Block, Plane, View};
use crate::{Orientation, PixelFormat, Size};

impl PixelFormat {
    /// False where neighbouring pixels share a colour in a way that the result could not hold.
    pub fn can_rotate(&self) -> bool {
        let is_packed_yuv = matches!(self.planes, [only] if only.channels == 2);
        !is_packed_yuv && self.planes.iter().all(|plane| plane.step.0 == plane.step.1)
    }
}

impl View {
    /// # Safety
    ///
    /// It must describe live system memory that holds an image of `size`, whose format
    /// [can rotate](PixelFormat::can_rotate).
    pub unsafe fn rotated(&self, pixel: &PixelFormat, size: Size, by: Orientation) -> Block {
        let turned =
            if by.transposed { Size { width: size.height, height: size.width } } else { size };
        let target = Block::new(pixel.shapes(turned));
        let planes = self.planes().iter().zip(target.view().planes());
        for ((from, to), [_, columns, _]) in planes.zip(pixel.dimensions(size)) {
            let run = match from.shape.row_bytes / columns {
                1 => rotate_plane::<1>,
                2 => rotate_plane::<2>,
                3 => rotate_plane::<3>,
                4 => rotate_plane::<4>,
                depth => unreachable!("no format has {depth} bytes for a pixel"),
            };
            // SAFETY: the caller vouches for the source, and only this has the target.
            unsafe { run(from, to, by) };
        }
        target
    }
}

/// Columns of a strip of the target. Its source rows stay in the processor's first cache.
const STRIP: usize = 64;

/// # Safety
///
/// Both planes must be live, `to` must have the shape of the result, and nothing else may use it.
unsafe fn rotate_plane<const DEPTH: usize>(from: &Plane, to: &Plane, by: Orientation) {
    let (columns, rows) = (to.shape.row_bytes / DEPTH, to.shape.rows);
    // The bytes of the source between neighbours in the target, across and down.
    let mut steps =
        if by.transposed { [from.stride, DEPTH as isize] } else { [DEPTH as isize, from.stride] };
    let mut first = from.row(0).cast_const();
    for ((step, count), mirrored) in steps.iter_mut().zip([columns, rows]).zip(by.mirrored) {
        if mirrored {
            first = first.wrapping_offset(*step * (count as isize - 1));
            *step = -*step;
        }
    }
    let [across, down] = steps;
    let strip = if by.transposed { STRIP } else { columns };
    for left in (0..columns).step_by(strip) {
        for y in 0..rows {
            let source = first.wrapping_offset(y as isize * down);
            let target = to.row(y).cast::<[u8; DEPTH]>();
            for x in left..columns.min(left + strip) {
                // SAFETY: the pixel is inside both planes, and an array of bytes needs no alignment.
                unsafe {
                    target
                        .add(x)
                        .write(source.offset(x as isize * across).cast::<[u8; DEPTH]>().read())
                };
            }
        }
    }
}
