//! The seam between this crate and `pyml-runtime`, which calls Python.
//!
//! The runtime is a library of its own, opened after libpython. Nothing that
//! links this crate has a Python symbol, so it loads whatever Python is there.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{
    Access, Analytics, ClassSpec, Data, Embedding, Format, Frame, Pad, PropertySpec, Result, Role,
    Size, Value,
};

/// Equal in a backend and a runtime library that were built together.
pub const BUILD: &str = concat!(env!("PYML_BUILD"), "\0");

/// Starts Python as described, or joins the one that the process has.
pub type Entry = fn(Option<&Embedding>) -> Result<&'static dyn Runtime>;

pub trait Runtime: Send + Sync {
    /// Imports a class. `module` is a dotted name, also sought in `folders`, or
    /// a file. Without `class`, the module must have one element class.
    fn load(
        &self,
        module: &str,
        class: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Arc<dyn Class>>;
}

pub trait Class: Send + Sync {
    fn spec(&self) -> &ClassSpec;

    /// A `g2g_*` class must be instantiated to tell, so ask only when needed.
    fn properties(&self) -> Result<Vec<PropertySpec>>;

    /// Fails, saying what it lacks, if the class cannot work on frames in CUDA memory.
    fn check_cuda_hooks(&self) -> Result<()>;

    /// Runs `__init__` on this thread.
    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>>;
}

/// How an instance is to be called.
#[derive(Clone)]
pub struct Setup {
    /// The role of the element that hosts it.
    pub role: Role,
    pub access: Access,
    /// Whether the output has caps of its own, so that no input goes on.
    pub converts: bool,
    pub post: Poster,
}

/// Puts a message on the pipeline's bus. Called without the GIL.
pub type Poster = Arc<dyn Fn(Message) + Send + Sync>;

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub name: String,
    pub fields: Vec<(String, Field)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Field {
    Value(Value),
    Bytes(Vec<u8>),
    List(Vec<Field>),
    Map(Vec<(String, Field)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    Start,
    Flush,
    Stop,
}

/// What a hook decided about an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It goes on, after anything that was emitted.
    Forward,
    /// The class dropped it on purpose.
    Dropped,
    /// The class used it up. What it emitted, if anything, stands in its place.
    Consumed,
}

/// A result of a hook, before the core gives it its times.
pub struct Emission {
    /// In [`Instance::process_each`], the place of the frame that it stands for. Else 0.
    pub frame: usize,
    pub pad: Pad,
    pub data: Data,
    pub size: Option<Size>,
    /// The outer `None` leaves the time to the core.
    pub pts: Option<Option<u64>>,
    pub duration: Option<u64>,
    /// In pixels of the input.
    pub analytics: Option<Arc<Analytics>>,
}

/// Receives a hook's results one by one, without the GIL.
pub trait Emitter {
    /// What results on `src` must be, for the frame at this place. `None` for a sink.
    fn format(&self, frame: usize) -> Option<Arc<Format>>;

    fn has_text_src(&self) -> bool;

    fn emit(&mut self, emission: Emission) -> ControlFlow<()>;
}

/// One object of a class. Taking `&mut self` keeps its hooks from overlapping.
pub trait Instance: Send {
    fn attributes(&self) -> Arc<dyn Attributes>;

    fn notify(&mut self, event: Lifecycle) -> Result<()>;

    /// Calls the hook that suits the frames: one, or one for each input.
    /// Only the first has results.
    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Fate>;

    /// Gives every frame its own results: by one call if the class has a hook for
    /// batches, else by one call a frame. Emissions come in the order of their frames.
    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Fate>>;

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()>;

    /// Takes a source's next step. `None` is the end of the stream.
    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Fate>>;
}

/// An instance's properties, which any thread may reach.
pub trait Attributes: Send + Sync {
    fn get(&self, property: &PropertySpec) -> Result<Value>;

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()>;
}
