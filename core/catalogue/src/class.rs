//! What a backend needs to know about a class before it runs.

use serde::{Deserialize, Serialize};

use crate::PropertySpec;

/// The place of an element in a pipeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Transform,
    Sink,
    Source,
    Aggregator,
}

/// How a class expects to be called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Convention {
    /// A subclass of one of the `pyml` bases.
    Pyml,
    /// A class with `g2g_*` hooks.
    G2g,
}

/// The constants and hooks that a class declares.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClassSpec {
    pub name: String,
    /// The docstring, with its indentation removed. May be empty.
    pub doc: String,
    pub role: Role,
    pub convention: Convention,
    /// `INPUT_CAPS`, or `None` for the convention's default.
    pub input_caps: Option<String>,
    /// `OUTPUT_CAPS`, or `None` if the input is forwarded.
    pub output_caps: Option<String>,
    pub reads_pixels: bool,
    pub writes_pixels: bool,
    /// `ACCEPTS_DEVICE_FRAMES` or `DRAWS_ON_DEVICE_FRAMES`.
    pub device_frames: bool,
    /// Whether it has `process_batch` or `g2g_process_batch`.
    pub batches: bool,
}

/// All that importing a class reveals about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub class: ClassSpec,
    /// Base classes' first, each class's in the order of its source.
    pub properties: Vec<PropertySpec>,
}
