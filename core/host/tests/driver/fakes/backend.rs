//! A backend whose frames are only numbers, and whose downstream writes down what it gets.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyml_host::runtime::Message;
use pyml_host::{Backend, Bus, Late, Level, Outlet, Output};
use pyml_media::cuda::Device;
use pyml_media::{Analytics, Buffer, Error, ErrorKind, Format, Owner, Pad, Result, Timing, View};

use super::{Journal, number_of};

pub(super) const END_OF_BATCH: u64 = u64::MAX;

pub(crate) struct Fake;

#[derive(Clone)]
pub(crate) struct FakeBuffer {
    pub(super) number: u64,
    pub(super) format: Arc<Format>,
}

// SAFETY: its view has no bytes.
unsafe impl Buffer for FakeBuffer {
    fn map(&self, _: bool) -> Result<View> {
        Ok(View::default())
    }

    fn device(&self) -> Option<Device> {
        None
    }

    fn surrender(&self) -> Owner {
        Box::new(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Core(ErrorKind),
    Downstream,
}

/// A stream, and the format of its results.
pub(crate) type Route = (usize, Arc<Format>);

impl Backend for Fake {
    type Buffer = FakeBuffer;
    type Route = Route;
    type Event = u64;
    type Error = Stop;

    fn input_format(buffer: &FakeBuffer) -> &Arc<Format> {
        &buffer.format
    }

    fn output_format(route: &Route) -> Option<&Arc<Format>> {
        Some(&route.1)
    }

    fn share(buffer: &FakeBuffer) -> Result<FakeBuffer> {
        Ok(buffer.clone())
    }

    fn flow_error(cause: &Error) -> Stop {
        Stop::Core(cause.kind())
    }
}

/// What has left the element, with its stream and the number of its frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Left {
    Frame(usize, u64),
    /// Also with its place among its frame's outputs.
    Output(usize, u64, u8),
    Gap(usize, u64),
    Event(u64),
}

#[derive(Default)]
pub(crate) struct Downstream {
    pub(crate) left: Journal<Left>,
    pub(crate) output_times: Journal<Timing>,
    pub(crate) discontinuous: Journal<u64>,
    /// The number of each late frame, and the counts of processed and dropped frames.
    pub(crate) late: Journal<(u64, u64, u64)>,
    pub(crate) kept_open: Journal<usize>,
    pub(crate) refuses: AtomicBool,
}

impl Downstream {
    fn take(&self, left: Left) -> Result<(), Stop> {
        if self.refuses.load(Relaxed) {
            return Err(Stop::Downstream);
        }
        self.left.add(left);
        Ok(())
    }
}

impl Outlet<Fake> for &Downstream {
    fn push(
        &mut self,
        route: &Route,
        _: Option<&FakeBuffer>,
        mut output: Output,
    ) -> Result<(), Stop> {
        let (number, part) = output.data.as_mut_slice().unwrap().split_first_chunk().unwrap();
        self.output_times.add(output.timing);
        self.take(Left::Output(route.0, u64::from_le_bytes(*number), part[0]))
    }

    fn forward(
        &mut self,
        route: &Route,
        input: &FakeBuffer,
        _: Option<Arc<Analytics>>,
        discont: bool,
    ) -> Result<(), Stop> {
        if discont {
            self.discontinuous.add(input.number);
        }
        self.take(Left::Frame(route.0, input.number))
    }

    fn gap(&mut self, route: &Route, _: Pad, timing: Timing) -> Result<(), Stop> {
        self.take(Left::Gap(route.0, number_of(timing)))
    }

    fn event(&mut self, event: u64) -> Result<(), Stop> {
        if event == END_OF_BATCH { Ok(()) } else { self.take(Left::Event(event)) }
    }

    fn keep_open(&mut self, stream: usize) {
        self.kept_open.add(stream);
    }

    fn late(&mut self, late: Late) {
        self.late.add((number_of(late.timing), late.processed, late.dropped));
    }
}

#[derive(Default)]
pub(crate) struct FakeBus {
    pub(crate) warnings: Journal<String>,
    pub(crate) errors: Journal<String>,
    pub(crate) latency_changes: Journal<()>,
    pub(crate) is_logging: AtomicBool,
    pub(crate) lines: Journal<String>,
}

impl Bus for FakeBus {
    fn post(&self, _: Message) {}

    fn warn(&self, cause: &Error) {
        self.warnings.add(cause.to_string());
    }

    fn fail(&self, cause: &Error) {
        self.errors.add(cause.to_string());
    }

    fn latency_changed(&self) {
        self.latency_changes.add(());
    }

    fn is_logging(&self, _: Level) -> bool {
        self.is_logging.load(Relaxed)
    }

    fn log(&self, _: Level, _: &'static Location<'static>, text: fmt::Arguments) {
        self.lines.add(text.to_string());
    }
}
