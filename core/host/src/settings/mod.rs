//! The properties of a host, as opposed to those of its class.

pub(crate) mod contract;
pub(crate) mod output_caps;
pub(crate) mod plan;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pyml_catalogue::{Kind, PropertySpec, Role, Value};
use pyml_media::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Module,
    Class,
    InputCaps,
    OutputCaps,
    Format,
    CudaFrames,
    DrawLabel,
    OnlyOn,
    Qos,
    IsLive,
    Executor,
    Workers,
    WorkerCpus,
    WorkerGpus,
    MaxBatch,
    MaxBatchWait,
    OnError,
    HookTimeout,
    Reload,
    HookStats,
}

const COUNT: usize = Setting::HookStats as usize + 1;
const MOST_WORKERS: i64 = 256;
const LARGEST_BATCH: i64 = 1024;
const DAY_SECONDS: f64 = 86_400.0;

struct Row {
    setting: Setting,
    roles: &'static [Role],
    spec: PropertySpec,
}

/// In the order of [`Setting`].
static ROWS: LazyLock<[Row; COUNT]> = LazyLock::new(|| {
    use Role::{Aggregator, Sink, Source, Transform};
    const ALL: &[Role] = &[Transform, Sink, Source, Aggregator];
    const FED: &[Role] = &[Transform, Sink, Aggregator];
    let typed = |setting, attribute: &str, (kind, default), roles, blurb: &str| Row {
        setting,
        roles,
        spec: PropertySpec {
            attribute: attribute.into(),
            kind,
            default,
            blurb: blurb.into(),
            writable: setting != Setting::HookStats,
        },
    };
    let row = |setting, attribute, default: Value, roles, blurb| {
        let kind = if default == Value::None { Kind::Str } else { Kind::Bool };
        typed(setting, attribute, (kind, default), roles, blurb)
    };
    let count = |default, min, max| (Kind::Int { min, max }, Value::Int(default));
    let amount = |default, max| (Kind::Float { min: 0.0, max }, Value::Float(default));
    let choice = |members: &[&str]| {
        let kind = Kind::enumeration(members.iter().map(|name| ((*name).into(), None)).collect());
        (kind, Value::Str(members[0].into()))
    };
    let (unset, off, on) = (|| Value::None, || Value::Bool(false), || Value::Bool(true));
    [
        row(
            Setting::Module,
            "module",
            unset(),
            ALL,
            "Dotted name of the Python module, or the path of a .py file",
        ),
        row(
            Setting::Class,
            "class",
            unset(),
            ALL,
            "Name of the class, where the module has more than one",
        ),
        row(
            Setting::InputCaps,
            "input_caps",
            unset(),
            &[Transform, Sink, Aggregator],
            "Caps to take, in place of the class's INPUT_CAPS",
        ),
        row(
            Setting::OutputCaps,
            "output_caps",
            unset(),
            &[Transform, Source, Aggregator],
            "Caps to give, in place of the class's OUTPUT_CAPS",
        ),
        row(Setting::Format, "format", unset(), ALL, "Pixel format to use, such as RGBA or NV12"),
        row(
            Setting::CudaFrames,
            "cuda_frames",
            off(),
            ALL,
            "Use frames in CUDA memory, although the class does not ask for them",
        ),
        row(
            Setting::DrawLabel,
            "draw_label",
            off(),
            &[Transform, Aggregator],
            "Sets draw_label on the class, to have it draw its result",
        ),
        row(
            Setting::OnlyOn,
            "only_on",
            unset(),
            &[Transform],
            "Call the class only for frames with this blob, or with any of \"detections\"",
        ),
        row(
            Setting::Qos,
            "qos",
            on(),
            &[Transform],
            "Drop video frames that would reach the sink too late",
        ),
        row(Setting::IsLive, "is_live", off(), &[Source], "Act as a live source, such as a camera"),
        typed(
            Setting::Executor,
            "executor",
            choice(&["AUTO", "INLINE", "THREAD", "PROCESS", "RAY"]),
            ALL,
            "Where the hooks run. Auto is inline, or on threads if there are workers or batches",
        ),
        typed(
            Setting::Workers,
            "workers",
            count(1, 1, MOST_WORKERS),
            FED,
            "How many instances of the class share the frames",
        ),
        typed(
            Setting::WorkerCpus,
            "worker_cpus",
            amount(1.0, 1024.0),
            ALL,
            "Processors that Ray sets aside for each worker",
        ),
        typed(
            Setting::WorkerGpus,
            "worker_gpus",
            amount(0.0, 64.0),
            ALL,
            "GPUs that Ray sets aside for each worker",
        ),
        typed(
            Setting::MaxBatch,
            "max_batch",
            count(1, 1, LARGEST_BATCH),
            &[Transform, Sink],
            "The most frames of one stream in a call of the batch hook",
        ),
        typed(
            Setting::MaxBatchWait,
            "max_batch_wait",
            count(50, 0, DAY_SECONDS as i64 * 1000),
            &[Transform, Sink],
            "The longest that a frame waits for its batch to fill, in milliseconds",
        ),
        typed(
            Setting::OnError,
            "on_error",
            choice(&["STOP", "DROP"]),
            FED,
            "Whether a frame whose hook fails stops the pipeline, or is dropped with a warning",
        ),
        typed(
            Setting::HookTimeout,
            "hook_timeout",
            amount(0.0, DAY_SECONDS),
            ALL,
            "Seconds after which a hook counts as stuck, and fails with its stack printed. 0 is never",
        ),
        row(
            Setting::Reload,
            "reload",
            off(),
            ALL,
            "Swap in the class again whenever its file changes",
        ),
        row(
            Setting::HookStats,
            "hook_stats",
            unset(),
            ALL,
            "Calls, drops, copies and the hook's latency, for this run",
        ),
    ]
});

impl Setting {
    /// The settings of a host. One that is `named` after its class has no choice of class.
    pub fn of(role: Role, named: bool) -> impl Iterator<Item = Self> {
        ROWS.iter()
            .filter(move |row| row.roles.contains(&role))
            .map(|row| row.setting)
            .filter(move |setting| !(named && matches!(setting, Self::Module | Self::Class)))
    }

    pub fn spec(self) -> &'static PropertySpec {
        &ROWS[self as usize].spec
    }

    /// The name on an element whose class has these properties. The class wins
    /// a clash, and the host's property becomes `host-NAME`.
    pub fn name_beside(self, properties: &[PropertySpec]) -> String {
        let name = self.spec().name();
        if properties.iter().any(|property| property.is_called(&name)) {
            return format!("host-{name}");
        }
        name
    }

    /// Whether a change takes effect while the stream runs.
    pub fn changes_while_playing(self) -> bool {
        matches!(self, Self::DrawLabel | Self::OnlyOn | Self::Qos)
    }
}

/// The values that were given.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    given: [Option<Value>; COUNT],
    /// Bad values that no good one has replaced. They stop the next start.
    refused: BTreeMap<Setting, Error>,
}

impl Settings {
    pub(crate) fn set(&mut self, setting: Setting, value: Value) {
        self.given[setting as usize] = Some(value);
    }

    /// Records whether the latest value for a stopped element was refused.
    pub(crate) fn record_refusal(&mut self, setting: Setting, refusal: Option<&Error>) {
        self.refused.remove(&setting);
        self.refused.extend(refusal.map(|cause| (setting, cause.clone())));
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.refused.values().next().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn given(&self, setting: Setting) -> Option<&Value> {
        self.given[setting as usize].as_ref()
    }

    pub(crate) fn number(&self, setting: Setting) -> f64 {
        match self.get(setting) {
            Value::Int(number) => *number as f64,
            Value::Float(number) => *number,
            _ => 0.0,
        }
    }

    pub(crate) fn get(&self, setting: Setting) -> &Value {
        self.given(setting).unwrap_or(&setting.spec().default)
    }

    pub(crate) fn text(&self, setting: Setting) -> Option<&str> {
        match self.get(setting) {
            Value::Str(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, setting: Setting) -> bool {
        *self.get(setting) == Value::Bool(true)
    }
}
