//! What the driver needs of a backend, and what the two exchange.

use std::sync::Arc;

use pyml_media::{Analytics, Buffer, Data, Error, Format, Pad, Rotation, Segment, Size, Timing};

/// A framework's own types, which the driver carries and does not look into.
pub trait Backend: Sized + 'static {
    /// An input's memory, with the flags and metas that its outputs inherit.
    type Buffer: Buffer + Send + Sync;
    /// Where an input's results go: their caps, and their stream if it is one of several.
    type Route: Clone + Send;
    /// Anything else that must keep its place among the frames.
    type Event: Send;
    /// What tells upstream to stop.
    type Error: Send;

    fn input_format(buffer: &Self::Buffer) -> &Arc<Format>;

    /// What outputs on `src` must be. `None` for a sink.
    fn output_format(route: &Self::Route) -> Option<&Arc<Format>>;

    /// A second handle on an input's memory, for a class to read after the input has left.
    fn share(buffer: &Self::Buffer) -> Result<Self::Buffer, Error>;

    /// Readies an input for being kept while many more come: if its source has only a few buffers,
    /// it gets a copy of its memory. Returns `false` if that cannot be done. By default any can be kept.
    fn make_holdable(_buffer: &Self::Buffer) -> Result<bool, Error> {
        Ok(true)
    }

    /// The framework's code for an error. Any report has been made.
    fn flow_error(cause: &Error) -> Self::Error;
}

pub type Flow<B, T = ()> = Result<T, <B as Backend>::Error>;

/// A frame that arrives.
pub struct Input<B: Backend> {
    pub buffer: B::Buffer,
    pub route: B::Route,
    /// The number of the pad, or of the muxer's pad, that it came in on.
    pub stream: usize,
    pub timing: Timing,
    pub segment: Segment,
    pub rotation: Rotation,
    /// Whether its own source makes frames in real time, as a camera does.
    pub is_live: bool,
    /// A frame that has none is never late.
    pub running_time: Option<u64>,
    /// Whether data is missing between the last frame and this one.
    pub discont: bool,
    pub analytics: Option<Arc<Analytics>>,
}

impl<B: Backend> Input<B> {
    /// What the class is told of the frame.
    pub(super) fn format(&self) -> &Arc<Format> {
        self.rotation.upright.as_ref().unwrap_or_else(|| B::input_format(&self.buffer))
    }

    /// Nanoseconds until the next frame of its stream.
    pub(super) fn interval(&self) -> u64 {
        self.timing.period(self.format())
    }
}

/// One part of a muxer's batch.
pub enum Slot<B: Backend> {
    Frame(Input<B>),
    Event(B::Event),
    /// The event that closes the batch. Batches that wait for the class may be merged into the
    /// last of them, whose end then stands for all.
    End(B::Event),
}

/// Something that a class produced in a frame's place, or beside it.
pub struct Output {
    pub pad: Pad,
    pub data: Data,
    /// A video frame's size, which can differ from the last one's.
    pub size: Option<Size>,
    pub timing: Timing,
    /// Whether the class chose `timing.pts`.
    pub has_own_pts: bool,
    pub discont: bool,
    pub analytics: Option<Arc<Analytics>>,
}

/// A frame that was dropped for lateness, and the counts of the run so far.
pub struct Late {
    pub timing: Timing,
    pub running_time: u64,
    pub processed: u64,
    pub dropped: u64,
}

/// An element's way downstream. The driver calls it in stream order and without the GIL, so it
/// may block. After an error, the rest of that call's outputs are discarded.
pub trait Outlet<B: Backend> {
    /// Whether anything listens on `text_src`. By default, nothing does.
    fn has_text_src(&self) -> bool {
        false
    }

    /// Pushes an output, which stands for `input` unless it comes from `drain` or a source. For a
    /// frame that the class kept, that is what [`Buffer::metas`] gave.
    fn push(&mut self, route: &B::Route, input: Option<&B::Buffer>, output: Output) -> Flow<B>;

    /// Pushes an input itself, with the class's results. A source or a sink is never asked to.
    fn forward(
        &mut self,
        _route: &B::Route,
        _input: &B::Buffer,
        _analytics: Option<Arc<Analytics>>,
        _discont: bool,
    ) -> Flow<B> {
        Ok(())
    }

    /// Tells downstream not to wait for data in this time. By default it is not told.
    fn gap(&mut self, _route: &B::Route, _pad: Pad, _timing: Timing) -> Flow<B> {
        Ok(())
    }

    /// Sends an event on. By default it ends here.
    fn event(&mut self, _event: B::Event) -> Flow<B> {
        Ok(())
    }

    /// Keeps downstream from hearing of the end of one of a muxer's streams, since the class may
    /// have more for it when it drains. By default all streams end together.
    fn keep_open(&mut self, _stream: usize) {}

    /// Tells the application of a late frame, at once and so out of order. By default it is not told.
    fn late(&mut self, _late: Late) {}
}

/// The outlet of a sink, and of calls that have no results.
pub struct NoOutlet;

impl<B: Backend> Outlet<B> for &NoOutlet {
    fn push(&mut self, _: &B::Route, _: Option<&B::Buffer>, _: Output) -> Flow<B> {
        Ok(())
    }
}
