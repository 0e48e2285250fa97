//! The core's analytics as g2g's own metas, and back.
//!
//! g2g's elements read and edit `AnalyticsMeta` and `BlobMeta`. The core's model
//! travels beside them, and is taken as it is while they are the ones made from it.

mod attributes;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use g2g_core::{
    AnalyticsMeta, AnalyticsNode, BBox, Blob, BlobMeta, FrameMeta, FrameMetaSet, Keypoint,
    ObjectDetection, Pose, Propagation, RelationKind, Segmentation, Tracking, Transform,
};
use pyml_media::{Analytics, Classification, Detection, Geometry, Mask, Rect, Size};

/// How many labels an element remembers. Some, such as a line of text, never recur.
const REMEMBERED_LABELS: usize = 1024;

#[derive(Debug, Clone)]
struct Original {
    analytics: Arc<Analytics>,
    /// Holds the metas made from it, so that g2g copies one before any edit.
    published: FrameMetaSet,
}

/// Falls off a frame that is cropped, which g2g's boxes do not follow by themselves.
#[derive(Debug, Clone)]
struct Uncropped;

macro_rules! frame_meta {
    ($type:ty, dropped by $transform:pat) => {
        impl FrameMeta for $type {
            fn as_any(&self) -> &dyn Any {
                self
            }

            fn as_any_mut(&mut self) -> &mut dyn Any {
                self
            }

            fn clone_box(&self) -> Box<dyn FrameMeta> {
                Box::new(self.clone())
            }

            fn propagate(&self, transform: Transform) -> Propagation {
                if matches!(transform, $transform) { Propagation::Drop } else { Propagation::Keep }
            }
        }
    };
}

frame_meta!(Original, dropped by Transform::Encode);
frame_meta!(Uncropped, dropped by Transform::Crop | Transform::Encode);

/// Whether a frame has a meta that says which boxes it has.
pub(crate) fn has_boxes_meta(meta: &FrameMetaSet) -> bool {
    meta.get::<Original>().is_some() || meta.get::<AnalyticsMeta>().is_some()
}

/// Whether a frame has anything that [`read`] would read.
pub(crate) fn has_analytics(meta: &FrameMetaSet) -> bool {
    !meta.is_empty() && (has_boxes_meta(meta) || meta.get::<BlobMeta>().is_some())
}

/// A frame's analytics in pixels of `geometry`.
pub(crate) fn read(meta: &FrameMetaSet, geometry: Option<Geometry>) -> Option<Arc<Analytics>> {
    if meta.is_empty() {
        return None;
    }
    let original = meta.get::<Original>();
    let mut analytics = original.map(|original| original.analytics.clone()).unwrap_or_default();
    // g2g's boxes are fractions of the frame, so they follow any scaling.
    analytics.stretch(geometry);
    if let Some(found) = edited::<AnalyticsMeta>(meta, original) {
        read_nodes(found, Arc::make_mut(&mut analytics));
    }
    if let Some(found) = edited::<BlobMeta>(meta, original) {
        let blobs = found.iter().map(|blob| (blob.header.as_str().into(), blob.payload[..].into()));
        Arc::make_mut(&mut analytics).blobs = blobs.collect();
    }
    if original.is_some() && meta.get::<Uncropped>().is_none() {
        analytics.lose("a crop in a graph that follow_boxes was not given", geometry);
    }
    Some(analytics).filter(|analytics| !analytics.is_empty())
}

/// A meta of the frame, unless it is the one that was made from `original`.
fn edited<'a, T: FrameMeta + 'static>(
    meta: &'a FrameMetaSet,
    original: Option<&Original>,
) -> Option<&'a T> {
    let published = original.and_then(|original| original.published.get::<T>());
    meta.get::<T>().filter(|found| !published.is_some_and(|ours| std::ptr::eq(ours, *found)))
}

fn read_nodes(meta: &AnalyticsMeta, analytics: &mut Analytics) {
    let name =
        |label: u32| meta.class_name(label).map_or_else(|| label.to_string().into(), Into::into);
    let Size { width, height } =
        analytics.geometry.map(|geometry| geometry.size).unwrap_or_default();
    let (across, down) = (width as f32, height as f32);
    let mut found: Vec<Option<Detection>> = Vec::new();
    for node in &meta.nodes {
        let boxed = |BBox { x, y, w, h }: BBox, label, score| {
            let rect = Rect::new(x * across, y * down, w * across, h * down).ok()?;
            (width > 0).then(|| Detection::new(name(label), rect, score))
        };
        found.push(match node {
            AnalyticsNode::Detection(one) => boxed(one.bbox, one.label, one.confidence),
            AnalyticsNode::Pose(one) => boxed(one.bbox, one.label, one.confidence).map(|boxed| {
                let points =
                    one.keypoints.iter().map(|at| [at.x * across, at.y * down, at.confidence]);
                Detection { keypoints: Some(points.collect()), ..boxed }
            }),
            AnalyticsNode::Segmentation(one) => boxed(one.bbox, one.label, one.confidence)
                .map(|boxed| Detection { mask: read_mask(&one.mask), ..boxed }),
            _ => None,
        });
    }
    for relation in meta.relations.iter().filter(|relation| relation.from < meta.nodes.len()) {
        let part = match (meta.nodes.get(relation.to), &mut found[relation.from]) {
            (Some(AnalyticsNode::Tracking(track)), Some(whole)) => {
                whole.track_id = Some(track.object_id);
                continue;
            }
            (Some(AnalyticsNode::Pose(_) | AnalyticsNode::Segmentation(_)), Some(_)) => {
                found[relation.to].take()
            }
            _ => continue,
        };
        if let (Some(part), Some(whole)) = (part, &mut found[relation.from]) {
            whole.keypoints = part.keypoints.or(whole.keypoints.take());
            whole.mask = part.mask.or(whole.mask.take());
        }
    }
    attributes::restore(&analytics.detections, &mut found);
    let mut of_boxes = HashSet::new();
    for relation in &meta.relations {
        let (from, to) = (relation.from, relation.to);
        match (found.get_disjoint_mut([from, to]), meta.nodes.get(to)) {
            (Ok([Some(owner), _]), Some(AnalyticsNode::Classification(class))) => {
                owner.attributes.add_unnamed(&name(class.label));
                of_boxes.insert(to);
            }
            (Ok([Some(parent), Some(child)]), _) if relation.kind == RelationKind::Contains => {
                child.parent = Some(parent.id_as_parent());
            }
            _ => {}
        }
    }
    let classes = meta.nodes.iter().enumerate().filter_map(|(index, node)| match node {
        AnalyticsNode::Classification(class) if !of_boxes.contains(&index) => {
            Some(Classification { label: name(class.label), score: class.confidence })
        }
        _ => None,
    });
    analytics.classifications = classes.collect();
    analytics.detections = found.into_iter().flatten().collect();
}

fn read_mask(mask: &g2g_core::Mask) -> Option<Arc<Mask>> {
    let size = Size { width: mask.width(), height: mask.height() };
    (size.width > 0 && size.height > 0).then(|| {
        let rows = mask.data().chunks(mask.stride() as usize).take(size.height as usize);
        let coverage = rows.flat_map(|row| &row[..size.width as usize]).copied().collect();
        Arc::new(Mask { size, coverage })
    })
}

/// Numbers an element's labels. They keep their numbers, by which overlays choose colours.
#[derive(Default)]
pub(crate) struct Labels {
    numbers: HashMap<Box<str>, u32>,
    names: Vec<Box<str>>,
    shared: Arc<[Box<str>]>,
    last: u32,
}

impl Labels {
    fn number(&mut self, label: &str) -> u32 {
        if self.names.get(self.last as usize).is_none_or(|last| **last != *label) {
            self.last = self.numbers.get(label).copied().unwrap_or_else(|| {
                self.numbers.insert(label.into(), self.names.len() as u32);
                self.names.push(label.into());
                self.names.len() as u32 - 1
            });
        }
        self.last
    }

    /// Makes `meta` say what `analytics` does.
    pub(crate) fn write(&mut self, meta: &mut FrameMetaSet, analytics: Option<Arc<Analytics>>) {
        let Some(analytics) = analytics.or_else(|| (!meta.is_empty()).then(Arc::default)) else {
            return;
        };
        let nodes = self.nodes(&analytics, meta.get());
        // g2g cannot take a meta off a frame, so an empty one replaces it.
        if !nodes.nodes.is_empty() || meta.get::<AnalyticsMeta>().is_some() {
            meta.attach(nodes);
        }
        if !analytics.blobs.is_empty() || meta.get::<BlobMeta>().is_some() {
            let blobs = analytics.blobs.iter();
            let blobs = blobs
                .map(|(name, bytes)| Blob { header: name.to_string(), payload: bytes.to_vec() });
            meta.attach(BlobMeta { blobs: blobs.collect() });
        }
        meta.attach(Uncropped);
        meta.attach(Original { analytics, published: meta.clone() });
    }

    fn nodes(&mut self, analytics: &Analytics, before: Option<&AnalyticsMeta>) -> AnalyticsMeta {
        if self.names.len() > REMEMBERED_LABELS {
            *self = Self::default();
        }
        let mut meta = AnalyticsMeta::new();
        meta.nodes.reserve(analytics.detections.len());
        if let Some(geometry) = analytics.geometry {
            for detection in &analytics.detections {
                add_detection(&mut meta, detection, self.number(&detection.label), geometry.size);
            }
            attributes::write(&mut meta, &analytics.detections, |text| self.number(text));
        }
        for Classification { label, score } in &analytics.classifications {
            let (label, confidence) = (self.number(label), *score);
            meta.push(AnalyticsNode::Classification(g2g_core::Classification {
                label,
                confidence,
            }));
        }
        // Nodes that the core has no model of are passed on, with their labels renumbered.
        if let Some(before) = before {
            use AnalyticsNode::{OrientedDetection, Roi};
            for node in before.nodes.iter().filter(|it| matches!(it, Roi(_) | OrientedDetection(_)))
            {
                let mut node = node.clone();
                if let Roi(g2g_core::Roi { label, .. })
                | OrientedDetection(g2g_core::OrientedDetection { label, .. }) = &mut node
                {
                    *label = self.number(before.class_name(*label).unwrap_or(&label.to_string()));
                }
                meta.push(node);
            }
        }
        if self.shared.len() != self.names.len() {
            self.shared = self.names.as_slice().into();
        }
        meta.class_names = Some(self.shared.clone());
        meta
    }
}

fn add_detection(meta: &mut AnalyticsMeta, detection: &Detection, label: u32, size: Size) {
    let (across, down) = (size.width as f32, size.height as f32);
    let Rect { x, y, w, h } = detection.rect;
    let bbox = BBox { x: x / across, y: y / down, w: w / across, h: h / down };
    let confidence = detection.score;
    let whole = meta.nodes.len();
    meta.nodes.push(AnalyticsNode::Detection(ObjectDetection { bbox, label, confidence }));
    let mut relate = |node, kind| {
        let part = meta.push(node);
        meta.relate(whole, part, kind);
    };
    if let Some(object_id) = detection.track_id {
        relate(AnalyticsNode::Tracking(Tracking { object_id }), RelationKind::Tracks);
    }
    if let Some(points) = &detection.keypoints {
        let point =
            |&[x, y, confidence]: &[f32; 3]| Keypoint { x: x / across, y: y / down, confidence };
        let keypoints = points.iter().map(point).collect();
        relate(
            AnalyticsNode::Pose(Pose { bbox, label, confidence, keypoints }),
            RelationKind::Contains,
        );
    }
    if let Some(Mask { size, coverage }) = detection.mask.as_deref()
        && let Some(mask) =
            g2g_core::Mask::new(size.width, size.height, size.width, coverage.clone())
    {
        let segmentation = Segmentation { bbox, label, confidence, mask };
        relate(AnalyticsNode::Segmentation(segmentation), RelationKind::Contains);
    }
}

#[cfg(test)]
mod tests {
    use pyml_media::Attribute;

    use super::*;

    const GEOMETRY: Option<Geometry> =
        Some(Geometry { size: Size { width: 64, height: 32 }, pixel_aspect: 1.0 });

    fn published() -> (FrameMetaSet, Arc<Analytics>) {
        let rect = Rect::new(8.0, 4.0, 16.0, 8.0).unwrap();
        let mask = Mask { size: Size { width: 2, height: 1 }, coverage: vec![0, 255] };
        let attributes = [("coat", Attribute::Text("tabby".into())), ("age", Attribute::Int(3))];
        let mut dog = Detection::new("dog".into(), rect, 0.25);
        let cat = Detection {
            attributes: attributes.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            parent: Some(dog.id_as_parent()),
            track_id: Some(7),
            keypoints: Some([[12.0, 6.0, 0.5]].into()),
            mask: Some(mask.into()),
            ..Detection::new("cat".into(), rect, 0.75)
        };
        let analytics = Arc::new(Analytics {
            geometry: GEOMETRY,
            detections: vec![cat, dog],
            classifications: vec![Classification { label: "indoors".into(), score: 1.0 }],
            blobs: [("Note".into(), [1, 2].into())].into(),
            ..Analytics::default()
        });
        let mut meta = FrameMetaSet::new();
        Labels::default().write(&mut meta, Some(analytics.clone()));
        (meta, analytics)
    }

    #[test]
    fn untouched_analytics_are_shared_not_converted() {
        let (meta, analytics) = published();
        assert!(Arc::ptr_eq(&read(&meta, GEOMETRY).unwrap(), &analytics));
    }

    #[test]
    fn an_edit_by_one_of_g2gs_elements_is_seen_and_loses_nothing() {
        let (mut meta, mut analytics) = published();
        meta.get_mut::<BlobMeta>().unwrap().push("alert", vec![3]);
        let AnalyticsNode::Detection(cat) = &mut meta.get_mut::<AnalyticsMeta>().unwrap().nodes[0]
        else {
            panic!("the first node is the first box");
        };
        cat.confidence = 0.5;
        Arc::make_mut(&mut analytics).detections[0].score = 0.5;
        Arc::make_mut(&mut analytics).blobs.insert("alert".into(), [3].into());
        assert_eq!(read(&meta, GEOMETRY), Some(analytics));
    }

    #[test]
    fn a_crop_that_is_not_followed_loses_the_boxes_and_keeps_the_rest() {
        let (mut meta, analytics) = published();
        meta.propagate(Transform::Crop);
        let left = read(&meta, GEOMETRY).unwrap();
        assert!(left.boxes().is_err() && left.blobs == analytics.blobs);
    }
}
