//! Tells what a class added to a frame from what the frame had, and adds that to another frame.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pyml_media::{Analytics, Classification, Detection, Parents, Producer};

/// Marks the boxes that the class added as those of `producer`, and returns all that it added.
pub(super) fn added(
    given: &Analytics,
    after: &mut Arc<Analytics>,
    producer: Producer,
) -> Analytics {
    let new = new_boxes(&given.detections, &after.detections);
    for index in &new {
        Arc::make_mut(after).detections[*index].producer = Some(producer);
    }
    fn key(class: &Classification) -> (&str, u32) {
        (&class.label, class.score.to_bits())
    }
    let old: HashSet<_> = given.classifications.iter().map(key).collect();
    let classes = after.classifications.iter().filter(|class| !old.contains(&key(class)));
    let blobs = after.blobs.iter().filter(|(name, blob)| given.blobs.get(*name) != Some(blob));
    let tensors = after.tensors.iter().filter(|(name, _)| !given.tensors.contains_key(*name));
    Analytics {
        geometry: after.geometry,
        detections: new.into_iter().map(|index| after.detections[index].clone()).collect(),
        classifications: classes.cloned().collect(),
        blobs: blobs.map(|(name, blob)| (name.clone(), blob.clone())).collect(),
        tensors: tensors.map(|(name, tensor)| (name.clone(), tensor.clone())).collect(),
        shapes: after.shapes.get(given.shapes.len()..).unwrap_or_default().into(),
        ..Analytics::default()
    }
}

/// One of a class's boxes, which it found in a tracked box.
pub(super) struct Child {
    index: usize,
    parent_track: u64,
}

/// `results` are what a class added to `frame`.
pub(super) fn children_of_tracks(results: &Analytics, frame: &Analytics) -> Vec<Child> {
    let parents = Parents::among(&frame.detections);
    let child = |(index, found)| {
        Some(Child { index, parent_track: frame.detections[parents.index_for(found)?].track_id? })
    };
    results.detections.iter().enumerate().filter_map(child).collect()
}

/// Adds `results` to a later frame, on which each child's parent is the box of the same track.
pub(super) fn carry(results: &Analytics, children: &[Child], frame: &mut Analytics) {
    let first = frame.detections.len();
    frame.extend(results);
    if children.is_empty() {
        return;
    }
    let given = frame.detections[..first].iter().zip(0..);
    let tracks: HashMap<_, usize> =
        given.filter_map(|(found, index)| Some((found.track_id?, index))).collect();
    for Child { index, parent_track } in children {
        let is_orphan = frame.detections.get(first + index).is_some_and(|it| it.parent.is_none());
        if let Some(parent) = tracks.get(parent_track).filter(|_| is_orphan) {
            Parents::link(&mut frame.detections, first + index, *parent);
        }
    }
}

/// The indexes of the boxes that are neither in a given one's place, nor stand for one with their
/// label that has left its place.
fn new_boxes(given: &[Detection], after: &[Detection]) -> Vec<usize> {
    let mut places: HashMap<_, Vec<&str>> = HashMap::new();
    given.iter().for_each(|old| places.entry(old.rect.bits()).or_default().push(&old.label));
    let is_elsewhere =
        |index: &usize| places.get_mut(&after[*index].rect.bits()).and_then(Vec::pop).is_none();
    let mut new = Vec::from_iter((0..after.len()).filter(is_elsewhere));
    let mut gone: HashMap<&str, usize> = HashMap::new();
    places.into_values().flatten().for_each(|label| *gone.entry(label).or_default() += 1);
    new.retain(|index| {
        let left = gone.get_mut(&*after[*index].label).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    });
    new
}

#[cfg(test)]
mod tests {
    use pyml_media::Rect;

    use super::*;

    #[test]
    fn a_box_that_was_renamed_moved_or_removed_is_not_new() {
        let at =
            |label: &str, x| Detection::new(label.into(), Rect { x, y: 0.0, w: 5.0, h: 5.0 }, 1.0);
        let given = [at("car", 0.0), at("dog", 10.0), at("cat", 20.0)];
        let after = [at("taxi", 0.0), at("plate", 1.0), at("dog", 11.0), at("dog", 30.0)];
        assert_eq!(new_boxes(&given, &after), [1, 3]);
    }
}
