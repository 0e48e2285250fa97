//! Text on a plain background, kept in the frame's own format so that drawing it is a copy.

use std::sync::Arc;

use hashlink::LruCache;
use pyml_media::Size;
use smol_str::SmolStr;

use super::fonts::Fonts;
use super::layout::Layout;
use super::{Area, Color};

/// The most memory that kept labels take: some 500 of them at 4K.
const CACHE_BYTES: usize = 16 << 20;
/// What an entry is counted as beside its pixels.
const ENTRY_BYTES: usize = 1 << 10;

/// Longer text ends in an ellipsis.
const MOST_CHARACTERS: usize = 120;

const SMALLEST_TYPE: f32 = 11.0;
/// How many times the type's size goes into the frame's shorter side.
const TYPE_IN_FRAME: f32 = 54.0;

/// Its width and height are even. All labels of one frame have the same height.
pub struct Label {
    pub width: i32,
    pub height: i32,
    pub(super) planes: Vec<Vec<u8>>,
}

impl Label {
    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.planes.iter().map(Vec::len).sum::<usize>()
    }
}

pub(super) struct Labels {
    /// Pixels to the em.
    size: f32,
    fonts: Option<Fonts>,
    cache: LruCache<(SmolStr, Color), Arc<Label>>,
    bytes: usize,
}

impl Labels {
    pub(super) fn new(Size { width, height }: Size) -> Self {
        let size = (width.min(height) as f32 / TYPE_IN_FRAME).round().max(SMALLEST_TYPE);
        Self { size, fonts: None, cache: LruCache::new_unbounded(), bytes: 0 }
    }

    pub(super) fn get(&mut self, text: &str, background: Color, layout: &Layout) -> Arc<Label> {
        let key = (shortened(text), background);
        if let Some(label) = self.cache.get(&key) {
            return label.clone();
        }
        let fonts = self.fonts.get_or_insert_with(|| Fonts::new(self.size));
        let label = Arc::new(render(&key.0, fonts, self.size, background, layout));
        self.bytes += label.bytes();
        self.cache.insert(key, label.clone());
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.cache.remove_lru()
        {
            self.bytes -= oldest.bytes();
        }
        label
    }
}

fn shortened(text: &str) -> SmolStr {
    if text.len() <= MOST_CHARACTERS || text.chars().nth(MOST_CHARACTERS).is_none() {
        return text.into();
    }
    text.chars().take(MOST_CHARACTERS - 1).chain(['…']).collect()
}

fn render(text: &str, fonts: &Fonts, size: f32, background: Color, layout: &Layout) -> Label {
    let text = text.replace(|c: char| c.is_control() || c.is_whitespace(), " ");
    let line = fonts.set(&text);
    let even = |len: f32| 2 * (len / 2.0).round() as i32;
    let (width, height) = (even(line.width + 0.6 * size), even(1.4 * size));
    let origin = [((width as f32 - line.width) / 2.0).round(), (height as f32 * 0.75).round()];
    let label = Size { width: width as u32, height: height as u32 };
    let coverage = line.coverage(label.width, label.height, origin);

    let inks = layout.ink(background).zip(layout.ink(legible_on(background)));
    let planes = layout.planes.iter().zip(inks).map(|(plane, (paper, ink))| {
        let [w, h] = plane.dimensions(label);
        let mut image = vec![0; (w * h) as usize * plane.depth];
        let mut surface = plane.surface(&mut image, label, w as usize * plane.depth);
        surface.fill(Area { x: 0, y: 0, w, h }, paper);
        for (row, band) in coverage.chunks((width as usize) << plane.shift).enumerate() {
            match plane.shift {
                0 => surface.blend_row(row, 0, band, ink),
                _ => surface.blend_row(row, 0, &halved(band), ink),
            }
        }
        image
    });
    Label { width, height, planes: planes.collect() }
}

/// The mean of each square of four in two rows.
fn halved(rows: &[u8]) -> Vec<u8> {
    let (upper, lower) = rows.split_at(rows.len() / 2);
    let squares =
        upper.chunks(2).zip(lower.chunks(2)).map(|(upper, lower)| upper.iter().chain(lower));
    squares.map(|square| (square.map(|cell| u32::from(*cell)).sum::<u32>() / 4) as u8).collect()
}

fn legible_on(Color(r, g, b): Color) -> Color {
    let brightness = 0.299 * f32::from(r) + 0.587 * f32::from(g) + 0.114 * f32::from(b);
    if brightness > 130.0 { Color(0, 0, 0) } else { Color(255, 255, 255) }
}
