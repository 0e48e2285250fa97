//! Draws on video frames in place, and touches only the pixels that it draws.

mod canvas;
mod fonts;
mod labels;
mod layout;
mod surface;
mod text;

pub use self::canvas::Canvas;
pub use self::labels::Label;
use self::labels::Labels;
pub use self::layout::{FORMATS, Layout};
pub use self::text::text_coverage;

/// Red, green and blue. They are converted by the caps' colorimetry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Color(pub u8, pub u8, pub u8);

/// Whole pixels. What lies outside the frame is not drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area {
    pub x: i32,
    pub y: i32,
    pub w: i32,
    pub h: i32,
}

/// Draws on the frames of one format, and keeps the labels that it has rendered.
pub struct Painter {
    layout: Layout,
    labels: Labels,
}

impl Painter {
    /// No font is read until a label is drawn.
    pub fn new(layout: Layout) -> Self {
        Self { labels: Labels::new(layout.size), layout }
    }
}
