//! Points, lines and polygons for the overlay.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// One point, or a line through several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drawing {
    /// Finite, in pixels of the frame, and at least one. They may lie outside it.
    pub points: Arc<[[f32; 2]]>,
    /// Whether the last point is joined to the first.
    pub is_closed: bool,
    pub text: Option<SmolStr>,
    /// Red, green and blue.
    pub color: Option<[u8; 3]>,
}

impl Drawing {
    pub(super) fn move_points(&mut self, to: impl Fn([f32; 2]) -> [f32; 2]) {
        self.points = self.points.iter().copied().map(to).collect();
    }
}
