//! Sets a line of text in the fonts that are built in, so that a machine need have none.
//!
//! DejaVu Sans has Latin, Greek, Cyrillic, Armenian, Georgian, Hebrew and Arabic. Droid Sans
//! Fallback has Chinese, Japanese and Korean. Neither is paged in until a label needs it.

use harfrust::{Buffer, Direction, Script, ShapeOptions, ShaperFont};
use skrifa::{DrawMemory, Font, GlyphId, HintOptions, PathSink, RasterTarget, ScalerFont};
use unicode_bidi::ParagraphBidiInfo;
use zeno::{Command, Mask, PathBuilder};

/// At one size. The first that has a character sets it.
pub(super) struct Fonts {
    faces: [ScalerFont; 2],
    size: f32,
}

/// Characters that one face shapes together.
struct Run {
    text: String,
    face: usize,
    script: Option<Script>,
}

/// Outlines in pixels, with the baseline's start at zero.
#[derive(Default)]
pub(super) struct Line {
    pub(super) width: f32,
    path: Vec<Command>,
}

impl Fonts {
    /// `size` is in pixels to the em.
    pub(super) fn new(size: f32) -> Self {
        let cjk = mupdf_fonts_droid::cjk_font(0, false).expect("it has one for every language");
        let faces = [dejavu::sans::regular(), cjk.data].map(|data| {
            let hints = HintOptions::interpreter().with_target(RasterTarget::Light);
            ScalerFont::hinted(Font::new(data, 0).expect("it is a font"), size, hints)
        });
        Self { faces, size }
    }

    pub(super) fn set(&self, text: &str) -> Line {
        let mut line = Line::default();
        if text.is_empty() {
            return line;
        }
        let (levels, spans) = ParagraphBidiInfo::new(text, None).visual_runs(0..text.len());
        for span in spans {
            let backwards = levels[span.start].is_rtl();
            let mut runs = self.runs(&text[span]);
            if backwards {
                runs.reverse();
            }
            let direction = if backwards { Direction::RightToLeft } else { Direction::LeftToRight };
            runs.iter().for_each(|run| self.append(run, direction, &mut line));
        }
        line
    }

    fn runs(&self, text: &str) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for character in text.chars() {
            let has = |face: &ScalerFont| face.font().charmap().map_unicode(character).is_some();
            let face = self.faces.iter().position(has).unwrap_or(0);
            let script = Some(harfrust::unicode::script(character.into()))
                .filter(|script| ![Script::COMMON, Script::INHERITED].contains(script));
            match runs.last_mut() {
                Some(run) if run.face == face && run.script.or(script) == script.or(run.script) => {
                    run.text.push(character);
                    run.script = run.script.or(script);
                }
                _ => runs.push(Run { text: character.into(), face, script }),
            }
        }
        runs
    }

    fn append(&self, run: &Run, direction: Direction, line: &mut Line) {
        let face = &self.faces[run.face];
        let mut buffer = Buffer::new();
        buffer.push_str(&run.text);
        buffer.set_direction(direction);
        buffer.set_script(run.script);
        harfrust::shape(&ShaperFont::new(face.font()), &mut buffer, ShapeOptions::new())
            .expect("the buffer has text and a direction");
        let pixels = |units: i32| units as f32 * self.size / f32::from(face.font().units_per_em());
        for (glyph, position) in buffer.glyph_infos().iter().zip(buffer.glyph_positions()) {
            let origin = [line.width + pixels(position.x_offset), -pixels(position.y_offset)];
            if let Some(outline) = face.outline(GlyphId::new(glyph.glyph_id)) {
                // A glyph that cannot be drawn leaves a space.
                let _ =
                    outline.draw(DrawMemory::Scratch, &mut Pen { path: &mut line.path, origin });
            }
            line.width += pixels(position.x_advance);
        }
    }
}

impl Line {
    /// The ink from 0 to 255, in rows. The baseline starts at `origin`.
    pub(super) fn coverage(&self, width: u32, height: u32, origin: [f32; 2]) -> Vec<u8> {
        Mask::new(&self.path).offset(origin).size(width, height).render().0
    }
}

/// Adds a glyph to a path. A font's y runs upwards, and an image's downwards.
struct Pen<'a> {
    path: &'a mut Vec<Command>,
    origin: [f32; 2],
}

impl Pen<'_> {
    fn at(&self, x: f32, y: f32) -> [f32; 2] {
        [self.origin[0] + x, self.origin[1] - y]
    }
}

impl PathSink for Pen<'_> {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.at(x, y));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.at(x, y));
    }

    fn quad_to(&mut self, cx: f32, cy: f32, x: f32, y: f32) {
        self.path.quad_to(self.at(cx, cy), self.at(x, y));
    }

    fn curve_to(&mut self, cx0: f32, cy0: f32, cx1: f32, cy1: f32, x: f32, y: f32) {
        self.path.curve_to(self.at(cx0, cy0), self.at(cx1, cy1), self.at(x, y));
    }

    fn close(&mut self) {
        self.path.close();
    }
}
