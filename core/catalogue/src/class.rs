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

impl Role {
    /// The bases in the `pyml` package. A class with several has the role of the first.
    pub const BASES: [(&str, Self); 4] = [
        ("Transform", Self::Transform),
        ("Sink", Self::Sink),
        ("Source", Self::Source),
        ("Aggregator", Self::Aggregator),
    ];
}

pub const PROCESS_HOOK: &str = "process";
pub const BATCH_HOOK: &str = "process_batch";
pub const OBJECTS_HOOK: &str = "process_objects";
pub const SOURCE_HOOK: &str = "frames";
/// The hooks of the `pyml` convention that take or make frames.
pub const PYML_HOOKS: [&str; 4] = [PROCESS_HOOK, BATCH_HOOK, OBJECTS_HOOK, SOURCE_HOOK];

/// The hooks of the `g2g_*` convention that take or make frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum G2gHook {
    Process,
    Batch,
    Payload,
    Produce,
    ProcessCuda,
    BatchCuda,
    ProduceCuda,
}

impl G2gHook {
    pub const ALL: [Self; 7] = [
        Self::Process,
        Self::Batch,
        Self::Payload,
        Self::Produce,
        Self::ProcessCuda,
        Self::BatchCuda,
        Self::ProduceCuda,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Process => "g2g_process",
            Self::Batch => "g2g_process_batch",
            Self::Payload => "g2g_process_payload",
            Self::Produce => "g2g_produce",
            Self::ProcessCuda => "g2g_process_cuda",
            Self::BatchCuda => "g2g_process_cuda_batch",
            Self::ProduceCuda => "g2g_produce_cuda",
        }
    }
}

/// How a class expects to be called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Convention {
    /// A subclass of one of the `pyml` bases.
    Pyml,
    /// A class with `g2g_*` hooks.
    G2g,
    /// A companion, which is written in Rust.
    Builtin,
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
    /// Whether it has a hook that takes a batch.
    pub batches: bool,
    /// Whether it has `process_objects`.
    pub takes_objects: bool,
}

/// Looks up the attributes of a class, either in its source or in the imported class.
/// Both go through [`ClassSpec::read`], so that they follow the same rules.
pub trait ClassReader {
    type Error;

    fn has(&self, attribute: &str) -> bool;
    /// Whether the class or one of its ancestors has this name.
    fn descends_from(&self, name: &str) -> bool;
    fn flag(&mut self, name: &str) -> Result<Option<bool>, Self::Error>;
    fn caps(&mut self, name: &str) -> Result<Option<String>, Self::Error>;
}

impl ClassSpec {
    /// `pyml_role` is the role that a `pyml` base gives. A class without one is a `g2g_*` class.
    pub fn read<R: ClassReader>(
        name: &str,
        doc: &str,
        pyml_role: Option<Role>,
        class: &mut R,
    ) -> Result<Self, R::Error> {
        use G2gHook::{Batch, BatchCuda, Produce, ProduceCuda};

        let hooks: Vec<_> =
            G2gHook::ALL.into_iter().filter(|hook| class.has(hook.name())).collect();
        let only_produces =
            !hooks.is_empty() && hooks.iter().all(|hook| matches!(hook, Produce | ProduceCuda));
        let role = match pyml_role {
            Some(role) => role,
            // ModelPipe's base for sinks.
            None if class.descends_from("BaseSink") => Role::Sink,
            None if only_produces => Role::Source,
            None => Role::Transform,
        };
        let (convention, batches) = match pyml_role {
            Some(_) => (Convention::Pyml, class.has(BATCH_HOOK)),
            None => (Convention::G2g, hooks.contains(&Batch) || hooks.contains(&BatchCuda)),
        };
        Ok(Self {
            name: name.into(),
            doc: trim_doc(doc),
            role,
            convention,
            input_caps: class.caps("INPUT_CAPS")?,
            output_caps: class.caps("OUTPUT_CAPS")?,
            reads_pixels: class.flag("READS_PIXELS")?.unwrap_or(true),
            writes_pixels: class.flag("WRITES_PIXELS")?.unwrap_or(role != Role::Sink),
            device_frames: class.flag("ACCEPTS_DEVICE_FRAMES")? == Some(true)
                || class.flag("DRAWS_ON_DEVICE_FRAMES")? == Some(true),
            batches,
            takes_objects: pyml_role.is_some() && class.has(OBJECTS_HOOK),
        })
    }
}

/// A docstring with each line trimmed.
pub(crate) fn trim_doc(doc: &str) -> String {
    doc.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

/// All that importing a class reveals about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub class: ClassSpec,
    /// Base classes' first, each class's in the order of its source.
    pub properties: Vec<PropertySpec>,
}
