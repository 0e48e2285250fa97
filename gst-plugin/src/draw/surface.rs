//! The loops that write one plane. Positions are in its own pixels, and are clipped to it.

use std::ops::Range;

use super::Area;

/// The bytes of one pixel, of which a plane uses the first `depth`.
pub(super) type Pixel = [u8; 4];

/// A whole number of pixels of any depth, and of vector registers.
const RUN: usize = 48;

/// Calls a method that is compiled for the size of the surface's pixels.
macro_rules! by_depth {
    ($surface:ident.$method:ident($($argument:expr),*)) => {
        match $surface.depth {
            1 => $surface.$method::<1>($($argument),*),
            2 => $surface.$method::<2>($($argument),*),
            3 => $surface.$method::<3>($($argument),*),
            _ => $surface.$method::<4>($($argument),*),
        }
    };
}

pub(super) struct Surface<'a> {
    pub(super) data: &'a mut [u8],
    pub(super) stride: usize,
    pub(super) width: i32,
    pub(super) height: i32,
    pub(super) depth: usize,
    pub(super) shift: u32,
}

impl Surface<'_> {
    /// The columns and the rows of `area` that exist, if any do.
    pub(super) fn clip(&self, area: Area) -> Option<(Range<usize>, Range<usize>)> {
        let clip = |start: i32, len: i32, limit: i32| {
            let (start, end) = (start.max(0), start.saturating_add(len).min(limit));
            (start < end).then_some(start as usize..end as usize)
        };
        clip(area.x, area.w, self.width).zip(clip(area.y, area.h, self.height))
    }

    #[inline(always)]
    fn row(&mut self, row: usize, columns: &Range<usize>) -> &mut [u8] {
        let start = row * self.stride;
        &mut self.data[start + columns.start * self.depth..start + columns.end * self.depth]
    }

    pub(super) fn fill(&mut self, area: Area, pixel: Pixel) {
        let Some((columns, rows)) = self.clip(area) else { return };
        let run = by_depth!(self.repeat(pixel));
        // A box's sides are many short rows, where a call to `memcpy` would cost the most.
        match columns.len() * self.depth {
            1 => self.fill_narrow::<1>(columns, rows, &run),
            2..4 => self.fill_narrow::<2>(columns, rows, &run),
            4..8 => self.fill_narrow::<4>(columns, rows, &run),
            8..16 => self.fill_narrow::<8>(columns, rows, &run),
            16..32 => self.fill_narrow::<16>(columns, rows, &run),
            _ => rows.for_each(|row| {
                let (runs, rest) = self.row(row, &columns).as_chunks_mut();
                runs.fill(run);
                rest.copy_from_slice(&run[..rest.len()]);
            }),
        }
    }

    fn repeat<const DEPTH: usize>(&self, pixel: Pixel) -> [u8; RUN] {
        std::array::from_fn(|index| pixel[index % DEPTH])
    }

    /// For rows of `LEN` bytes to twice that, which two stores cover.
    fn fill_narrow<const LEN: usize>(
        &mut self,
        columns: Range<usize>,
        rows: Range<usize>,
        run: &[u8; RUN],
    ) {
        let (left, len) = (columns.start * self.depth, columns.len() * self.depth);
        let part = |start: usize| -> [u8; LEN] { std::array::from_fn(|index| run[start + index]) };
        let (head, tail, stride) = (part(0), part(len - LEN), self.stride);
        for row in rows {
            let row = &mut self.data[row * stride + left..][..len];
            row[..LEN].copy_from_slice(&head);
            row[len - LEN..].copy_from_slice(&tail);
        }
    }

    /// Copies a picture with tight rows, of the size of `area`.
    pub(super) fn copy(&mut self, area: Area, picture: &[u8]) {
        let Some((columns, rows)) = self.clip(area) else { return };
        let skipped = (columns.start as i32 - area.x) as usize * self.depth;
        let sources = picture.chunks_exact(area.w as usize * self.depth);
        for (source, row) in sources.skip((rows.start as i32 - area.y) as usize).zip(rows) {
            let target = self.row(row, &columns);
            target.copy_from_slice(&source[skipped..][..target.len()]);
        }
    }

    /// Mixes `pixel` into part of a row, which must exist, by the coverage of each column.
    pub(super) fn blend_row(&mut self, row: usize, left: usize, coverage: &[u8], pixel: Pixel) {
        by_depth!(self.blend_row_of(row, left, coverage, pixel));
    }

    fn blend_row_of<const DEPTH: usize>(
        &mut self,
        row: usize,
        left: usize,
        coverage: &[u8],
        pixel: Pixel,
    ) {
        let (targets, _) = self.row(row, &(left..left + coverage.len())).as_chunks_mut::<DEPTH>();
        for (target, coverage) in targets.iter_mut().zip(coverage) {
            mix(target, pixel, u32::from(*coverage) + u32::from(*coverage >> 7));
        }
    }

    /// A smooth line, with an opacity from 0 to 1.
    ///
    /// It is cut square to the nearer axis, so lines that meet end to end do not overlap.
    /// A path rasteriser would spend more on one trail than a whole frame takes here.
    pub(super) fn line(&mut self, ends: [[f32; 2]; 2], width: f32, pixel: Pixel, opacity: f32) {
        by_depth!(self.line_of(ends, width, pixel, (opacity * 256.0) as u32));
    }

    fn line_of<const DEPTH: usize>(
        &mut self,
        [from, to]: [[f32; 2]; 2],
        width: f32,
        pixel: Pixel,
        opacity: u32,
    ) {
        let along = usize::from((to[1] - from[1]).abs() > (to[0] - from[0]).abs());
        let across = 1 - along;
        let (from, to) = if from[along] <= to[along] { (from, to) } else { (to, from) };
        let (limits, steps) = ([self.width, self.height], [DEPTH, self.stride]);
        let slope = (to[across] - from[across]) / (to[along] - from[along]);
        let half = width / 2.0 * (1.0 + slope * slope).sqrt();
        let nearest = |position: f32| ((position + 0.5) as i32).clamp(0, limits[along]);
        // Edges are in 256ths of a pixel.
        let edge = |position: f32| ((position * 256.0) as i32).clamp(0, limits[across] << 8) as u32;
        for step in nearest(from[along])..nearest(to[along]) {
            let middle = from[across] + (step as f32 + 0.5 - from[along]) * slope;
            let (mut low, high) = (edge(middle - half), edge(middle + half));
            let mut start = step as usize * steps[along] + (low >> 8) as usize * steps[across];
            while low < high {
                let next = (low | 255) + 1;
                let target = self.data[start..].first_chunk_mut::<DEPTH>().expect("it is clipped");
                mix(target, pixel, ((next.min(high) - low) * opacity) >> 8);
                (low, start) = (next, start + steps[across]);
            }
        }
    }
}

/// Moves `target` towards `pixel` by `share` 256ths.
#[inline(always)]
fn mix<const DEPTH: usize>(target: &mut [u8; DEPTH], pixel: Pixel, share: u32) {
    const ALTERNATE: u32 = 0x00ff_00ff;
    let mut old = [0; 4];
    old[..DEPTH].copy_from_slice(target);
    let (old, new) = (u32::from_le_bytes(old), u32::from_le_bytes(pixel));
    // Two bytes at a time, each with a spare byte to overflow into.
    let pair = |shift: u32| {
        let (old, new) = ((old >> shift) & ALTERNATE, (new >> shift) & ALTERNATE);
        (((old * (256 - share) + new * share + 0x0080_0080) >> 8) & ALTERNATE) << shift
    };
    target.copy_from_slice(&(pair(0) | pair(8)).to_le_bytes()[..DEPTH]);
}
