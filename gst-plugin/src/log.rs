//! Debug categories. `GST_DEBUG=pyml*:5` shows decisions and events, and level 6 each frame.

use std::sync::LazyLock;

pub(crate) static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| category("pyml", "Python classes as elements"));

pub(crate) fn category(name: &str, description: &str) -> gst::DebugCategory {
    gst::DebugCategory::new(name, gst::DebugColorFlags::empty(), Some(description))
}
