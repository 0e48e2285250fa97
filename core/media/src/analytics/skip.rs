//! What a frame says of the elements whose classes did not see it.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use super::Analytics;

/// Stands for one run of an element that may skip frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Producer(NonZeroU32);

impl Producer {
    pub fn unique() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(NonZeroU32::MIN.saturating_add(COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    /// `None` in a replayed record.
    pub producer: Option<Producer>,
    /// Nanoseconds since the frame whose results this one carries. `None` if it carries none,
    /// because `only-on` passed over it.
    pub age: Option<u64>,
    /// Whether those results had boxes.
    pub has_boxes: bool,
    pub stage: Stage,
}

/// What an element is to the boxes of its stream, as far as its frames have shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// It has neither been given a box nor made one.
    Unknown,
    /// It makes boxes, and is given none.
    Detector,
    /// It is given boxes.
    Later,
}

impl Analytics {
    /// Present if the element that makes the boxes did not see the frame.
    pub fn skip(&self) -> Option<&Skip> {
        let of = |stage| self.skips.iter().rfind(|skip| skip.stage == stage);
        of(Stage::Detector).or_else(|| of(Stage::Unknown).filter(|_| self.detections.is_empty()))
    }

    /// Whether `only-on` kept the frame from the element that makes the boxes.
    pub fn is_passed_over(&self) -> bool {
        self.skip().is_some_and(|skip| skip.age.is_none())
    }
}
