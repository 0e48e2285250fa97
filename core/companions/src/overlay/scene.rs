//! What a frame's analytics stand for. ModelPipe's classes can only add boxes, so they
//! spell tracks, paths and results for the whole frame in the boxes' labels.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pyml_media::{Analytics, Detection, Drawing, Rect, Size, split_track};

/// The most results for the whole frame that are listed.
const MOST_CLASSES: usize = 5;

/// How much of their union a tracker's box and a detector's share if they are one object.
const SAME_OBJECT: f32 = 0.3;

#[derive(Default)]
pub(super) struct Scene<'a> {
    pub(super) objects: Vec<Object<'a>>,
    /// Names and scores, best first.
    pub(super) classes: Vec<(Cow<'a, str>, f32)>,
    /// The points of each named line, in order.
    pub(super) paths: BTreeMap<&'a str, Vec<[f32; 2]>>,
    pub(super) shapes: &'a [Drawing],
}

pub(super) struct Object<'a> {
    pub(super) name: &'a str,
    pub(super) track: Option<u64>,
    pub(super) rect: Rect,
    /// What gives the score, the keypoints and the mask.
    pub(super) found: &'a Detection,
}

impl<'a> Scene<'a> {
    pub(super) fn new(analytics: &'a Analytics, frame: Size, tracking: bool) -> Self {
        let mut scene = Self::default();
        let listed = analytics.classifications.iter();
        scene.classes.extend(listed.map(|class| (class.label.as_str().into(), class.score)));
        let mut tracked = Vec::new();
        for found in analytics.detections.iter().filter(|found| found.rect.clipped(frame).is_some())
        {
            let (label, rect) = (without_stream(&found.label), found.rect);
            if let Some(name) = label.strip_prefix("clip_")
                && rect.pixels(frame) == [0, 0, frame.width, frame.height]
            {
                scene.classes.push((name.replace('_', " ").into(), found.score));
            } else if label.ends_with("_trail") && (rect.w, rect.h) == (0.0, 0.0) {
                scene.paths.entry(label).or_default().push([rect.x, rect.y]);
            } else if let Some((name, track)) = split_track(label).or_else(|| nameless_track(label))
            {
                tracked.push(Object { name, track: found.track_id.or(Some(track)), rect, found });
            } else {
                scene.objects.push(Object { name: label, track: found.track_id, rect, found });
            }
        }
        scene.merge(tracked);
        if !tracking {
            scene.objects.iter_mut().for_each(|object| object.track = None);
        }
        scene.classes.sort_by(|first, second| second.1.total_cmp(&first.1));
        scene.classes.truncate(MOST_CLASSES);
        scene
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty()
            && self.classes.is_empty()
            && self.paths.is_empty()
            && self.shapes.is_empty()
    }

    /// `mp_tracker` adds its box beside the detector's, and here it takes that one's place.
    fn merge(&mut self, tracked: Vec<Object<'a>>) {
        for object in tracked {
            let alike = (self.objects.iter_mut())
                .filter(|other| other.track.is_none() && other.name == object.name)
                .map(|other| (other.rect.overlap(object.rect), other))
                .filter(|(overlap, _)| *overlap >= SAME_OBJECT);
            match alike.max_by(|first, second| first.0.total_cmp(&second.0)) {
                Some((_, twin)) => *twin = Object { found: twin.found, ..object },
                None => self.objects.push(object),
            }
        }
    }
}

/// `stream_0_cat`, as ModelPipe records it, is `cat`.
fn without_stream(label: &str) -> &str {
    match label.strip_prefix("stream_").and_then(|rest| rest.split_once('_')) {
        Some((index, name)) if index.parse::<u32>().is_ok() => name,
        _ => label,
    }
}

/// `mp_yolo` labels a track `id_3`, with no name.
fn nameless_track(label: &str) -> Option<(&str, u64)> {
    Some(("", label.strip_prefix("id_")?.parse().ok()?))
}
