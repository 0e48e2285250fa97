//! Which box another was found in.
//!
//! A child names its parent by an id, not by a position. So boxes may be removed, reordered, or
//! cloned onto another frame with no further care: a child has its parent on any frame that holds
//! that box or a clone of it, and has none elsewhere.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::Detection;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BoxId(pub NonZeroU64);

impl BoxId {
    /// Each process counts from a random number, since workers give ids too.
    pub fn unique() -> Self {
        static NEXT: LazyLock<AtomicU64> =
            LazyLock::new(|| (RandomState::new().hash_one(()) >> 1).into());
        Self(NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Detection {
    /// What a box that was found in this one has as its `parent`.
    pub fn id_as_parent(&mut self) -> BoxId {
        *self.id.get_or_insert_with(BoxId::unique)
    }
}

/// Finds the parents among one frame's boxes. Of clones of a parent, the first counts.
pub struct Parents(HashMap<BoxId, usize>);

impl Parents {
    pub fn among(boxes: &[Detection]) -> Self {
        let ids = boxes.iter().enumerate().rev().filter_map(|(at, found)| Some((found.id?, at)));
        Self(ids.collect())
    }

    /// The index of the parent, if it is on the frame.
    #[inline]
    pub fn index_for(&self, child: &Detection) -> Option<usize> {
        self.0.get(&child.parent?).copied()
    }

    /// Makes the box at `parent` the parent of the one at `child`, if both exist and differ.
    pub fn link(boxes: &mut [Detection], child: usize, parent: usize) -> bool {
        let Ok([child, parent]) = boxes.get_disjoint_mut([child, parent]) else { return false };
        child.parent = Some(parent.id_as_parent());
        true
    }
}

/// Gives the parents among `boxes` new ids, so that they can share a frame with clones of themselves.
pub(super) fn renew_ids(boxes: &mut [Detection]) {
    let renewed: HashMap<_, _> =
        boxes.iter().filter_map(|found| Some((found.id?, BoxId::unique()))).collect();
    for Detection { id, parent, .. } in boxes {
        for id in [id, parent] {
            *id = id.and_then(|old| renewed.get(&old).copied());
        }
    }
}
