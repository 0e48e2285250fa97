//! Attributes and parents among g2g's nodes. Those hold only text, with no name.

use std::collections::HashMap;

use g2g_core::{AnalyticsMeta, AnalyticsNode, RelationKind};
use pyml_media::{Detection, Parents};

/// Gives boxes that were read from edited nodes what they had `before` the edit.
pub(super) fn restore(before: &[Detection], found: &mut [Option<Detection>]) {
    if before.iter().all(|old| old.attributes.is_empty() && old.id.or(old.parent).is_none()) {
        return;
    }
    let mut by_place = HashMap::<_, Vec<usize>>::new();
    for (index, old) in before.iter().enumerate().rev() {
        by_place.entry((old.rect.rounded(), old.track_id)).or_default().push(index);
    }
    let mut is_taken = vec![false; before.len()];
    let origin = |new: &Detection| {
        let mut take = |track| by_place.get_mut(&(new.rect.rounded(), track))?.pop();
        take(new.track_id).or_else(|| take(None)).inspect(|index| is_taken[*index] = true)
    };
    let origins = Vec::from_iter(found.iter().flatten().map(origin));
    // With as many boxes as before, one that has moved is still in its place among them.
    let is_in_order = origins.len() == before.len();
    for (index, (new, origin)) in found.iter_mut().flatten().zip(origins).enumerate() {
        let is_moved = || is_in_order && !is_taken[index] && before[index].label == new.label;
        if let Some(old) = origin.or_else(|| is_moved().then_some(index)).map(|at| &before[at]) {
            (new.attributes, new.id, new.parent) = (old.attributes.clone(), old.id, old.parent);
        }
    }
}

/// Relates each box to its text attributes and its children. The boxes are the only detections.
pub(super) fn write(
    meta: &mut AnalyticsMeta,
    boxes: &[Detection],
    mut number: impl FnMut(&str) -> u32,
) {
    if boxes.iter().all(|found| found.attributes.is_empty() && found.parent.is_none()) {
        return;
    }
    let is_box = |node: &usize| matches!(meta.nodes[*node], AnalyticsNode::Detection(_));
    let (nodes, parents) =
        (Vec::from_iter((0..meta.nodes.len()).filter(is_box)), Parents::among(boxes));
    for (found, node) in boxes.iter().zip(&nodes) {
        for text in found.attributes.texts() {
            let class = g2g_core::Classification { label: number(text), confidence: 1.0 };
            let class = meta.push(AnalyticsNode::Classification(class));
            meta.relate(*node, class, RelationKind::Classifies);
        }
        if let Some(parent) = parents.index_for(found) {
            meta.relate(nodes[parent], *node, RelationKind::Contains);
        }
    }
}
