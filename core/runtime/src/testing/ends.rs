//! The two neighbours of an element under test: frames on their way in, and on their way out.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::{Contract, Host, Parcel, TEXT_CAPS, Target};
use pyml_media::cuda::Device;
use pyml_media::{
    Analytics, Block, Buffer, Format, Media, Outlet, Output, Owner, Pad, Result, Timing, View,
};
use pyo3::prelude::*;

use super::negotiation;
use crate::class::observer::plain;
use crate::memory::lease::Memory;
use crate::pyml_hooks::Frame;

/// A frame in memory of its own, which a test and a class never share.
pub(super) struct Piece {
    block: Arc<Block>,
    pub(super) format: Arc<Format>,
    timing: Timing,
    analytics: Option<Arc<Analytics>>,
}

impl Piece {
    /// # Safety
    ///
    /// `view` must describe live memory.
    pub(super) unsafe fn copy(
        view: &View,
        format: Arc<Format>,
        timing: Timing,
        analytics: Option<Arc<Analytics>>,
    ) -> Result<Self> {
        let block = Block::new(view.shapes());
        // SAFETY: the caller vouches for the view, and the block is new.
        unsafe { view.copy_to(block.view()) }?;
        Ok(Self { block: block.into(), format, timing, analytics })
    }

    pub(super) fn of_frame(frame: &Bound<Frame>) -> PyResult<Self> {
        let (memory, format, timing) = frame.get().contents()?;
        let analytics = Frame::analytics(frame)?;
        // SAFETY: the memory's lease holds its view.
        unsafe { Self::copy(&memory.view, format.clone(), timing, analytics) }.map_err(plain)
    }

    pub(super) fn into_frame(self) -> Frame {
        let memory = Memory {
            format: Some(self.format.clone()),
            ..Memory::held(*self.block.view(), Box::new(self.block))
        };
        Frame::detached(memory, self.format, self.timing, self.analytics)
    }

    fn parcel(&self, stream: usize) -> Parcel {
        let (format, analytics) = (self.format.clone(), self.analytics.clone());
        let buffer = Box::new(Lent(self.block.clone()));
        Parcel { buffer, format, timing: self.timing, discont: false, stream, analytics }
    }
}

struct Lent(Arc<Block>);

// SAFETY: the block lives as long as any holder. Its `Piece` is read only after the call.
unsafe impl Buffer for Lent {
    fn map(&mut self, _: bool) -> Result<View> {
        Ok(*self.0.view())
    }

    fn device(&self) -> Option<Device> {
        None
    }

    fn surrender(&mut self) -> Owner {
        Box::new(self.0.clone())
    }
}

/// Gives the frames of one input the times that they do not bring.
#[derive(Default)]
pub(super) struct Clock {
    start: u64,
    /// Frames or samples since `start`, so that rounding never adds up.
    count: u64,
}

impl Clock {
    pub(super) fn stamp(&mut self, frame: &mut Piece) {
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

/// Keeps what an element sends.
pub(super) struct Downstream {
    role: Role,
    pub(super) format: Option<Arc<Format>>,
    pub(super) arrivals: Vec<(Pad, Result<Piece>)>,
}

/// The frames of one call with the index of their input, and the format of its results.
pub(super) type Call = (Vec<(usize, Piece)>, Option<Arc<Format>>);

impl Downstream {
    pub(super) fn new(role: Role) -> Self {
        Self { role, format: None, arrivals: Vec::new() }
    }

    /// How many frames have come from `src`.
    pub(super) fn count(&self) -> usize {
        self.arrivals.iter().filter(|(pad, _)| *pad == Pad::Src).count()
    }

    /// Has the host make the calls, and takes their results.
    pub(super) fn serve(
        &mut self,
        host: &Host,
        contract: &Contract,
        calls: Vec<Call>,
    ) -> Result<()> {
        let parcels = |inputs: &[(usize, Piece)]| -> Vec<_> {
            inputs.iter().map(|(stream, piece)| piece.parcel(*stream)).collect()
        };
        let mut tickets = Vec::new();
        if contract.plan.has_crew() {
            for (inputs, format) in &calls {
                self.format.clone_from(format);
                tickets.push(host.submit(parcels(inputs), Target::of(self))?);
            }
            host.hurry();
        }
        let mut tickets = tickets.into_iter();
        for (inputs, format) in calls {
            self.format = format;
            let (forward, analytics) = match tickets.next() {
                Some(ticket) => host.collect(ticket, self)?,
                None => {
                    let mut parcels = parcels(&inputs);
                    let mut frames: Vec<_> = parcels.iter_mut().map(Parcel::frame).collect();
                    (host.process(&mut frames, self)?, frames.swap_remove(0).analytics)
                }
            };
            if forward && self.role != Role::Sink {
                // The class may have kept the memory, so a copy goes on.
                let Piece { block, format, timing, .. } = &inputs[0].1;
                // SAFETY: the block owns its view.
                let copy = unsafe { Piece::copy(block.view(), format.clone(), *timing, analytics) };
                self.arrivals.push((Pad::Src, copy));
            }
        }
        Ok(())
    }
}

impl Outlet for Downstream {
    fn format(&self) -> Option<Arc<Format>> {
        self.format.clone()
    }

    fn has_text_src(&self) -> bool {
        self.role == Role::Transform
    }

    fn push(&mut self, Output { pad, data, size, timing, analytics }: Output) -> ControlFlow<()> {
        let format = match (pad, &self.format) {
            (Pad::Src, Some(format)) => negotiation::sized(format, size),
            _ => Format::parse(TEXT_CAPS).map(Arc::new),
        };
        // SAFETY: `data` holds the view's owner.
        let copy = format
            .and_then(|format| unsafe { Piece::copy(data.view(), format, timing, analytics) });
        self.arrivals.push((pad, copy));
        ControlFlow::Continue(())
    }

    fn gap(&mut self, _: Pad, _: Timing) {}
}
