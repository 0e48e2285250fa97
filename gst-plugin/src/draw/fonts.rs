//! Sets a line of text in the fonts that are built in.

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};

pub(super) struct Line {
    pub(super) width: f32,
    font: FontRef<'static>,
    glyphs: Vec<Glyph>,
}

impl Line {
    /// `size` is in pixels to the em.
    pub(super) fn new(text: &str, size: f32) -> Self {
        let font = FontRef::try_from_slice(dejavu::sans::regular()).expect("it is a font");
        let scaled = font.as_scaled(font.pt_to_px_scale(size * 0.75).expect("it has an em"));
        let (mut width, mut glyphs) = (0.0, Vec::new());
        for character in text.chars() {
            let glyph = Glyph { position: point(width, 0.0), ..scaled.scaled_glyph(character) };
            width += scaled.h_advance(glyph.id);
            glyphs.push(glyph);
        }
        Self { width, font, glyphs }
    }

    /// The line's ink from 0 to 255, in rows. Its baseline starts at `origin`.
    pub(super) fn coverage(&self, width: usize, height: usize, origin: [f32; 2]) -> Vec<u8> {
        let mut coverage = vec![0u8; width * height];
        for outline in self.glyphs.iter().filter_map(|glyph| self.font.outline_glyph(glyph.clone()))
        {
            let corner = outline.px_bounds().min + point(origin[0], origin[1]);
            outline.draw(|x, y, ink| {
                let (x, y) = ((corner.x + x as f32) as usize, (corner.y + y as f32) as usize);
                if x < width && y < height {
                    let cell = &mut coverage[y * width + x];
                    *cell = cell.saturating_add((ink * 255.0) as u8);
                }
            });
        }
        coverage
    }
}
