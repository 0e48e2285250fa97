//! Reads a window of an image row by row, and turns a row of YUV into RGB on the way.

use std::ops::Range;
use std::slice;

use pyml_media::{PlaneFormat, Result, RgbLayout, Sample, error};
use yuv::{YuvBiPlanarImage, YuvConversionMode, YuvPlanarImage, YuvRange, YuvStandardMatrix};

use super::prefetch::prefetch;
use super::{Encoding, SourceImage, Window};

/// A row comes with this many bytes after it, so that a vector may be loaded at any pixel.
pub(super) const SLACK: usize = 32;

/// Short rows of YUV are converted together, up to so many pixels. A call costs as much as a few
/// hundred, and their loads can then overlap.
const BAND_PIXELS: usize = 3072;

#[derive(Clone)]
pub(super) struct Rows<'a> {
    image: &'a SourceImage,
    window: Window,
    /// The image's columns that are read: the window's, and those that share their chroma.
    columns: Range<usize>,
    /// The rows that are going to be asked for, in order.
    wanted: Vec<usize>,
    /// The places in `wanted` of the rows that are converted.
    band: Range<usize>,
    /// The place of the row that is likely to be next.
    next: usize,
    /// Converted rows, or a copy of one that has no slack where it is.
    staged: Vec<u8>,
    /// For each plane, the rows of a band end to end.
    joined: [Vec<u8>; 3],
    unpacked: Vec<u8>,
}

impl<'a> Rows<'a> {
    /// # Safety
    ///
    /// The image must be in system memory that is live for `'a`, and hold the window.
    pub(super) unsafe fn new(image: &'a SourceImage, window: Window) -> Self {
        let (left, right) = (window.x as usize, (window.x + window.size.width) as usize);
        let width = image.size.width as usize;
        let columns = match image.encoding {
            Encoding::PackedRgb(_) | Encoding::PlanarRgb | Encoding::Grey => left..right,
            // Whole pairs. An odd last pixel comes with the pair before it.
            _ => left.min(width.saturating_sub(2)) / 2 * 2..right.next_multiple_of(2).min(width),
        };
        let (wanted, band, next, staged, joined, unpacked) = Default::default();
        Self { image, window, columns, wanted, band, next, staged, joined, unpacked }
    }

    /// Names, in rising order, all the rows that [`packed`](Self::packed) will be asked for.
    pub(super) fn expect(&mut self, rows: impl Iterator<Item = usize>) {
        if self.is_yuv() {
            let mut next = 0;
            self.wanted = rows.filter(|y| (*y >= next).then(|| next = y + 1).is_some()).collect();
        }
    }

    fn is_yuv(&self) -> bool {
        !matches!(
            self.image.encoding,
            Encoding::PackedRgb(_) | Encoding::PlanarRgb | Encoding::Grey
        )
    }

    /// The order of [`packed`](Self::packed) rows. `None` if each colour has a plane.
    pub(super) fn packing(&self) -> Option<RgbLayout> {
        match self.image.encoding {
            Encoding::PackedRgb(order) => Some(order),
            Encoding::PlanarRgb | Encoding::Grey => None,
            _ => Some(RgbLayout::RGBA),
        }
    }

    /// The same, where grey bytes count as a pixel whose colours are all in one place.
    pub(super) fn byte_order(&self) -> Option<RgbLayout> {
        let is_grey = (self.image.encoding, self.sample()) == (Encoding::Grey, Sample::U8);
        self.packing().or(is_grey.then_some(RgbLayout { step: 1, offsets: [0; 3] }))
    }

    pub(super) fn planes(&self) -> usize {
        self.image.pixel.planes.len()
    }

    pub(super) fn sample(&self) -> Sample {
        self.image.pixel.sample
    }

    /// The bytes of a plane for the window's row `y`, and `extra` more.
    #[inline]
    fn bytes(&self, index: usize, y: usize, extra: usize) -> &'a [u8] {
        assert!(y < self.window.size.height as usize);
        let PlaneFormat { channels, step: (across, down) } = self.image.pixel.planes[index];
        let (across, down) = (across.trailing_zeros(), down.trailing_zeros());
        let pixel = channels * self.sample().bytes();
        let (first, last) = (self.columns.start >> across, (self.columns.end - 1) >> across);
        let row = self.image.view.planes()[index].row((self.window.y as usize + y) >> down);
        // SAFETY: the image is live and holds the window, and only `stored` asks for more than that.
        unsafe { slice::from_raw_parts(row.add(first * pixel), (last + 1 - first) * pixel + extra) }
    }

    /// A row as it is, with slack, of a plane that has every row.
    pub(super) fn stored(&mut self, index: usize, y: usize) -> &[u8] {
        if let Some(row) = self.in_place(index, y) {
            return row;
        }
        let row = self.bytes(index, y, 0);
        self.staged.resize(row.len() + SLACK, 0);
        self.staged[..row.len()].copy_from_slice(row);
        &self.staged
    }

    /// The same, if it needs neither converting nor copying.
    pub(super) fn in_place(&self, index: usize, y: usize) -> Option<&'a [u8]> {
        let plane = &self.image.view.planes()[index];
        let below = plane.shape.rows - 1 - self.window.y as usize - y;
        let has_slack = below as isize * plane.stride >= SLACK as isize;
        (has_slack && !self.is_yuv()).then(|| self.bytes(index, y, SLACK))
    }

    /// A row of packed RGB, with slack.
    #[inline(always)]
    pub(super) fn packed(&mut self, y: usize) -> Result<&[u8]> {
        if !self.is_yuv() {
            return Ok(self.stored(0, y));
        }
        let place = match self.wanted.get(self.next) == Some(&y) {
            true => self.next,
            false => self.wanted.binary_search(&y).expect("the row was expected"),
        };
        self.next = place + 1;
        if !self.band.contains(&place) {
            self.convert_band(place)?;
        }
        let start = (place - self.band.start) * self.columns.len();
        let first = start + self.window.x as usize - self.columns.start;
        Ok(&self.staged[4 * first..4 * (start + self.columns.len()) + SLACK])
    }

    fn convert_band(&mut self, place: usize) -> Result<()> {
        let width = self.columns.len();
        // Rows of an odd width would share chroma across their ends.
        let count = if width.is_multiple_of(2) { (BAND_PIXELS / width).max(1) } else { 1 };
        self.band = place..(place + count).min(self.wanted.len());
        let (mut joined, mut planes) = (std::mem::take(&mut self.joined), [&[][..]; 3]);
        for (index, (plane, joined)) in planes.iter_mut().zip(&mut joined).enumerate() {
            *plane = match &self.wanted[self.band.clone()] {
                _ if index >= self.planes() => break,
                [only] => self.bytes(index, *only, 0),
                rows => {
                    joined.clear();
                    joined.reserve(rows.len() * self.bytes(index, 0, 0).len());
                    rows.iter().for_each(|y| joined.extend_from_slice(self.bytes(index, *y, 0)));
                    joined
                }
            };
        }
        for y in self.wanted.iter().skip(self.band.end).take(count).filter(|_| count > 1) {
            (0..self.planes()).for_each(|index| prefetch(self.bytes(index, *y, 0)));
        }
        let len = 4 * width * self.band.len();
        self.staged.resize(self.staged.len().max(len + SLACK), 0);
        let outcome = convert(self.image, planes, &mut self.unpacked, &mut self.staged[..len]);
        self.joined = joined;
        outcome
    }
}

/// Converts one row of each plane. One row of 4:2:0 is one row of 4:2:2.
fn convert(
    image: &SourceImage,
    [luma, second, third]: [&[u8]; 3],
    room: &mut Vec<u8>,
    rgba: &mut [u8],
) -> Result<()> {
    let SourceImage { encoding, yuv, pixel, .. } = *image;
    let range = if yuv.full_range { YuvRange::Full } else { YuvRange::Limited };
    let (matrix, mode) = (YuvStandardMatrix::Custom(yuv.kr, yuv.kb), YuvConversionMode::Balanced);
    let stride = rgba.len() as u32;
    let converted = match encoding {
        Encoding::SemiPlanarYuv { .. } if pixel.sample == Sample::U16 => {
            let row = semi_planar(words(luma)?, words(second)?);
            yuv::p210_to_rgba(&row, rgba, stride, range, matrix, mode)
        }
        Encoding::SemiPlanarYuv { v_first } => {
            let convert = if v_first { yuv::yuv_nv61_to_rgba } else { yuv::yuv_nv16_to_rgba };
            convert(&semi_planar(luma, second), rgba, stride, range, matrix, mode)
        }
        Encoding::PlanarYuv { v_first } => {
            let [u, v] = if v_first { [third, second] } else { [second, third] };
            let is_full = u.len() == luma.len();
            let [luma, u, v] = match pixel.bits() {
                8 => [luma, u, v],
                bits => to_bytes([luma, u, v], bits, room),
            };
            let convert = if is_full { yuv::yuv444_to_rgba } else { yuv::yuv422_to_rgba };
            convert(&planar(luma, u, v), rgba, stride, range, matrix)
        }
        // The library's own reader of these has only six bits for its matrix.
        Encoding::PackedYuv { y_first } => {
            let (y, uv) = unpack(luma, y_first, room);
            yuv::yuv_nv16_to_rgba(&semi_planar(y, uv), rgba, stride, range, matrix, mode)
        }
        _ => unreachable!("only YUV is converted"),
    };
    converted.map_err(|cause| error!(Memory, "a row could not be converted: {cause}"))
}

/// Splits a row of packed YUV into its luma and its chroma.
fn unpack<'a>(row: &[u8], y_first: bool, room: &'a mut Vec<u8>) -> (&'a [u8], &'a [u8]) {
    let width = row.len() / 2;
    room.resize(width + width.next_multiple_of(2), 0);
    let (y, uv) = room.split_at_mut(width);
    let (firsts, seconds) = if y_first { (&mut *y, &mut *uv) } else { (&mut *uv, &mut *y) };
    for ((pixel, first), second) in row.as_chunks().0.iter().zip(firsts).zip(seconds) {
        let both = u16::from_le_bytes(*pixel);
        (*first, *second) = (both as u8, (both >> 8) as u8);
    }
    // An odd last pixel has no V, and takes that of the pair before it.
    if width % 2 == 1 {
        uv[width] = uv[width - 2];
    }
    (y, uv)
}

/// Rounds rows of 16-bit samples, of which so many bits are used, to 8 bits.
fn to_bytes<'a>(rows: [&[u8]; 3], bits: u32, room: &'a mut Vec<u8>) -> [&'a [u8]; 3] {
    let round = |sample: &[u8; 2]| {
        (u16::from_le_bytes(*sample).saturating_add(1 << (bits - 9)) >> (bits - 8)).min(255) as u8
    };
    room.clear();
    for row in rows {
        room.extend(row.as_chunks().0.iter().map(round));
    }
    let (y, chroma) = room.split_at(rows[0].len() / 2);
    let (u, v) = chroma.split_at(chroma.len() / 2);
    [y, u, v]
}

fn words(bytes: &[u8]) -> Result<&[u16]> {
    // SAFETY: any two bytes are a `u16`.
    match unsafe { bytes.align_to() } {
        ([], words, []) => Ok(words),
        _ => Err(error!(Memory, "a row of 16-bit samples starts at an odd address")),
    }
}

fn semi_planar<'a, T: Copy + std::fmt::Debug>(y: &'a [T], uv: &'a [T]) -> YuvBiPlanarImage<'a, T> {
    let (width, uv_stride) = (y.len() as u32, uv.len() as u32);
    YuvBiPlanarImage { y_plane: y, y_stride: width, uv_plane: uv, uv_stride, width, height: 1 }
}

fn planar<'a>(y: &'a [u8], u: &'a [u8], v: &'a [u8]) -> YuvPlanarImage<'a, u8> {
    YuvPlanarImage {
        y_plane: y,
        y_stride: y.len() as u32,
        u_plane: u,
        u_stride: u.len() as u32,
        v_plane: v,
        v_stride: v.len() as u32,
        width: y.len() as u32,
        height: 1,
    }
}
