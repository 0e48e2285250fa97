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
        if let Some((columns, rows)) = self.clip(area) {
            self.fill_columns([columns.start], columns.len(), rows, pixel);
        }
    }

    /// Fills `area`, and its like `distance` to the right. Each row of a large image is on
    /// a page of its own, and this visits it once.
    pub(super) fn fill_twice(&mut self, area: Area, distance: i32, pixel: Pixel) {
        let other = Area { x: area.x + distance, ..area };
        match (self.clip(area), self.clip(other)) {
            (Some((left, rows)), Some((right, _))) if left.len() == right.len() => {
                self.fill_columns([left.start, right.start], left.len(), rows, pixel);
            }
            _ => [area, other].into_iter().for_each(|area| self.fill(area, pixel)),
        }
    }

    fn fill_columns<const COUNT: usize>(
        &mut self,
        lefts: [usize; COUNT],
        width: usize,
        rows: Range<usize>,
        pixel: Pixel,
    ) {
        let (run, len) = (by_depth!(self.repeat(pixel)), width * self.depth);
        let (lefts, stride) = (lefts.map(|left| left * self.depth), self.stride);
        let starts = rows.map(|row| lefts.map(|left| row * stride + left));
        // A box's sides are many short rows, where a call to `memcpy` would cost the most.
        match len {
            1 => fill_short::<1, _>(self.data, starts, &run[..len]),
            2..4 => fill_short::<2, _>(self.data, starts, &run[..len]),
            4..8 => fill_short::<4, _>(self.data, starts, &run[..len]),
            8..16 => fill_short::<8, _>(self.data, starts, &run[..len]),
            16..32 => fill_short::<16, _>(self.data, starts, &run[..len]),
            _ => starts.flatten().for_each(|start| {
                let (runs, rest) = self.data[start..][..len].as_chunks_mut();
                runs.fill(run);
                rest.copy_from_slice(&run[..rest.len()]);
            }),
        }
    }

    fn repeat<const DEPTH: usize>(&self, pixel: Pixel) -> [u8; RUN] {
        let mut run = [0; RUN];
        run.chunks_exact_mut(DEPTH).for_each(|part| part.copy_from_slice(&pixel[..DEPTH]));
        run
    }

    /// Copies an image with tight rows, of the size of `area`.
    pub(super) fn copy(&mut self, area: Area, image: &[u8]) {
        let Some((columns, rows)) = self.clip(area) else { return };
        let skipped = (columns.start as i32 - area.x) as usize * self.depth;
        let sources = image.chunks_exact(area.w as usize * self.depth);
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
        let nearest = |position: f32| ((position + 0.5) as i32).clamp(0, limits[along]);
        let (first, last) = (nearest(from[along]), nearest(to[along]));
        // With a whole number of pixels across, what one edge lacks the other has.
        let span = ((width * (1.0 + slope * slope).sqrt() + 0.5) as i64).max(1);
        let middle = from[across] + (first as f32 + 0.5 - from[along]) * slope;
        // In 65536ths of a pixel.
        let fixed = |pixels: f32| (pixels.clamp(-1e9, 1e9) * 65536.0) as i64;
        let (mut edge, slope) = (fixed(middle) - (span << 15), fixed(slope));
        let (data, limit, pitch) = (&mut *self.data, limits[across] as usize, steps[across]);
        for step in first..last {
            let (line, cell) = (step as usize * steps[along], edge >> 16);
            let mut touch = |cell: i64, share: u32| {
                // One that is negative wraps around, and is left out too.
                if (cell as usize) < limit {
                    let start = line + cell as usize * pitch;
                    let target = (&mut data[start..start + DEPTH]).try_into().expect("a pixel");
                    mix::<DEPTH>(target, pixel, share);
                }
            };
            let spilt = (u32::from(edge as u16) * opacity) >> 16;
            touch(cell, opacity - spilt);
            (cell + 1..cell + span).for_each(|cell| touch(cell, opacity));
            touch(cell + span, spilt);
            edge += slope;
        }
    }
}

/// Writes from `LEN` bytes to twice as many, which two stores cover, at each of `starts`.
fn fill_short<const LEN: usize, const COUNT: usize>(
    data: &mut [u8],
    starts: impl Iterator<Item = [usize; COUNT]>,
    bytes: &[u8],
) {
    let ends = bytes.first_chunk::<LEN>().copied().zip(bytes.last_chunk::<LEN>().copied());
    let (head, tail) = ends.expect("there are LEN or more");
    for starts in starts {
        for start in starts {
            let target = &mut data[start..][..bytes.len()];
            target[..LEN].copy_from_slice(&head);
            if bytes.len() > LEN {
                target[bytes.len() - LEN..].copy_from_slice(&tail);
            }
        }
    }
}

/// Moves `target` towards `pixel` by `share` 256ths.
#[inline(always)]
fn mix<const DEPTH: usize>(target: &mut [u8; DEPTH], pixel: Pixel, share: u32) {
    if let Ok(target) = <&mut Pixel>::try_from(&mut target[..]) {
        // All four bytes at once, each with a spare byte to overflow into.
        const ALTERNATE: u64 = 0x00ff_00ff_00ff_00ff;
        let spread = |pixel| {
            let bytes = u64::from(u32::from_le_bytes(pixel));
            (bytes & 0x00ff_00ff) | (bytes & 0xff00_ff00) << 24
        };
        let sum = spread(*target) * u64::from(256 - share) + spread(pixel) * u64::from(share);
        let mixed = ((sum + 0x0080_0080_0080_0080) >> 8) & ALTERNATE;
        *target = ((mixed | mixed >> 24) as u32).to_le_bytes();
        return;
    }
    for (old, new) in target.iter_mut().zip(pixel) {
        let change = (i32::from(new) - i32::from(*old)) * share as i32;
        *old = old.wrapping_add(((change + 128) >> 8) as u8);
    }
}
