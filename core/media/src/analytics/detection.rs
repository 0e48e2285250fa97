//! One object that was found in a frame.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Rect, Size};

/// A grid of coverage from 0 to 255, stretched over a detection's box.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub size: Size,
    pub coverage: Vec<u8>,
}

impl Mask {
    /// The cells that cover `part` of the box `whole`.
    fn cut(&self, whole: Rect, part: Rect) -> Self {
        let cells = |offset: f32, len: f32, of: f32, count: u32| {
            let cell = |distance: f32| (distance / of * count as f32).round() as usize;
            let first = cell(offset).min(count as usize - 1);
            first..cell(offset + len).clamp(first + 1, count as usize)
        };
        let columns = cells(part.x - whole.x, part.w, whole.w, self.size.width);
        let rows = cells(part.y - whole.y, part.h, whole.h, self.size.height);
        let kept = self.coverage.chunks(self.size.width as usize).take(rows.end).skip(rows.start);
        Self {
            size: Size { width: columns.len() as u32, height: rows.len() as u32 },
            coverage: kept.flat_map(|row| &row[columns.clone()]).copied().collect(),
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
}

impl Detection {
    #[inline]
    pub fn new(label: SmolStr, rect: Rect, score: f32) -> Self {
        Self { label, rect, score, track_id: None, keypoints: None, mask: None }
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

    pub(super) fn scale(&mut self, across: f32, down: f32) {
        let Rect { x, y, w, h } = &mut self.rect;
        (*x, *y, *w, *h) = (*x * across, *y * down, *w * across, *h * down);
        if let Some(points) = &mut self.keypoints {
            *points = points.iter().map(|[x, y, score]| [x * across, y * down, *score]).collect();
        }
    }
}
