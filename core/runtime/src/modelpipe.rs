//! All that the runtime knows about ModelPipe, whose classes do not declare it themselves.

use pyml_catalogue::{BACKEND_VARIABLES, G2gHook, PropertySpec, Value};
use pyml_media::{Error, Frame, error};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// ModelPipe's classes end their threads here.
pub(crate) const STOP_HOOK: &str = "do_stop";
/// The attribute of a property descriptor that has its type, even while its value is `None`.
pub(crate) const PROPERTY_TYPE: &str = "_type";
/// The attribute of a property descriptor that has its getter.
pub(crate) const PROPERTY_GETTER: &str = "_fget";

/// Runs an import with ModelPipe's g2g backend selected. The environment is restored
/// afterwards, since gst-python may share this interpreter.
pub(crate) fn in_g2g_mode<T>(py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let environ = py.import("os")?.getattr("environ")?;
    let mut before = Vec::new();
    for name in BACKEND_VARIABLES {
        before.push((name, environ.call_method1("get", (name,))?));
        environ.set_item(name, "g2g")?;
    }
    let outcome = work();
    for (name, value) in before {
        if value.is_none() {
            environ.call_method1("pop", (name, value))?;
        } else {
            environ.set_item(name, value)?;
        }
    }
    outcome
}

/// Has ModelPipe log to the logger `modelpipe`. Each of its instances would otherwise call
/// `logging.basicConfig`, which sets the root logger to DEBUG and makes the user's call do nothing.
pub(crate) fn release_root_logger(py: Python) -> PyResult<()> {
    let modules = py.import("sys")?.getattr("modules")?;
    let module = modules.call_method1("get", ("log.logger",))?;
    if !module.hasattr("PythonLogger")? {
        return Ok(());
    }
    let logger = py.import("logging")?.call_method1("getLogger", ("modelpipe",))?;
    let class = module.getattr("PythonLogger")?;
    class.setattr("__init__", py.get_type::<PyAny>().getattr("__init__")?)?;
    module.setattr("logging", logger)
}

/// The error for a class that ModelPipe built for gst-python, if it is one.
pub(crate) fn gst_python_error(class: &Bound<PyType>, name: &str) -> Option<Error> {
    class.hasattr("__gtype__").unwrap_or(false).then(|| {
        error!(
            Load,
            "{name} is a PyGObject class, which only gst-python can host. If it is ModelPipe's, gst-python \
             has loaded ModelPipe into this process already: run the line with pyml-launch, or take \
             ModelPipe's folder out of GST_PLUGIN_PATH"
        )
    })
}

pub(crate) fn descends_from(class: &Bound<PyType>, name: &str) -> bool {
    class.mro().iter().any(|ancestor| {
        ancestor.getattr("__name__").is_ok_and(|found| found.eq(name).unwrap_or(false))
    })
}

/// Such a class keeps state or not, according to its properties.
pub(crate) fn is_detector(class: &Bound<PyType>) -> bool {
    descends_from(class, "BaseObjectDetector")
}

/// Whether it has the base's own way of skipping frames, which repeats boxes and says nothing of it.
pub(crate) fn delegates_interval(class: &Bound<PyType>) -> bool {
    let name = class.getattr("process_frames").and_then(|hook| hook.getattr("__qualname__"));
    name.is_ok_and(|name| name.eq("BaseObjectDetector.process_frames").unwrap_or(false))
}

/// Has such a detector run its model on the next frame, whatever its `interval`.
pub(crate) fn detect_next_frame(object: &Bound<PyAny>) -> PyResult<()> {
    object.setattr(pyo3::intern!(object.py(), "_det_counter"), 0)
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
        property.attribute == "track" && *value == Value::Bool(true)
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
    /// With `track`, it keeps a history for each place in the batch,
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
            .getattr(G2gHook::Batch.name())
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
        match self {
            Self::Always => true,
            Self::Detector => {
                !object.getattr("track").and_then(|it| it.is_truthy()).unwrap_or(false)
            }
            Self::Captioner => frames.is_sorted_by(|one, next| one.stream < next.stream),
            Self::Never => false,
        }
    }
}
