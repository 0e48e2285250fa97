//! An element under test, and its fake surroundings. A frame is known by its number.

mod backend;
mod class;
mod clock;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pyml_catalogue::{ClassSpec, Convention, Role, Value};
use pyml_host::runtime::{Field, ImportSpec};
use pyml_host::{Driver, Host, Input, Setting, Slot};
use pyml_media::{Format, Timing};

use self::backend::{Downstream, END_OF_BATCH, FakeBuffer, FakeBus};
pub(crate) use self::backend::{Fake, Left, Stop};
use self::class::FakeClass;
pub(crate) use self::class::{Action, Hook};
pub(crate) use self::clock::FakeClock;

pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const FRAME: u64 = 40 * MILLISECOND;
pub(crate) const VIDEO: &str = "video/x-raw,format=RGB,width=2,height=2,framerate=25/1";
/// Only a test that would otherwise hang waits this long.
const HANG: Duration = Duration::from_secs(60);

fn number_of(timing: Timing) -> u64 {
    timing.pts.unwrap() / FRAME
}

/// A list that other threads add to, and that a test can wait on.
pub(crate) struct Journal<T>(Mutex<Vec<T>>, Condvar);

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Self(Mutex::default(), Condvar::new())
    }
}

impl<T: Clone + std::fmt::Debug> Journal<T> {
    pub(crate) fn add(&self, entry: T) {
        self.0.lock().push(entry);
        self.1.notify_all();
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().clone()
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock())
    }

    pub(crate) fn wait_for(&self, entry: &T)
    where
        T: PartialEq,
    {
        let mut entries = self.0.lock();
        let waited = self.1.wait_while_for(&mut entries, |all| !all.contains(entry), HANG);
        assert!(!waited.timed_out(), "{entry:?} is not among {entries:?}");
    }
}

/// Where hooks run, and who delivers their results.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Inline,
    /// As on GStreamer.
    OutputThread,
    /// As on g2g.
    Polled,
}

pub(crate) const MODES: [Mode; 3] = [Mode::Inline, Mode::OutputThread, Mode::Polled];
pub(crate) const WORKER_MODES: [Mode; 2] = [Mode::OutputThread, Mode::Polled];

pub(crate) fn spec(role: Role) -> ClassSpec {
    ClassSpec {
        name: "Fake".into(),
        doc: String::new(),
        role,
        convention: Convention::Pyml,
        input_caps: None,
        output_caps: None,
        reads_pixels: true,
        writes_pixels: true,
        device_frames: false,
        batches: true,
        takes_objects: false,
    }
}

pub(crate) struct Element {
    pub(crate) host: Arc<Host>,
    pub(crate) driver: Arc<Driver<Fake>>,
    pub(crate) hooks: Arc<Journal<Hook>>,
    pub(crate) downstream: Arc<Downstream>,
    pub(crate) bus: Arc<FakeBus>,
    pub(crate) clock: Arc<FakeClock>,
    pub(crate) format: Arc<Format>,
    pub(crate) is_live: bool,
    mode: Mode,
}

impl Element {
    /// `settings` are as in a pipeline, such as `workers=2 on-error=drop`.
    pub(crate) fn new(
        mode: Mode,
        settings: &str,
        script: impl Fn(u64) -> Action + Send + Sync + 'static,
    ) -> Self {
        Self::of(spec(Role::Transform), mode, settings, Arc::default(), script)
    }

    pub(crate) fn of(
        spec: ClassSpec,
        mode: Mode,
        settings: &str,
        clock: Arc<FakeClock>,
        script: impl Fn(u64) -> Action + Send + Sync + 'static,
    ) -> Self {
        let (bus, hooks, role) =
            (Arc::<FakeBus>::default(), Arc::<Journal<_>>::default(), spec.role);
        let host = Host::new(role, None, bus.clone());
        let (script, import_spec) = (Arc::new(script), ImportSpec::default());
        host.adopt(Arc::new(FakeClass { spec, import_spec, script, hooks: hooks.clone() }));
        let executor = if mode == Mode::Inline { "executor=inline" } else { "executor=thread" };
        for word in [executor].into_iter().chain(settings.split_whitespace()) {
            let (name, value) = word.split_once('=').unwrap();
            let setting = Setting::of(role, true).find(|it| it.spec().name() == name).unwrap();
            host.set_setting(setting, &Value::Str(value.into())).unwrap();
        }
        let driver = Driver::new(host.clone(), host.prepare().unwrap(), clock.clone());
        let downstream = Arc::<Downstream>::default();
        if mode == Mode::OutputThread {
            driver.start_output_thread(downstream.clone()).unwrap();
        }
        let format = Format::parse(VIDEO).unwrap().into();
        Self { host, driver, hooks, downstream, bus, clock, format, is_live: false, mode }
    }

    pub(crate) fn outlet(&self) -> &Downstream {
        &self.downstream
    }

    pub(crate) fn input(&self, stream: usize, number: u64) -> Input<Fake> {
        Input {
            buffer: FakeBuffer { number, format: self.format.clone() },
            route: (stream, self.format.clone()),
            stream,
            timing: Timing { pts: Some(number * FRAME), duration: Some(FRAME) },
            segment: Default::default(),
            rotation: Default::default(),
            is_live: self.is_live,
            running_time: Some(number * FRAME),
            discont: false,
            analytics: None,
        }
    }

    /// What a backend with no output thread does after each packet, when the next one is there.
    pub(crate) fn poll(&self) -> Result<(), Stop> {
        match self.mode {
            Mode::Polled => self.driver.deliver_ready(&mut self.outlet(), |_| Some(true)),
            _ => Ok(()),
        }
    }

    pub(crate) fn push(&self, numbers: impl IntoIterator<Item = u64>) -> Result<(), Stop> {
        numbers.into_iter().try_for_each(|number| {
            self.driver.push(self.input(0, number), &mut self.outlet()).and_then(|()| self.poll())
        })
    }

    /// Each frame is its stream and its number.
    pub(crate) fn push_muxed(&self, frames: &[(usize, u64)]) -> Result<(), Stop> {
        let slots = frames.iter().map(|(stream, number)| Slot::Frame(self.input(*stream, *number)));
        self.driver
            .push_muxed(slots.chain([Slot::End(END_OF_BATCH)]).collect(), &mut self.outlet())
            .and_then(|()| self.poll())
    }

    pub(crate) fn settle(&self) -> Result<(), Stop> {
        self.driver.settle(&mut self.outlet())
    }

    pub(crate) fn drain(&self) -> Result<(), Stop> {
        self.driver.drain((0, self.format.clone()), &mut self.outlet())
    }

    /// Ends the stream, and returns all that has left.
    pub(crate) fn finish(&self) -> Vec<Left> {
        self.drain().unwrap();
        self.downstream.left.all()
    }

    /// The frames of each call.
    pub(crate) fn calls(&self) -> Vec<Vec<u64>> {
        let frames = |hook| if let Hook::Process(numbers) = hook { Some(numbers) } else { None };
        self.hooks.all().into_iter().filter_map(frames).collect()
    }

    pub(crate) fn count(&self, hook: &Hook) -> usize {
        self.hooks.all().iter().filter(|called| *called == hook).count()
    }

    pub(crate) fn now(&self) -> u64 {
        pyml_host::Clock::now(&*self.clock)
    }

    /// These counts of each stream in `hook-stats`.
    pub(crate) fn stream_stats(&self, names: &[&str]) -> Vec<Vec<f64>> {
        let Some((_, Field::List(streams))) = self.host.stats().report().fields.pop() else {
            panic!("the streams are not last")
        };
        let count = |(name, field): &(String, Field)| match field {
            Field::Value(Value::Int(count)) if names.contains(&name.as_str()) => {
                Some(*count as f64)
            }
            _ => None,
        };
        let counts = |stream| match stream {
            Field::Map(fields) => fields.iter().filter_map(count).collect(),
            other => panic!("a stream is {other:?}"),
        };
        streams.into_iter().map(counts).collect()
    }

    /// A field of `hook-stats`.
    pub(crate) fn stat(&self, name: &str) -> f64 {
        match self.host.stats().report().fields.into_iter().find(|(field, _)| field == name) {
            Some((_, Field::Value(Value::Int(count)))) => count as f64,
            Some((_, Field::Value(Value::Float(time)))) => time,
            other => panic!("{name} is {other:?}"),
        }
    }
}

impl Drop for Element {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.driver.stop().unwrap();
        }
    }
}

/// These frames of stream 0, as they leave when the class lets them through.
pub(crate) fn frames(numbers: impl IntoIterator<Item = u64>) -> Vec<Left> {
    numbers.into_iter().map(|number| Left::Frame(0, number)).collect()
}

/// A script that lets frames through, but holds the call for `number` until it is added to the journal.
pub(crate) fn held_up_at(number: u64) -> (Arc<Journal<u64>>, impl Fn(u64) -> Action + Send + Sync) {
    let released = Arc::<Journal<u64>>::default();
    let gate = released.clone();
    let script = move |current| {
        if current == number {
            gate.wait_for(&number);
        }
        Action::Forward
    };
    (released, script)
}
