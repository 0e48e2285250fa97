//! One object that was found in a frame.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Attributes, BoxId, Producer};
use crate::{Rect, Size};

/// A grid of coverage from 0 to 255, stretched over a detection's box.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub size: Size,
    pub coverage: Vec<u8>,
}

/// The most cells along a side that a coarse mask is divided into when it is cut.
const FINEST_CUT: usize = 128;

impl Mask {
    /// The cells that cover `part` of the box `whole`.
    fn cut(&self, whole: Rect, part: Rect) -> Self {
        // For each new cell along one side, the old one under it.
        let cells = |offset: f32, len: f32, of: f32, count: u32| -> Vec<usize> {
            let cell = of / count as f32;
            let is_between_cells = |at: f32| (at - (at / cell).round() * cell).abs() <= 0.5;
            let mut new = ((len / cell).round() as usize).clamp(1, count as usize);
            // What is left of a cell that is cut through must not grow to the size of a whole one.
            if count > 1 && !(is_between_cells(offset) && is_between_cells(offset + len)) {
                new = new.max((len.round() as usize).min(FINEST_CUT));
            }
            let middle = |index| offset + (index as f32 + 0.5) * len / new as f32;
            (0..new)
                .map(|index| ((middle(index) / cell) as usize).min(count as usize - 1))
                .collect()
        };
        let columns = cells(part.x - whole.x, part.w, whole.w, self.size.width);
        let rows = cells(part.y - whole.y, part.h, whole.h, self.size.height);
        let kept = rows.iter().map(|row| &self.coverage[row * self.size.width as usize..]);
        Self {
            size: Size { width: columns.len() as u32, height: rows.len() as u32 },
            coverage: kept.flat_map(|row| columns.iter().map(|column| row[*column])).collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    pub label: SmolStr,
    pub rect: Rect,
    pub score: f32,
    pub track_id: Option<u64>,
    /// `[x, y, score]` each, in pixels of the frame.
    pub keypoints: Option<Arc<[[f32; 3]]>>,
    pub mask: Option<Arc<Mask>>,
    pub attributes: Attributes,
    /// The [`id`](Self::id) of the box that this one was found in. [`Parents`](super::Parents) finds it.
    pub parent: Option<BoxId>,
    /// Set once the box is a parent.
    pub id: Option<BoxId>,
    /// The element that found it, if that may skip frames.
    pub producer: Option<Producer>,
    /// Where the framework's own metadata has the box. A backend finds it there again by this,
    /// with what others attached to it, however the box or the image has moved since.
    pub meta_rect: Option<[i16; 4]>,
}

impl Detection {
    #[inline]
    pub fn new(label: SmolStr, rect: Rect, score: f32) -> Self {
        Self {
            label,
            rect,
            score,
            track_id: None,
            keypoints: None,
            mask: None,
            attributes: Attributes::default(),
            parent: None,
            id: None,
            producer: None,
            meta_rect: None,
        }
    }

    /// The part inside a frame, if there is one. A mask is cut with its box.
    #[inline]
    pub fn clipped(self, frame: Size) -> Option<Self> {
        self.inside(Rect::whole(frame))
    }

    #[inline]
    pub(crate) fn inside(mut self, bounds: Rect) -> Option<Self> {
        let inside = self.rect.inside(bounds)?;
        if let Some(mask) = self.mask.as_mut().filter(|_| inside != self.rect) {
            *mask = Arc::new(mask.cut(self.rect, inside));
        }
        self.rect = inside;
        Some(self)
    }

    /// Its keypoints and its mask keep their places within it. A side of no length stays so.
    pub fn move_to(&mut self, to: Rect) {
        let from = self.rect;
        let side = |from: f32, to: f32| if from > 0.0 { to } else { 0.0 };
        let (w, h) = (side(from.w, to.w), side(from.h, to.h));
        self.rect = Rect { x: to.x + (to.w - w) / 2.0, y: to.y + (to.h - h) / 2.0, w, h };
        let (to, ratio) =
            (self.rect, |from: f32, to: f32| if from > 0.0 { to / from } else { 1.0 });
        let (across, down) = (ratio(from.w, w), ratio(from.h, h));
        if let Some(points) = &mut self.keypoints {
            let moved = |&[x, y, score]: &[f32; 3]| {
                [to.x + (x - from.x) * across, to.y + (y - from.y) * down, score]
            };
            *points = points.iter().map(moved).collect();
        }
    }

    pub(super) fn scale(&mut self, across: f32, down: f32) {
        let Rect { x, y, w, h } = &mut self.rect;
        (*x, *y, *w, *h) = (*x * across, *y * down, *w * across, *h * down);
        if let Some(points) = &mut self.keypoints {
            *points = points.iter().map(|[x, y, score]| [x * across, y * down, *score]).collect();
        }
    }
}
