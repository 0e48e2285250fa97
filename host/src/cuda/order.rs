//! Orders Python's work on a frame against the pipeline's.

use std::ptr;

use cudarc::driver::sys::{CUevent_flags, CUstream};

use super::Device;
use super::driver::{call, in_context, primary_context};
use crate::Result;

/// A `CUstream`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Stream {
    /// The default stream of the current context.
    pub const LEGACY: Self = Self(1);
    /// The calling thread's own stream.
    pub const PER_THREAD: Self = Self(2);

    pub(super) fn raw(self) -> CUstream {
        self.0 as _
    }

    pub(super) fn finish(self, context: usize) -> Result<()> {
        // SAFETY: the stream is live, and belongs to the context.
        in_context(context, || unsafe { call!(cuStreamSynchronize(self.raw())) })
    }
}

/// Makes the work given to `later` from now on wait for what `earlier` has now.
/// Each stream comes with its context. The host does not wait.
fn chain(earlier: (Stream, usize), later: (Stream, usize)) -> Result<()> {
    let mut event = ptr::null_mut();
    // SAFETY: both streams are live. An event may be destroyed while a stream still waits for it.
    in_context(earlier.1, || unsafe {
        call!(cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        let chained = call!(cuEventRecord(event, earlier.0.raw())).and_then(|()| {
            in_context(later.1, || call!(cuStreamWaitEvent(later.0.raw(), event, 0)))
        });
        call!(cuEventDestroy_v2(event)).and(chained)
    })
}

/// What Python may have under way on some memory, in the primary context.
#[derive(Debug, Default)]
pub struct Work {
    streams: Vec<Stream>,
    /// Whether the memory went to a library that does not tell its stream.
    untraced: bool,
}

impl Work {
    /// Work that may be on any stream.
    pub fn untraced() -> Self {
        Self { streams: Vec::new(), untraced: true }
    }

    /// Readies the memory for use on `stream`, or on any stream if that is not known.
    pub fn begin(&mut self, device: &Device, stream: Option<Stream>) -> Result<()> {
        // The per-thread stream may be another thread's than the one that ends the work.
        match stream.filter(|stream| *stream != Stream::PER_THREAD) {
            Some(stream) if self.streams.contains(&stream) => Ok(()),
            Some(stream) => {
                self.streams.push(stream);
                let primary = primary_context(device.ordinal)?;
                device.stream.map_or(Ok(()), |own| chain((own, device.context), (stream, primary)))
            }
            None => {
                self.untraced = true;
                device.stream.map_or(Ok(()), |own| own.finish(device.context))
            }
        }
    }

    /// Gives the memory back to the pipeline. If it has a stream, that waits in the host's place.
    pub fn end(self, device: &Device) -> Result<()> {
        if self.streams.is_empty() && !self.untraced {
            return Ok(());
        }
        let primary = primary_context(device.ordinal)?;
        if self.untraced {
            // SAFETY: a context is current.
            return in_context(primary, || unsafe { call!(cuCtxSynchronize()) });
        }
        self.streams.into_iter().try_for_each(|stream| match device.stream {
            Some(own) => chain((stream, primary), (own, device.context)),
            None => stream.finish(primary),
        })
    }
}
