//! A small copy of an image: the mean of each colour component in each cell of a grid.
//!
//! Memory is what costs, so only some of a large image's rows are read, or fetched from a device.

use fearless_simd::{Level, dispatch};
use pyml_media::{Block, PixelFormat, Plane, Result, RgbLayout, Sample, Shape, Size, View};

/// Cells along the longer side of an image, within these limits on a cell's side in pixels.
const CELLS: usize = 160;
const SIDES: (usize, usize) = (4, 64);
/// About so many pixels are read, but at least two rows of each cell.
const PIXELS_READ: usize = 360_000;
/// Samples are summed four at a time.
const LANES: usize = 4;
/// The sum of so many samples fits a lane.
const MOST_IN_LANE: usize = 256;

/// How the cells lie along one side of a plane. The last overlaps its neighbour, so all are as long.
#[derive(Clone, Copy)]
struct Axis {
    cells: usize,
    cell_len: usize,
    last_start: usize,
}

impl Axis {
    fn new(cells: usize, cell_len: usize, len: usize) -> Self {
        let cell_len = cell_len.min(len);
        Self { cells, cell_len, last_start: len - cell_len }
    }

    fn start(self, cell: usize) -> usize {
        (cell * self.cell_len).min(self.last_start)
    }
}

struct PlaneGrid {
    /// One row in so many is read.
    row_step: usize,
    /// In the rows that are read.
    down: Axis,
    /// In samples.
    across: Axis,
    /// How many lanes are filled before the components repeat.
    period: usize,
    components: Vec<Component>,
}

#[derive(Clone, Copy)]
struct Component {
    /// Has the bits of its lanes.
    mask: u64,
    /// One over the number of its samples in a cell.
    weight: f32,
}

/// The lanes that hold each component of a plane. Alpha and padding are in none.
fn lanes_of_components(pixel: &PixelFormat, channels: usize) -> Vec<Vec<usize>> {
    match (RgbLayout::of(pixel), pixel.name, channels) {
        (Some(layout), ..) => layout.offsets.map(|lane| vec![lane as usize]).into(),
        (_, "YUY2", _) => vec![vec![0, 2], vec![1], vec![3]],
        (_, "UYVY", _) => vec![vec![1, 3], vec![0], vec![2]],
        (.., 2) => vec![vec![0, 2], vec![1, 3]],
        _ => vec![vec![0, 1, 2, 3]],
    }
}

/// Makes the thumbnails of images that have one format and size.
pub struct Thumbnailer {
    pixel: &'static PixelFormat,
    grid: Size,
    planes: Vec<PlaneGrid>,
    /// The rows that were fetched from a device.
    staging: Option<Block>,
}

impl Thumbnailer {
    /// `size` must not be empty.
    pub fn new(pixel: &'static PixelFormat, size: Size) -> Self {
        let (width, height) = (size.width as usize, size.height as usize);
        let side = width.max(height).div_ceil(CELLS).next_multiple_of(2).clamp(SIDES.0, SIDES.1);
        let (wide, high) = (width.div_ceil(side), height.div_ceil(side));
        let rows_read = (PIXELS_READ / (width * high)).clamp(2, 8);
        let planes = pixel.planes.iter().zip(pixel.dimensions(size));
        let planes = planes.map(|(plane, [rows, columns, channels])| {
            let cell_rows = (side / plane.step.1).min(rows);
            let divides = |step: &usize| cell_rows.is_multiple_of(*step);
            let row_step = (1..=cell_rows / rows_read).rev().find(divides).unwrap_or(1);
            let least_step = row_step.max(cell_rows.div_ceil(MOST_IN_LANE / side));
            let row_step = (least_step..cell_rows).find(divides).unwrap_or(cell_rows);
            let down = Axis::new(high, cell_rows / row_step, rows / row_step);
            let mut across = Axis::new(wide, side / plane.step.0 * channels, columns * channels);
            if pixel.planes.len() == 1 && channels == 2 {
                // Two pixels share their U and V.
                across.last_start -= across.last_start % LANES;
            }
            let period = if channels == 3 { 3 } else { LANES };
            let components = lanes_of_components(pixel, channels).into_iter().map(|lanes| {
                let in_row = (0..across.cell_len).filter(|at| lanes.contains(&(at % period)));
                let weight = 1.0 / (in_row.count() * down.cell_len).max(1) as f32;
                Component { mask: lanes.iter().map(|lane| 0xffff << (16 * lane)).sum(), weight }
            });
            PlaneGrid { row_step, down, across, period, components: components.collect() }
        });
        let grid = Size { width: wide as u32, height: high as u32 };
        Self { pixel, grid, planes: planes.collect(), staging: None }
    }

    /// In cells.
    pub fn size(&self) -> Size {
        self.grid
    }

    /// Gives `means` a value from 0 to 255 for each cell, one component after another.
    ///
    /// # Safety
    ///
    /// `view` must describe a live image of this format and size.
    pub unsafe fn fill(&mut self, view: &View, means: &mut Vec<f32>) -> Result<()> {
        let thinned = view.planes().iter().zip(&self.planes).map(|(plane, grid)| Plane {
            address: plane.row(grid.row_step / 2) as usize,
            stride: plane.stride * grid.row_step as isize,
            shape: Shape { rows: plane.shape.rows / grid.row_step, ..plane.shape },
        });
        let mut thinned = View::new(thinned).on(view.device());
        if thinned.device().is_some() {
            let block = Block::reuse(self.staging.take(), thinned.shapes(), None)?;
            let staged = *self.staging.insert(block).view();
            // SAFETY: those are rows of the caller's image, and the block is this one's alone.
            unsafe { thinned.copy_to(&staged) }?;
            thinned = staged;
        }
        let cells = self.grid.width as usize * self.grid.height as usize;
        let count: usize = self.planes.iter().map(|grid| grid.components.len()).sum();
        means.resize(count * cells, 0.0);
        let mut targets = means.chunks_exact_mut(cells);
        for (plane, grid) in thinned.planes().iter().zip(&self.planes) {
            let mut targets = Vec::from_iter(targets.by_ref().take(grid.components.len()));
            // SAFETY: those are rows of the caller's image, or their copy, in system memory.
            dispatch!(Level::new(), _ => unsafe { average(self.pixel, plane, grid, &mut targets) });
        }
        Ok(())
    }
}

/// # Safety
///
/// `plane` must describe the live rows that `grid` reads.
#[inline(always)]
unsafe fn average(pixel: &PixelFormat, plane: &Plane, grid: &PlaneGrid, means: &mut [&mut [f32]]) {
    let (&PlaneGrid { down, across, period, .. }, sample_bytes) = (grid, pixel.sample.bytes());
    let mut columns = vec![0; plane.shape.row_bytes / sample_bytes + LANES];
    let mut sums = vec![0; across.cells];
    for cell_row in 0..down.cells {
        let rows = |cell_row| (down.start(cell_row)..).take(down.cell_len).map(|at| plane.row(at));
        columns.fill(0);
        for row in rows(cell_row) {
            // SAFETY: it is one of the plane's rows.
            let row = unsafe { std::slice::from_raw_parts(row, plane.shape.row_bytes) };
            add_row(pixel, row, &mut columns);
        }
        for (cell, sum) in sums.iter_mut().enumerate() {
            let start = across.start(cell);
            rows(cell_row + 1).for_each(|row| prefetch(row.wrapping_add(start * sample_bytes)));
            *sum = sum_lanes(&columns[start..start + across.cell_len + LANES], period);
        }
        for (Component { mask, weight }, means) in grid.components.iter().zip(&mut *means) {
            for (mean, sum) in means[cell_row * across.cells..].iter_mut().zip(&sums) {
                let lane = |lane: usize| ((sum & mask) >> (16 * lane)) as i32 & 0xffff;
                *mean = (0..LANES).map(lane).sum::<i32>() as f32 * weight;
            }
        }
    }
}

/// The processor cannot foresee the jump to the next row that is read.
#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// Adds the highest 8 bits of each sample.
#[inline(always)]
fn add_row(pixel: &PixelFormat, row: &[u8], columns: &mut [u16]) {
    if pixel.sample == Sample::U8 {
        return columns.iter_mut().zip(row).for_each(|(sum, level)| *sum += u16::from(*level));
    }
    let shift = if pixel.sample == Sample::U16Be { 0 } else { pixel.bits() - 8 };
    for (sum, bytes) in columns.iter_mut().zip(row.as_chunks().0) {
        *sum += (u16::from_le_bytes(*bytes) >> shift) & 0xff;
    }
}

/// Adds all but the last [`LANES`] of `columns`, as words. A cell has too few pixels to overflow a lane.
#[inline(always)]
fn sum_lanes(mut columns: &[u16], period: usize) -> u64 {
    let word = |lanes: &[u16]| {
        (0..LANES).rev().fold(0, |word, at| word | u64::from(lanes[at]) << (16 * at))
    };
    let mut total = 0;
    while columns.len() >= period + LANES {
        total += word(columns);
        columns = &columns[period..];
    }
    total + (word(columns) & ((1 << (16 * (columns.len() - LANES))) - 1))
}

#[cfg(test)]
mod tests {
    use pyml_media::PIXEL_FORMATS;

    use super::*;

    #[test]
    fn a_flat_image_of_any_format_and_size_gives_its_level_and_no_padding() {
        const PADDING: usize = 6;
        let sizes = [
            (2, 1),
            (3, 5),
            (33, 17),
            (641, 363),
            (1922, 1082),
            (4100, 260),
            (16384, 70),
            (6, 9000),
        ];
        for (pixel, (width, height)) in PIXEL_FORMATS.iter().flat_map(|it| sizes.map(|s| (it, s))) {
            let size = Size { width, height };
            let sample = match pixel.sample {
                Sample::U8 => vec![250],
                Sample::U16Be => vec![250, 0],
                _ => (250_u16 << (pixel.bits() - 8)).to_le_bytes().into(),
            };
            let filled = |shape: Shape| {
                let row = [sample.repeat(shape.row_bytes / sample.len()), vec![0; PADDING]];
                (shape, row.concat().repeat(shape.rows))
            };
            let planes = Vec::from_iter(pixel.shapes(size).map(filled));
            let view = View::new(planes.iter().map(|(shape, bytes)| Plane {
                address: bytes.as_ptr() as usize,
                stride: (shape.row_bytes + PADDING) as isize,
                shape: *shape,
            }));
            let mut means = Vec::new();
            // SAFETY: the view is of `planes`.
            unsafe { Thumbnailer::new(pixel, size).fill(&view, &mut means) }.unwrap();
            let is_flat = means.iter().all(|mean| (mean - 250.0).abs() < 0.01);
            assert!(is_flat && !means.is_empty(), "{} at {size:?}", pixel.name);
        }
    }
}
