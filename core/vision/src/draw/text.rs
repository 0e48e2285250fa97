//! Lines of text as coverage, for a caller that blends them in itself.

use pyml_media::Size;

use super::fonts::Fonts;

/// DejaVu Sans's height of a line, and of the part above the baseline, in ems.
const LINE_HEIGHT: f32 = 1.164;
const ASCENT: f32 = 0.928;

/// The ink of centred lines from 0 to 255, in rows, with `margin` pixels around it.
/// `size` is in pixels to the em. Text that does not fit in `most` is cut off.
pub fn text_coverage(text: &str, size: f32, margin: u32, most: Size) -> (Size, Vec<u8>) {
    let fonts = Fonts::new(size);
    let lines: Vec<_> = text.lines().map(|line| fonts.set(line)).collect();
    let widest = lines.iter().map(|line| line.width).fold(0.0, f32::max);
    let side =
        |ink: f32, most: u32| (ink.ceil() as u32).saturating_add(2 * margin).clamp(1, most.max(1));
    let width = side(widest, most.width);
    let height = side(lines.len() as f32 * LINE_HEIGHT * size, most.height);
    let mut coverage = vec![0; width as usize * height as usize];
    for (number, line) in lines.iter().enumerate() {
        let origin = [(widest - line.width) / 2.0, (number as f32 * LINE_HEIGHT + ASCENT) * size];
        let ink = line.coverage(width, height, origin.map(|at| at.round() + margin as f32));
        coverage.iter_mut().zip(ink).for_each(|(all, one)| *all = one.max(*all));
    }
    (Size { width, height }, coverage)
}
