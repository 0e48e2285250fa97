//! Where and how an element's hooks are to run, worked out from its settings.

use std::fmt;
use std::time::Duration;

use pyml_catalogue::{ClassSpec, Convention, PropertySpec, Role, Value};
use pyml_media::caps::RAW_AUDIO;
use pyml_media::{Access, Format, Result, USUAL_FRAME, error};

use super::{MOST_CALLS, Settings};
use crate::runtime::Class;
use crate::{Contract, Setting};

/// With workers, at most so many frames wait for each call, however long the interval.
const MOST_FOR_A_CALL: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Executor {
    /// On the thread that brings the frame, unless the backend knows a better one.
    Auto,
    Inline,
    Thread,
    Process,
    Ray,
}

/// The streams whose frames are dropped while the class is busy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Drops {
    None,
    /// While `qos` is on.
    Live,
    All,
    /// None is dropped: they go on without the class.
    Skips,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plan {
    pub executor: Executor,
    pub workers: usize,
    /// How many calls each worker may have under way.
    pub(crate) concurrency: usize,
    /// What Ray sets aside for each worker.
    pub(crate) cpus: f64,
    pub(crate) gpus: f64,
    /// The most frames of one stream in a call.
    pub(crate) batch: usize,
    pub(crate) batch_wait: Duration,
    pub(crate) has_batch_hook: bool,
    /// As the run starts.
    pub(crate) interval: usize,
    drops: Drops,
    pub(crate) drops_failures: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) reloads: bool,
}

impl Plan {
    pub(crate) fn new(class: &ClassSpec, role: Role, settings: &Settings) -> Result<Self> {
        let workers = settings.number(Setting::Workers) as usize;
        let concurrency = settings.number(Setting::Concurrency) as usize;
        // A class with no hook for batches would gain nothing by the wait.
        let batch = if class.batches { settings.number(Setting::MaxBatch) as usize } else { 1 };
        // A sink has no frames to send on.
        let skips = settings.text(Setting::WhenBusy) == Some("SKIP") && role != Role::Sink;
        let executor = match (
            settings.text(Setting::Executor),
            workers * batch * concurrency > 1 || skips,
        ) {
            _ if class.convention == Convention::Builtin && skips => {
                return Err(error!(
                    Property,
                    "a companion sees every frame, so \"when-busy\" cannot be skip"
                ));
            }
            _ if class.convention == Convention::Builtin => Executor::Inline,
            (Some("PROCESS"), _) => Executor::Process,
            (Some("RAY"), _) => Executor::Ray,
            (Some("INLINE"), false) => Executor::Inline,
            (Some("INLINE"), true) => {
                return Err(error!(
                    Property,
                    "\"workers\", \"max-batch\", \"concurrency\" and when-busy=skip need a thread of their own, so \"executor\" cannot be inline"
                ));
            }
            (Some("THREAD"), _) | (_, true) => Executor::Thread,
            (_, false) => Executor::Auto,
        };
        let timeout = Duration::from_secs_f64(settings.number(Setting::HookTimeout));
        let plan = Self {
            executor,
            workers,
            concurrency,
            cpus: settings.number(Setting::WorkerCpus),
            gpus: settings.number(Setting::WorkerGpus),
            batch,
            has_batch_hook: class.batches,
            interval: settings.number(Setting::Interval) as usize,
            batch_wait: Duration::from_millis(settings.number(Setting::MaxBatchWait) as u64),
            drops: match settings.text(Setting::WhenBusy) {
                _ if skips => Drops::Skips,
                Some("DROP" | "SKIP") => Drops::All,
                Some("AUTO") if role != Role::Sink && class.convention != Convention::Builtin => {
                    Drops::Live
                }
                _ => Drops::None,
            },
            drops_failures: settings.text(Setting::OnError) == Some("DROP"),
            timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            reloads: settings.flag(Setting::Reload),
        };
        if plan.is_remote() && settings.flag(Setting::CudaFrames) {
            return Err(error!(
                Property,
                "frames in CUDA memory cannot leave the process, so \"cuda-frames\" needs executor=thread or inline"
            ));
        }
        if concurrency > 1 && (plan.reloads || executor == Executor::Ray) {
            let other = if plan.reloads { "\"reload\"" } else { "executor=ray" };
            return Err(error!(Property, "\"concurrency\" must be 1 with {other}"));
        }
        if plan.lanes() > MOST_CALLS as usize {
            return Err(error!(
                Property,
                "\"workers\" times \"concurrency\" is at most {MOST_CALLS}"
            ));
        }
        Ok(plan)
    }

    /// Refuses what would give this class's results wrongly, or not at all.
    pub(crate) fn check(
        &self,
        class: &dyn Class,
        role: Role,
        contract: &Contract,
        values: &[(PropertySpec, Value)],
    ) -> Result<()> {
        class.check_instances(self.workers, self.is_remote())?;
        let name = &contract.class;
        if self.concurrency > 1 && !class.awaits_frames() {
            return Err(error!(
                Property,
                "\"concurrency\" is for an async def process, which {name} does not have; \"workers\" \
                 runs plain hooks side by side"
            ));
        }
        let takes_audio = contract.input.iter().all(|structure| structure.name == RAW_AUDIO);
        let reason = match class.keeps_state(values) {
            Some(true) => Some("keeps state from frame to frame"),
            None if takes_audio => Some("takes audio, and does not say KEEPS_STATE = False"),
            _ => None,
        };
        if let Some(reason) = reason.filter(|_| self.workers > 1) {
            return Err(error!(
                Property,
                "{name} {reason}, so \"workers\" must be 1: each of {} would see only a part of the stream",
                self.workers
            ));
        }
        let setting = if self.skips_when_busy() { "when-busy=skip" } else { "an \"interval\"" };
        let skips = (self.skips_when_busy() || self.interval > 1) && role != Role::Sink;
        if skips && contract.output.is_some() {
            return Err(error!(
                Property,
                "{name} has output caps, so it cannot have {setting}: a skipped frame would not be converted"
            ));
        }
        if skips && contract.access == Access::Write && !class.delegates_interval() {
            return Err(error!(
                Property,
                "{name} writes pixels, so it cannot have {setting}: a skipped frame would leave \
                 unchanged. If it only reads them, set WRITES_PIXELS = False on the class"
            ));
        }
        if self.is_remote() && class.import_spec().module == "__main__" {
            return Err(error!(
                Property,
                "a worker process cannot import {name} from __main__; move the class to a module of its own"
            ));
        }
        Ok(())
    }

    /// Whether hooks run on workers, and not on the thread that brings the frame.
    pub fn has_workers(&self) -> bool {
        !matches!(self.executor, Executor::Auto | Executor::Inline)
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.executor, Executor::Process | Executor::Ray)
    }

    /// Whether video frames of such a stream give way to newer ones while the class is busy.
    #[inline]
    pub(crate) fn drops_when_busy(&self, is_live: bool, qos: impl FnOnce() -> bool) -> bool {
        match self.drops {
            Drops::None | Drops::Skips => false,
            Drops::Live => is_live && qos(),
            Drops::All => true,
        }
    }

    /// How many calls can run at once.
    pub(crate) fn lanes(&self) -> usize {
        self.workers * self.concurrency
    }

    /// How many calls may be under way on workers. Half of them keep those busy while the rest wait to leave.
    pub(crate) fn calls(&self) -> usize {
        2 * self.lanes() * self.batch
    }

    /// How many frames that makes, with the skipped ones between them.
    pub(crate) fn capacity(&self) -> usize {
        self.calls() * self.interval.min(MOST_FOR_A_CALL)
    }

    /// Whether video frames go on at once, while the class works on the newest.
    #[inline]
    pub(crate) fn skips_when_busy(&self) -> bool {
        self.drops == Drops::Skips
    }

    /// The most frames of one stream that the element is going to hold for workers. 0 if it has none.
    pub(crate) fn depth(&self, is_live: bool, qos: bool) -> usize {
        match self.executor {
            Executor::Inline => 0,
            _ if self.drops_when_busy(is_live, || qos) => self.capacity() * 3 / 2 + 1,
            Executor::Auto => 0,
            _ if self.skips_when_busy() => self.capacity() + self.calls(),
            _ => self.capacity(),
        }
    }

    /// The longest that a frame is held while the workers keep up with its stream.
    pub(crate) fn latency(&self, input: Option<&Format>) -> Duration {
        if self.skips_when_busy() {
            return Duration::ZERO;
        }
        let frame = input.and_then(|input| input.video()?.time_of(1));
        let frames = if self.has_workers() { self.workers * self.batch } else { 0 };
        let work = Duration::from_nanos(frame.unwrap_or(USUAL_FRAME)) * frames as u32;
        work + if self.batch > 1 { self.batch_wait } else { Duration::ZERO }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { executor, workers, concurrency, batch, batch_wait, interval, .. } = self;
        if *interval > 1 {
            write!(f, "one frame in {interval}, ")?;
        }
        match self.has_workers() {
            true => write!(
                f,
                "{workers} {executor:?} workers, {concurrency} calls on each, batches of {batch} within {batch_wait:?}"
            ),
            false => f.write_str("hooks run inline"),
        }
    }
}
