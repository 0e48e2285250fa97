//! The properties of a host, as opposed to those of its class.

pub(crate) mod contract;
pub(crate) mod objects;
pub(crate) mod output_caps;
pub(crate) mod plan;
mod rotation;
pub mod table;
pub(crate) mod values;

use std::collections::BTreeMap;

use pyml_catalogue::Role::{Aggregator, Sink, Source, Transform};
use pyml_catalogue::{Entry, PropertySpec, Role, Value};
use pyml_media::{Error, Result};

use self::table::{choice, flag, float, int, text};

const ALL: &[Role] = &[Transform, Sink, Source, Aggregator];
const WITH_INPUT: &[Role] = &[Transform, Sink, Aggregator];
const MOST_WORKERS: i64 = 256;
/// Each call that is under way has a thread, which sleeps.
const MOST_CALLS: i64 = 1024;
const LARGEST_BATCH: i64 = 1024;
const LONGEST_INTERVAL: i64 = 1_000_000;
const DAY_SECONDS: i64 = 86_400;

crate::property_table! {
    pub enum Setting {
        /// Dotted name of the Python module, or the path of a .py file
        Module: "module" = text(None), on ALL;
        /// Name of the class, where the module has more than one
        Class: "class" = text(None), on ALL;
        /// Caps to take, in place of the class's INPUT_CAPS
        InputCaps: "input_caps" = text(None), on WITH_INPUT;
        /// Caps to give, in place of the class's OUTPUT_CAPS
        OutputCaps: "output_caps" = text(None), on [Transform, Source, Aggregator];
        /// Pixel format to use, such as RGBA or NV12
        Format: "format" = text(None), on ALL;
        /// Use frames in CUDA memory, although the class does not ask for them
        CudaFrames: "cuda_frames" = flag(false), on ALL;
        /// Sets draw_label on the class, to have it draw its result
        DrawLabel: "draw_label" = flag(false), on [Transform, Aggregator];
        /// Call the class only for frames with this blob, or with any of "detections"
        OnlyOn: "only_on" = text(None), on [Transform];
        /// Labels of the boxes that process_objects gets, with commas between. Empty is all
        ObjectLabels: "object_labels" = text(None), on [Transform, Sink];
        /// Pixels that the shorter side of a box needs, for process_objects to get it
        ObjectMinSize: "object_min_size" = int(0, 0, i32::MAX as i64), on [Transform, Sink];
        /// Frames between two visits of process_objects to one track. 0 is once, and again if it got no attribute or its area has doubled
        ObjectInterval: "object_interval" = int(1, 0, i32::MAX as i64), on [Transform, Sink];
        /// Whether reading boxes that could not follow the image is an error, or they are dropped
        OnLostBoxes: "on_lost_boxes" = choice(&["ERROR", "DROP"]), on WITH_INPUT;
        /// Make video that has a rotation tag upright
        AutoRotate: "auto_rotate" = flag(true), on WITH_INPUT;
        /// Call the class for every Nth frame of each stream. The others carry its latest results
        Interval: "interval" = int(1, 1, LONGEST_INTERVAL), on WITH_INPUT;
        /// What a video frame does while the class is busy. Auto drops it for a filter on a live stream
        WhenBusy: "when_busy" = choice(&["AUTO", "WAIT", "DROP", "SKIP"]), on WITH_INPUT;
        /// Drop late video frames of a live stream, or of a file that is only displayed. Off at first for a companion
        Qos: "qos" = flag(true), on [Transform];
        /// Act as a live source, such as a camera
        IsLive: "is_live" = flag(false), on [Source];
        /// Where the hooks run. Auto is inline, or on threads if there are workers or batches
        Executor: "executor" = choice(&["AUTO", "INLINE", "THREAD", "PROCESS", "RAY"]), on ALL;
        /// How many instances of the class share the frames
        Workers: "workers" = int(1, 1, MOST_WORKERS), on WITH_INPUT;
        /// How many calls of an async process may be under way at once, for each worker
        Concurrency: "concurrency" = int(1, 1, MOST_CALLS), on WITH_INPUT;
        /// Processors that Ray sets aside for each worker
        WorkerCpus: "worker_cpus" = float(1.0, 0.0, 1024.0), on ALL;
        /// GPUs that Ray sets aside for each worker
        WorkerGpus: "worker_gpus" = float(0.0, 0.0, 64.0), on ALL;
        /// The most frames of one stream in a call of the batch hook
        MaxBatch: "max_batch" = int(1, 1, LARGEST_BATCH), on [Transform, Sink];
        /// The longest that a frame waits for its batch to fill, in milliseconds
        MaxBatchWait: "max_batch_wait" = int(50, 0, DAY_SECONDS * 1000), on [Transform, Sink];
        /// Whether a frame whose hook fails stops the pipeline, or is dropped with a warning
        OnError: "on_error" = choice(&["STOP", "DROP"]), on WITH_INPUT;
        /// Seconds after which a hook counts as stuck, and fails with its stack printed. 0 is never
        HookTimeout: "hook_timeout" = float(0.0, 0.0, DAY_SECONDS as f64), on ALL;
        /// Swap in the class again whenever its file changes
        Reload: "reload" = flag(false), on ALL;
        /// Calls, drops, copies and the hook's latency, for this run
        HookStats: "hook_stats" = PropertySpec { writable: false, ..text(None) }, on ALL;
    }
}

impl Setting {
    /// The settings of a host. One that is `named` after its class has no choice of class.
    pub fn of(role: Role, named: bool) -> impl Iterator<Item = Self> {
        Self::on(role).filter(move |it| !(named && matches!(it, Self::Module | Self::Class)))
    }

    /// The settings of the element of `entry`, or else of a generic host. A companion has few.
    pub fn of_element(role: Role, entry: Option<&Entry>) -> impl Iterator<Item = Self> {
        let is_builtin = entry.is_some_and(Entry::is_builtin);
        Self::of(role, entry.is_some()).filter(move |it| {
            !is_builtin
                || matches!(
                    it,
                    Self::OnLostBoxes
                        | Self::AutoRotate
                        | Self::WhenBusy
                        | Self::Qos
                        | Self::HookStats
                )
        })
    }

    /// Whether a change takes effect while the stream runs.
    pub fn changes_while_playing(self) -> bool {
        matches!(self, Self::DrawLabel | Self::OnlyOn | Self::OnLostBoxes | Self::Qos)
    }
}

/// The values that were given.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    given: BTreeMap<Setting, Value>,
    /// Bad values that no good one has replaced. They stop the next start.
    refused: BTreeMap<Setting, Error>,
}

impl Settings {
    pub(crate) fn set(&mut self, setting: Setting, value: Value) {
        self.given.insert(setting, value);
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
        self.given.get(&setting)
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
