//! What a filter's latest inputs carried, for a filter that makes its outputs later or at other times.

use std::collections::VecDeque;

/// More frames than a deinterlacer holds back.
const DEPTH: usize = 8;
/// How much earlier rounding can stamp an output than its input, in nanoseconds.
const ROUNDING: u64 = 1000;

/// The latest inputs, each with its time. It is empty while none of them carried anything.
pub struct History<T>(VecDeque<(Option<u64>, Option<T>)>);

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> History<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, pts: Option<u64>, carried: Option<T>) {
        self.0.truncate(DEPTH - 1);
        self.0.push_front((pts, carried));
        if self.0.iter().all(|(_, carried)| carried.is_none()) {
            self.0.clear();
        }
    }

    /// Of the input that came `age` inputs before the latest.
    pub fn back(&self, age: usize) -> Option<&T> {
        self.0.get(age)?.1.as_ref()
    }

    /// Of the input that is shown at `pts`.
    pub fn at(&self, pts: Option<u64>) -> Option<&T> {
        let pts = pts.map_or(u64::MAX, |pts| pts.saturating_add(ROUNDING));
        self.0.iter().find(|(start, _)| *start <= Some(pts))?.1.as_ref()
    }
}
