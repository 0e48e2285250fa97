//! The part of `alertrecorder` that is a backend's.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use pyml_media::{Frame, Result};

/// An image that outlasts its frame, in a type that only its [`ClipEncoder`] knows.
#[derive(Clone)]
pub struct KeptImage {
    pub image: Arc<dyn Any + Send + Sync>,
    pub bytes: usize,
}

/// Its times are in nanoseconds.
#[derive(Clone)]
pub struct ClipFrame {
    pub time: u64,
    pub duration: Option<u64>,
    pub kept: KeptImage,
}

/// `description` is an encoder and a muxer in gst-launch spelling.
pub trait ClipEncoder: Send + Sync {
    /// Fails, with the cause alone, if no pipeline can be made of `description`.
    fn check(&self, description: &str) -> Result<(), String>;

    /// Holds one of this backend's frames, in a way that leaves nobody short of buffers.
    fn keep(&self, frame: &Frame) -> Result<KeptImage>;

    /// Returns when the file is complete. It has a thread of its own. There is at least one frame,
    /// all have one format, and their times count from 0. The path never becomes part of a pipeline.
    fn write(
        &self,
        description: &str,
        path: &Path,
        frames: Box<dyn Iterator<Item = ClipFrame> + Send>,
    ) -> Result<(), String>;
}
