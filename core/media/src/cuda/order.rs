//! Orders Python's work on a frame against the pipeline's.

use std::collections::BTreeMap;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use parking_lot::Mutex;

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

    pub fn raw(self) -> CUstream {
        self.0 as _
    }

    /// Whether the default stream of its context waits for it without being told.
    fn is_blocking(self) -> Result<bool> {
        let mut flags = 0;
        // SAFETY: the stream is live, and the call only writes the flags.
        unsafe { call!(cuStreamGetFlags(self.raw(), &mut flags)) }?;
        Ok(flags & CUstream_flags::CU_STREAM_NON_BLOCKING as u32 == 0)
    }

    /// Waits for the work that the stream has now.
    pub fn finish(self, context: usize) -> Result<()> {
        // SAFETY: the stream is live, and belongs to the context.
        in_context(context, || unsafe { call!(cuStreamSynchronize(self.raw())) })
    }
}

/// Makes the work given to `later` from now on wait for what `earlier` has now.
/// Each stream comes with its context. The host does not wait.
fn chain(earlier: (Stream, usize), later: (Stream, usize), primary: usize) -> Result<()> {
    /// Events of primary contexts, which never go away. One can be recorded
    /// again as soon as a stream has been told to wait for it.
    static SPARE: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

    let mut event = SPARE.lock().remove(&earlier.1).unwrap_or(0) as CUevent;
    // SAFETY: both streams are live. An event may be destroyed while a stream still waits for it.
    in_context(earlier.1, || unsafe {
        if event.is_null() {
            call!(cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        }
        let wait = || call!(cuStreamWaitEvent(later.0.raw(), event, 0));
        let chained = call!(cuEventRecord(event, earlier.0.raw()))
            .and_then(|()| if later.1 == earlier.1 { wait() } else { in_context(later.1, wait) });
        let surplus = match earlier.1 == primary {
            true => SPARE.lock().insert(primary, event as usize),
            false => Some(event as usize),
        };
        surplus.map_or(Ok(()), |event| call!(cuEventDestroy_v2(event as _))).and(chained)
    })
}

/// What Python may have under way on some memory, in the primary context.
#[derive(Debug, Default, Clone)]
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
                match device.stream {
                    Some(own)
                        if stream == Stream::LEGACY
                            && device.context == primary
                            && in_context(primary, || own.is_blocking())? =>
                    {
                        Ok(())
                    }
                    Some(own) => chain((own, device.context), (stream, primary), primary),
                    None => Ok(()),
                }
            }
            None => {
                self.untraced = true;
                device.stream.map_or(Ok(()), |own| own.finish(device.context))
            }
        }
    }

    /// Waits for what is under way now. The work may continue afterwards.
    pub fn wait(&self, device: &Device) -> Result<()> {
        let primary = primary_context(device.ordinal)?;
        if self.untraced {
            // SAFETY: a context is current.
            return in_context(primary, || unsafe { call!(cuCtxSynchronize()) });
        }
        self.streams.iter().try_for_each(|stream| stream.finish(primary))
    }

    /// Gives the memory back to the pipeline. If it has a stream, that waits in the host's place.
    pub fn end(self, device: &Device) -> Result<()> {
        let Some(own) = device.stream.filter(|_| !self.untraced) else { return self.wait(device) };
        let primary = primary_context(device.ordinal)?;
        let hand_over = |stream| chain((stream, primary), (own, device.context), primary);
        self.streams.into_iter().try_for_each(hand_over)
    }
}
