//! The debug category of the plugin.

use std::sync::LazyLock;

pub(crate) static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "pyml",
        gst::DebugColorFlags::empty(),
        Some("Python classes as elements"),
    )
});
