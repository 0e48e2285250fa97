//! Shows a class upright boxes on a frame whose pixels stay on their side.

use std::sync::Arc;

use pyml_media::{Analytics, Orientation};

use super::backend::{Backend, Input};

/// What takes a frame's analytics back to the orientation of its pixels.
pub(super) struct Sideways {
    orientation: Orientation,
    /// As they came, and as the class was given them.
    analytics: Option<[Arc<Analytics>; 2]>,
}

impl Sideways {
    /// `None` for a frame whose pixels are as the class is told.
    #[inline]
    pub(super) fn make_upright<B: Backend>(input: &mut Input<B>) -> Option<Box<Self>> {
        input.rotation.upright.as_ref()?;
        let orientation = input.rotation.orientation;
        let analytics = input.analytics.as_mut().map(|analytics| {
            let stored = analytics.clone();
            analytics.rotate(orientation);
            [stored, analytics.clone()]
        });
        Some(Box::new(Self { orientation, analytics }))
    }

    pub(super) fn restore(&self, results: &mut Arc<Analytics>) {
        match &self.analytics {
            Some([stored, given]) if Arc::ptr_eq(given, results) => *results = stored.clone(),
            _ => results.rotate(self.orientation.inverse()),
        }
    }
}
