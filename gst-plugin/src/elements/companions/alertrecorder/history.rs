//! The latest frames, held so that no element upstream runs short of buffers.

use std::collections::VecDeque;

use gst::ClockTime;
use gst::glib::translate::from_glib_none;
use gst::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};

/// About what a buffer takes besides its pixels.
const OVERHEAD: u64 = 1024;

#[derive(Clone)]
pub(super) struct Frame {
    /// Its running time.
    pub(super) time: ClockTime,
    pub(super) buffer: gst::Buffer,
}

impl Frame {
    fn bytes(&self) -> u64 {
        self.buffer.size() as u64 + OVERHEAD
    }
}

#[derive(Default)]
pub(super) struct History {
    pub(super) frames: VecDeque<Frame>,
    bytes: u64,
}

impl History {
    /// Keeps `span` before the new frame. False if that would take more than `most_bytes`.
    pub(super) fn add(&mut self, frame: Frame, span: ClockTime, most_bytes: u64) -> bool {
        let (start, mut is_whole) = (frame.time.saturating_sub(span), true);
        self.bytes += frame.bytes();
        while let Some(oldest) = self.frames.front()
            && (oldest.time < start || self.bytes > most_bytes)
        {
            is_whole &= oldest.time < start;
            self.bytes -= oldest.bytes();
            self.frames.pop_front();
        }
        self.frames.push_back(frame);
        is_whole
    }
}

/// The buffer itself if nobody will wait for it, or else a copy in system memory.
pub(super) fn keep(buffer: &gst::Buffer, info: &VideoInfo) -> Result<gst::Buffer, String> {
    if can_hold(buffer) {
        return Ok(buffer.clone());
    }
    let copy = || {
        let mut copy = gst::Buffer::with_size(info.size())?;
        let source = VideoFrameRef::from_buffer_ref_readable(buffer, info)?;
        source.copy(&mut VideoFrameRef::from_buffer_ref_writable(copy.make_mut(), info)?)?;
        copy.make_mut().set_duration(buffer.duration());
        Ok(copy)
    };
    copy().map_err(|cause: gst::glib::BoolError| format!("cannot copy a frame: {cause}"))
}

/// False for cameras, hardware decoders and shared memory, whose pools are bounded.
fn can_hold(buffer: &gst::Buffer) -> bool {
    // SAFETY: a buffer holds a reference to its pool, which does not change while it is in use.
    let pool: Option<gst::BufferPool> = unsafe { from_glib_none((*buffer.as_ptr()).pool) };
    let is_bounded =
        |pool: &gst::BufferPool| pool.config().params().is_none_or(|(.., max)| max > 0);
    let is_own = |memory: &gst::MemoryRef| {
        memory.is_type("SystemMemory") && !memory.flags().contains(gst::MemoryFlags::READONLY)
    };
    buffer.iter_memories().all(is_own)
        && !pool.as_ref().is_some_and(is_bounded)
        && buffer.iter_meta::<gst::ParentBufferMeta>().all(|meta| can_hold(&meta.parent_owned()))
}
