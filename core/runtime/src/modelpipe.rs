//! What ModelPipe's classes cannot say about themselves.

use pyml_catalogue::{PropertySpec, Value};
use pyml_media::Frame;
use pyo3::prelude::*;
use pyo3::types::PyType;

pub(crate) fn descends_from(class: &Bound<PyType>, name: &str) -> bool {
    class.mro().iter().any(|ancestor| {
        ancestor.getattr("__name__").is_ok_and(|found| found.eq(name).unwrap_or(false))
    })
}

/// Such a class keeps state or not, according to its properties.
pub(crate) fn is_detector(class: &Bound<PyType>) -> bool {
    descends_from(class, "BaseObjectDetector")
}

/// Whether it is one of ModelPipe's classes whose result depends on earlier frames or messages.
pub(crate) fn keeps_state(class: &Bound<PyType>, values: &[(PropertySpec, Value)]) -> bool {
    const STATEFUL: [&str; 8] = [
        "ActionTransform",
        "BaseballOverlay",
        "CLIPTransform",
        "CoalesceHistory",
        "FootballOverlay",
        "OpticalFlowTransform",
        "OverlayCounter",
        "TrackerTransform",
    ];
    let has_history = |(property, value): &(PropertySpec, Value)| {
        matches!(
            (property.attribute.as_str(), value),
            ("track", Value::Bool(true)) | ("interval", Value::Int(2..))
        )
    };
    STATEFUL.iter().any(|name| descends_from(class, name))
        || (is_detector(class) && values.iter().any(has_history))
}

/// How far a class's hook for batches can be trusted with each frame's results.
///
/// All of ModelPipe's video classes inherit one, but most then work on the first frame alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Batching {
    Always,
    /// With `track` or `interval`, it keeps a history for each place in the batch,
    /// and a stream's place changes when another is absent.
    Detector,
    /// Its text has the time of the first frame.
    Captioner,
    Never,
}

impl Batching {
    pub(crate) fn of(class: &Bound<PyType>) -> Self {
        let is = |name| descends_from(class, name);
        let inherits_hook = class
            .getattr("g2g_process_batch")
            .and_then(|hook| hook.getattr("__qualname__")?.extract::<String>())
            .is_ok_and(|name| name.starts_with("FrameBatchProcessingMixin."));
        match () {
            () if !inherits_hook => Self::Always,
            // These put every frame's blob and drawing on the first.
            () if is("FaceTransform") || is("YOLOPoseTransform") => Self::Never,
            () if is_detector(class) => Self::Detector,
            () if is("BaseCaption") => Self::Captioner,
            () => Self::Never,
        }
    }

    pub(crate) fn suits(self, object: &Bound<PyAny>, frames: &[Frame]) -> bool {
        let exceeds = |name, limit: i32| {
            object.getattr(name).and_then(|value| value.gt(limit)).unwrap_or(false)
        };
        match self {
            Self::Always => true,
            Self::Detector => !(exceeds("track", 0) || exceeds("interval", 1)),
            Self::Captioner => frames.is_sorted_by(|one, next| one.stream < next.stream),
            Self::Never => false,
        }
    }
}
