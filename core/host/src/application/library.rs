//! Opens a backend's library, when a pipeline first needs it.

use std::path::{Path, PathBuf};

use libloading::os::unix::{RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};
use pyml_catalogue::installation::{self, package};
use pyml_media::{Error, Result, error};

use super::framework::{Framework, FrameworkEntry};
use crate::loader;

/// The library that has g2g and its plugins, for Python and for `pyml-g2g`.
pub fn g2g_library() -> Result<PathBuf> {
    let file = package().join("lib/libpyml_g2g.so");
    if file.exists() {
        return Ok(file);
    }
    let why = installation::why_without_g2g().unwrap_or_else(|| format!("{file:?} is missing"));
    Err(error!(Load, "{why}; install pyml again with it"))
}

/// Adds the way to a cure to a failure to open [`g2g_library`], which needs FFmpeg and PipeWire.
pub fn g2g_load_error(cause: Error) -> Error {
    error!(Load, "{cause}; pyml-launch --doctor says what the g2g backend needs")
}

pub fn open_framework(backend: &str) -> Result<&'static dyn Framework> {
    let (file, advise): (_, fn(Error) -> Error) = match &*backend.to_ascii_lowercase() {
        "gst" => (package().join("gstreamer-1.0/libgstpyml.so"), |cause| cause),
        "g2g" => (g2g_library()?, g2g_load_error),
        _ => return Err(error!(Load, "unknown backend {backend:?}; the backends are gst and g2g")),
    };
    // Ahead of GStreamer's libunwind: with two unwinders, a C++ exception in torch aborts.
    loader::open(Path::new("libgcc_s.so.1"), RTLD_NOW | RTLD_GLOBAL)?;
    // SAFETY: that is the symbol's type in this build.
    unsafe { loader::open_part::<FrameworkEntry>(&file, RTLD_LAZY, b"pyml_framework\0") }
        .map_err(advise)?()
}
