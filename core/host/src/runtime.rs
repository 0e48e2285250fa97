//! The interface between this crate and `pyml-runtime`, which calls Python.
//!
//! The runtime is a library of its own, opened after libpython. Nothing that
//! links this crate has a Python symbol, so it loads whatever Python is there.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pyml_catalogue::{ClassSpec, Embedding, PropertySpec, Role, Value};
use pyml_media::{Access, Analytics, Data, Format, Frame, Metas, Pad, PixelFormat, Result, Size};
use serde::{Deserialize, Serialize};

/// A hash of the core's source and of the compiler's version. Worker processes must have the same.
pub const BUILD: &str = env!("PYML_BUILD");

/// Equal only in a backend and a runtime library that can exchange Rust values. A type's id
/// covers the version, features and profile of its crate, and of all that crate's dependencies.
pub fn fingerprint() -> u64 {
    let mut hasher = DefaultHasher::new();
    (BUILD, TypeId::of::<dyn Runtime>()).hash(&mut hasher);
    hasher.finish()
}

/// For a thread that runs hooks. Python expects the stack of a main thread, which is four times Rust's usual one.
pub const STACK_BYTES: usize = 8 << 20;

/// Starts Python as described, or joins the one that the process has.
pub type Entry = fn(Option<&Embedding>) -> Result<&'static dyn Runtime>;

/// Begins a `module` that stands for a class which the program has bound to a pipeline.
pub const BOUND_MODULE: &str = "pyml-bound:";

pub trait Runtime: Send + Sync {
    /// The class that such a `module` stands for.
    fn bound(&self, module: &str) -> Result<Arc<dyn Class>>;

    /// Imports a class. `module` is a dotted name, also sought in `folders`, or
    /// a file. Without `class`, the module must have one element class.
    fn load(
        &self,
        module: &str,
        class: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Arc<dyn Class>>;

    /// From now on, a thread that gets the [`stack_signal`] prints its Python stack.
    fn interrupter(&self) -> Result<Arc<dyn Interrupter>>;
}

pub fn stack_signal() -> libc::c_int {
    libc::SIGRTMIN() + 7
}

/// Reaches a hook that is stuck, from another thread. `thread` is the one that called it.
pub trait Interrupter: Send + Sync {
    /// Has the hook's Python stack printed on stderr. Never waits for Python.
    fn print_stack(&self, thread: libc::pthread_t);

    /// Tries to end the call, if it `is_stuck` still. May wait for Python.
    fn interrupt(&self, thread: libc::pthread_t, is_stuck: &dyn Fn() -> bool);

    /// Called by `thread` afterwards, to withdraw an interruption that came too late.
    fn calm(&self, _thread: libc::pthread_t) {}
}

/// How another process finds a class.
#[derive(Default, Debug, Clone, Serialize, Deserialize)]
pub struct ImportSpec {
    pub module: String,
    pub class: Option<String>,
    pub folders: Vec<PathBuf>,
    /// The module's file.
    pub file: Option<PathBuf>,
    /// `sys.path`.
    pub path: Vec<PathBuf>,
}

/// A module's name, file and text. The file may have been edited since.
pub type ModuleSource = (String, PathBuf, Vec<u8>);

pub trait Class: Send + Sync {
    fn spec(&self) -> &ClassSpec;

    /// What it declares once it has these properties, if they make a difference.
    fn spec_with(&self, _values: &[(PropertySpec, Value)]) -> ClassSpec {
        self.spec().clone()
    }

    /// A `g2g_*` class must be instantiated to tell, so ask only when needed.
    fn properties(&self) -> Result<Vec<PropertySpec>>;

    /// Fails, saying what it lacks, if the class cannot work on frames in CUDA memory.
    fn check_cuda_hooks(&self) -> Result<()>;

    /// Whether, with these properties, a call depends on earlier frames, if that is known.
    fn keeps_state(&self, values: &[(PropertySpec, Value)]) -> Option<bool>;

    /// Whether it leaves its own property `interval` to the host, and is known to write no pixels.
    fn delegates_interval(&self) -> bool {
        false
    }

    fn import_spec(&self) -> &ImportSpec;

    /// Fails, saying why, if it cannot have so many `instances`, or any in another process.
    fn check_instances(&self, _instances: usize, _is_remote: bool) -> Result<()> {
        Ok(())
    }

    /// Whether the hook that takes its frames is `async`, so that its calls may overlap.
    fn awaits_frames(&self) -> bool {
        false
    }

    /// The pipeline that it was bound to has ended.
    fn unbind(&self) -> Result<()> {
        Ok(())
    }

    /// The source that all its workers run, on this machine or another. The class's own is first.
    fn sources(&self, _is_local: bool) -> Result<Vec<ModuleSource>> {
        Ok(Vec::new())
    }

    /// The class as its file has it now. If that fails, nothing has changed.
    fn reload(&self) -> Result<Arc<dyn Class>>;

    /// How a stuck hook of its instances in this process is reached, if it can be.
    fn interrupter(&self) -> Result<Option<Arc<dyn Interrupter>>> {
        Ok(None)
    }

    /// Runs `__init__` on this thread.
    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>>;
}

/// How an instance is to be called.
#[derive(Clone)]
pub struct Setup {
    /// The role of the element that hosts it.
    pub role: Role,
    pub access: Access,
    /// Whether the output has caps of its own, so that no input is pushed downstream.
    pub converts: bool,
    pub post: Poster,
    /// Counts the frames that are copied on their way to the class or back.
    pub copies: Arc<AtomicU64>,
}

/// Puts a message on the pipeline's bus. Called without the GIL.
pub type Poster = Arc<dyn Fn(Message) + Send + Sync>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub name: String,
    pub fields: Vec<(String, Field)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Field {
    Value(Value),
    /// A number too large for [`Value::Int`], such as a hash.
    Unsigned(u64),
    Bytes(Vec<u8>),
    List(Vec<Field>),
    Map(Vec<(String, Field)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifecycle {
    Start,
    Flush,
    Stop,
}

/// What happens to a lone input between its frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamEvent {
    /// No frame is to come that starts before this timestamp.
    Gap(u64),
    /// A new segment is about to begin.
    SegmentEnd,
}

/// The end of one of a muxer's streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamEnd {
    pub stream: usize,
    /// If not, all streams are ending, and a seek may bring more.
    pub is_gone: bool,
}

/// The input that an emission is.
#[derive(Clone)]
pub struct Origin {
    pub stream: usize,
    /// Present if it was kept from an earlier call.
    pub metas: Option<Metas>,
}

/// What a hook decided about an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disposition {
    /// It is pushed downstream, after anything that was emitted.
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
    /// Their boxes are stretched from their own geometry to the output's.
    pub analytics: Option<Arc<Analytics>>,
    /// Present if it is a frame that the class was given, now or earlier.
    pub origin: Option<Origin>,
}

/// What the outputs for one frame must be.
#[derive(Clone, Default)]
pub struct Target {
    /// `None` for a sink.
    pub format: Option<Arc<Format>>,
    pub has_text_src: bool,
}

impl Target {
    /// Where the results go for the frame at `place` in a call.
    pub fn of_frame(emitter: &dyn Emitter, place: usize) -> Self {
        Self { format: emitter.format(place), has_text_src: emitter.has_text_src() }
    }

    /// The pixel format of a video output.
    pub fn pixel(&self) -> Option<&'static PixelFormat> {
        self.format.as_ref()?.video()?.pixel
    }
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

    /// [`Class::properties`], with no need for another instance. Only one in this process knows them.
    fn properties(&self) -> Result<Vec<PropertySpec>> {
        Ok(Vec::new())
    }

    /// Present if it has `async` hooks.
    fn tasks(&self) -> Option<Arc<dyn Tasks>> {
        None
    }

    /// Whether its process has gone, so that no call can succeed again.
    fn is_lost(&self) -> bool {
        false
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()>;

    /// Calls the hook that suits the frames: one, or one for each input.
    /// Only the first has results.
    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition>;

    /// Gives every frame its own results: by one call if the class has a hook for
    /// batches, else by one call a frame. Emissions come in the order of their frames.
    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>>;

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()>;

    /// Gives up what is held for one stream, and frees that if the stream is gone. A `drain` that
    /// follows does not concern it again. By default nothing is kept for each stream.
    fn end_stream(&mut self, _end: StreamEnd, _emitter: &mut dyn Emitter) -> Result<()> {
        Ok(())
    }

    /// Only a companion is told.
    fn event(&mut self, _event: StreamEvent, _emitter: &mut dyn Emitter) -> Result<()> {
        Ok(())
    }

    /// For a companion that revises a frame's analytics by later frames, the nanoseconds for which
    /// frames are to be held. Any other class is done with a frame when its call returns.
    fn hold_time(&mut self) -> Option<u64> {
        None
    }

    /// With a [`hold_time`](Self::hold_time), the analytics of the stream's oldest held frame, which is leaving.
    fn release(&mut self, _stream: usize) -> Option<Arc<Analytics>> {
        None
    }

    /// Takes a source's next step. `None` is the end of the stream.
    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// Its call, and each later one, ends as if Python were exiting. `start`, `flush` and `stop` run on.
    Cancel,
    /// Undoes that for later calls.
    Resume,
    /// Cancels whatever hook it awaits now, after printing where that is if `shows_stack`.
    Interrupt { shows_stack: bool },
}

/// Called once a hook has its place on the event loop.
pub type OnBegin = Arc<dyn Fn() + Send + Sync>;

/// How other threads reach an instance that has `async` hooks. Each call may wait for Python.
pub trait Tasks: Send + Sync {
    fn control(&self, control: Control);

    /// Another caller of the same object, whose calls may overlap this one's. It is started already.
    fn lane(&self, on_begin: OnBegin) -> Result<Box<dyn Instance>>;
}

/// An instance's properties, which any thread may reach.
pub trait Attributes: Send + Sync {
    fn get(&self, property: &PropertySpec) -> Result<Value>;

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()>;
}
