//! A test's frames, as the driver takes and gives them.

use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::{Backend, Input, Outlet, Output, TEXT_CAPS};
use pyml_media::cuda::Device;
use pyml_media::{
    Analytics, Block, Buffer, Data, Error, Format, Media, MediaTimes, Owner, Pad, Result, Segment,
    Timing, View,
};
use pyo3::prelude::*;

use super::negotiation;
use crate::class::observer::plain;
use crate::memory::lease::Memory;
use crate::pyml_hooks::Frame;

/// A frame in memory of its own, which a test and a class never share.
#[derive(Clone)]
pub(super) struct TestFrame {
    block: Arc<Block>,
    pub(super) format: Arc<Format>,
    timing: Timing,
    /// With no stream time, that is `pts`.
    pub(super) times: MediaTimes,
    analytics: Option<Arc<Analytics>>,
}

impl TestFrame {
    /// # Safety
    ///
    /// `view` must describe live memory.
    unsafe fn copy(
        view: &View,
        format: Arc<Format>,
        timing: Timing,
        analytics: Option<Arc<Analytics>>,
    ) -> Result<Self> {
        let block = Block::new(view.shapes());
        // SAFETY: the caller vouches for the view, and the block is new.
        unsafe { view.copy_to(block.view()) }?;
        Ok(Self { block: block.into(), format, timing, times: MediaTimes::default(), analytics })
    }

    pub(super) fn of_data(
        data: &Data,
        format: Arc<Format>,
        timing: Timing,
        analytics: Option<Arc<Analytics>>,
    ) -> Result<Self> {
        // SAFETY: the view is valid as long as `data`.
        unsafe { Self::copy(data.view(), format, timing, analytics) }
    }

    pub(super) fn of_frame(frame: &Bound<Frame>) -> PyResult<Self> {
        let (memory, format, timing) = frame.get().contents()?;
        let analytics = Frame::analytics(frame)?;
        // SAFETY: the memory's lease holds its view.
        let copy = unsafe { Self::copy(&memory.view, format.clone(), timing, analytics) };
        Ok(Self { times: frame.get().times, ..copy.map_err(plain)? })
    }

    fn segment(&self) -> Segment {
        Segment::default().with_stream_time(self.timing.pts, self.times.stream_time)
    }

    /// The times of an output that stands for this frame.
    fn times_at(&self, pts: Option<u64>) -> MediaTimes {
        MediaTimes { stream_time: pts.and_then(|it| self.segment().stream_time(it)), ..self.times }
    }

    /// Its results must be of the format `route`.
    pub(super) fn into_input(mut self, stream: usize, route: Option<Arc<Format>>) -> Input<Test> {
        let (timing, segment, analytics) = (self.timing, self.segment(), self.analytics.take());
        Input {
            buffer: self,
            route,
            stream,
            timing,
            segment,
            rotation: Default::default(),
            is_live: false,
            running_time: None,
            discont: false,
            analytics,
        }
    }

    pub(super) fn into_frame(self) -> Frame {
        let times =
            MediaTimes { stream_time: self.times.stream_time.or(self.timing.pts), ..self.times };
        let memory = Memory {
            format: Some(self.format.clone()),
            ..Memory::held(*self.block.view(), Box::new(self.block))
        };
        Frame::detached(memory, self.format, self.timing, times, self.analytics)
    }
}

// SAFETY: the block lives as long as any holder. It is read only after the call.
unsafe impl Buffer for TestFrame {
    fn map(&self, _: bool) -> Result<View> {
        Ok(*self.block.view())
    }

    fn device(&self) -> Option<Device> {
        None
    }

    fn capture_time(&self) -> Option<u64> {
        self.times.capture_time
    }

    fn audio_bytes(&self) -> Option<usize> {
        Some(self.block.view().bytes())
    }

    fn surrender(&self) -> Owner {
        Box::new(self.block.clone())
    }
}

/// Gives the frames of one input the times that they do not bring.
#[derive(Default)]
pub(super) struct Timestamper {
    start: u64,
    /// Frames or samples since `start`, so that rounding never adds up.
    count: u64,
}

impl Timestamper {
    pub(super) fn stamp(&mut self, frame: &mut TestFrame) {
        if let Some(start) = frame.timing.pts {
            *self = Self { start, count: 0 };
        }
        let time_of = |count| match &frame.format.media {
            Media::Video(video) => video.time_of(count),
            Media::Audio(audio) => Some(audio.time_of(count)),
            Media::Text | Media::Bytes => None,
        };
        let begin = time_of(self.count).unwrap_or(0);
        self.count += match &frame.format.media {
            Media::Audio(audio) => (frame.block.view().bytes() / audio.frame_bytes()) as u64,
            _ => 1,
        };
        let (pts, given) = (self.start.saturating_add(begin), frame.timing.duration);
        let duration = given.or(time_of(self.count).map(|end| end - begin));
        frame.timing = Timing { pts: Some(pts), duration };
        if let Some(duration) = given {
            *self = Self { start: pts.saturating_add(duration), count: 0 };
        }
    }
}

pub(super) struct Test;

impl Backend for Test {
    type Buffer = TestFrame;
    type Route = Option<Arc<Format>>;
    type Event = ();
    type Error = Error;

    fn input_format(buffer: &TestFrame) -> &Arc<Format> {
        &buffer.format
    }

    fn output_format(route: &Self::Route) -> Option<&Arc<Format>> {
        route.as_ref()
    }

    fn share(buffer: &TestFrame) -> Result<TestFrame> {
        Ok(buffer.clone())
    }

    fn flow_error(cause: &Error) -> Error {
        cause.clone()
    }
}

/// Keeps copies of what an element pushes, since the class may have kept the memory.
pub(super) struct Collector {
    pub(super) role: Role,
    pub(super) frames: Vec<TestFrame>,
    pub(super) texts: Vec<TestFrame>,
}

impl Outlet<Test> for Collector {
    fn has_text_src(&self) -> bool {
        self.role == Role::Transform
    }

    fn push(
        &mut self,
        route: &Option<Arc<Format>>,
        input: Option<&TestFrame>,
        output: Output,
    ) -> Result<()> {
        let Output { pad, data, size, timing, analytics, .. } = output;
        let (list, format) = match (pad, route) {
            (Pad::Src, Some(format)) => (&mut self.frames, negotiation::sized(format, size)?),
            _ => (&mut self.texts, Format::parse(TEXT_CAPS)?.into()),
        };
        let times = input.map(|input| input.times_at(timing.pts)).unwrap_or_default();
        let copy = TestFrame::of_data(&data, format, timing, analytics);
        copy.map(|copy| list.push(TestFrame { times, ..copy }))
    }

    fn forward(
        &mut self,
        _: &Option<Arc<Format>>,
        input: &TestFrame,
        analytics: Option<Arc<Analytics>>,
        _: bool,
    ) -> Result<()> {
        // SAFETY: the block owns its view.
        let copy = unsafe {
            TestFrame::copy(input.block.view(), input.format.clone(), input.timing, analytics)
        };
        copy.map(|copy| self.frames.push(TestFrame { times: input.times, ..copy }))
    }
}
