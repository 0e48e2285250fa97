//! What an element's properties say that it does to an image. With its caps, that gives a [`Placement`].

use super::Placement;
use crate::{Geometry, Rect, Size};

/// One of the eight rotations and mirror images.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Orientation {
    /// Whether rows become columns.
    pub transposed: bool,
    /// Whether it is then mirrored across, and down.
    pub mirrored: [bool; 2],
}

impl Orientation {
    pub const IDENTITY: Self = Self { transposed: false, mirrored: [false; 2] };

    /// From a value of `videoflip`'s `method` or `video-direction`, or of an `image-orientation` tag.
    pub fn named(name: &str) -> Option<Self> {
        let (transposed, mirrored) = match name {
            "none" | "identity" | "rotate-0" => (false, [false, false]),
            "clockwise" | "90r" | "rotate-90" => (true, [true, false]),
            "180" | "rotate-180" => (false, [true, true]),
            "counterclockwise" | "90l" | "rotate-270" => (true, [false, true]),
            "horizontal-flip" | "horiz" | "flip-rotate-0" => (false, [true, false]),
            "vertical-flip" | "vert" | "flip-rotate-180" => (false, [false, true]),
            "upper-left-diagonal" | "ul-lr" | "flip-rotate-270" => (true, [false, false]),
            "upper-right-diagonal" | "ur-ll" | "flip-rotate-90" => (true, [true, true]),
            _ => return None,
        };
        Some(Self { transposed, mirrored })
    }
}

/// How many pixels a crop takes off along one axis. A negative number adds a border.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inset {
    /// At the left or the top.
    Start(i32),
    /// At the right or the bottom.
    End(i32),
    /// As many at each end, as far as they divide.
    Centred,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    /// Across and down, with no scaling.
    Crop([Inset; 2]),
    /// A rotation, and then scaling to fill the output or to fit between borders.
    Scale { orientation: Orientation, adds_borders: bool },
}

impl Movement {
    pub fn placement(self, from: Geometry, to: Geometry) -> Placement {
        let (whole, orientation) = (Rect::whole(from.size), Orientation::IDENTITY);
        match self {
            Self::Crop([across, down]) => {
                let shift = |inset, from: u32, to: u32| {
                    let excess = i64::from(from) - i64::from(to);
                    -match inset {
                        Inset::Start(pixels) => i64::from(pixels),
                        Inset::End(pixels) => excess - i64::from(pixels),
                        Inset::Centred => excess / 2,
                    } as f32
                };
                let x = shift(across, from.size.width, to.size.width);
                let y = shift(down, from.size.height, to.size.height);
                Placement { from: whole, to: Rect { x, y, ..whole }, orientation }
            }
            Self::Scale { orientation, adds_borders } => {
                let shape = f64::from(whole.w) * f64::from(from.pixel_aspect) / f64::from(whole.h);
                let shape = if orientation.transposed { shape.recip() } else { shape };
                let to = match adds_borders {
                    true => letterbox(shape / f64::from(to.pixel_aspect), to.size),
                    false => Rect::whole(to.size),
                };
                Placement { from: whole, to, orientation }
            }
        }
    }
}

/// The largest rectangle of whole pixels in the middle of `frame`, whose width over its height is `shape`.
fn letterbox(shape: f64, frame: Size) -> Rect {
    // A pixel's aspect is not exact, which must not cost a row.
    let whole = |pixels: f64, most: u32| ((pixels + 1e-3) as u32).clamp(1, most.max(1));
    let w = whole(f64::from(frame.height) * shape, frame.width);
    let h = whole(f64::from(frame.width) / shape, frame.height);
    let (x, y) = (frame.width.saturating_sub(w) / 2, frame.height.saturating_sub(h) / 2);
    Rect { x: x as f32, y: y as f32, w: w as f32, h: h as f32 }
}
