//! An input buffer, while the driver has it.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_media::cuda::Device;
use pyml_media::{Metas, Owner, Result, View, error};

use super::mapped::Mapped;
use super::scarcity::is_scarce;
use super::{cuda, output};
use crate::caps::stream::StreamCaps;
use crate::meta::capture_time;

/// Outputs take flags and metas from it while a hook still has its memory.
pub(crate) struct InputBuffer {
    mapped: Mutex<Mapped>,
    pub(crate) caps: Arc<StreamCaps>,
    /// Whether it may be pushed downstream after the call.
    may_forward: bool,
    capture_time: Option<u64>,
    /// Behind a muxer, what its stream's events had said when it came.
    pub(crate) stream: Option<Arc<dyn Any + Send + Sync>>,
}

impl InputBuffer {
    pub(crate) fn new(buffer: gst::Buffer, caps: Arc<StreamCaps>, may_forward: bool) -> Self {
        let capture_time = capture_time::of(&buffer);
        Self {
            mapped: Mutex::new(Mapped::new(buffer)),
            caps,
            may_forward,
            capture_time,
            stream: None,
        }
    }

    pub(crate) fn of_stream(self, stream: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        Self { stream, ..self }
    }

    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&gst::BufferRef) -> T) -> Option<T> {
        self.mapped.lock().buffer.as_deref().map(look)
    }

    /// The same memory, which whoever writes to it from now on has to copy.
    pub(crate) fn share(&self) -> Self {
        let buffer = self.mapped.lock().buffer.clone().expect("it has not been pushed yet");
        Self::new(buffer, self.caps.clone(), false)
    }

    /// Has a copy in place of a buffer that its source needs back. Returns `false` if a copy
    /// would not be in the memory that the caps name.
    pub(crate) fn make_holdable(&self) -> Result<bool> {
        let mut mapped = self.mapped.lock();
        let Some(buffer) = mapped.buffer.as_ref().filter(|it| is_scarce(it)) else {
            return Ok(true);
        };
        let is_plain =
            self.caps.caps.features(0).is_none_or(|it| it.contains("memory:SystemMemory"));
        if !is_plain && cuda::device_of(buffer).is_none() {
            return Ok(false);
        }
        let mut copy =
            buffer.copy_deep().map_err(|it| error!(Memory, "cannot copy a frame: {it}"))?;
        while let Some(parent) = copy.make_mut().meta_mut::<gst::ParentBufferMeta>() {
            parent.remove().map_err(|cause| error!(Memory, "cannot copy a frame: {cause}"))?;
        }
        *mapped = Mapped::new(copy);
        Ok(true)
    }

    /// The buffer to push, which is a copy if Python kept the original.
    pub(crate) fn take_buffer(&self) -> Result<gst::Buffer> {
        let buffer = self.mapped.lock().take_buffer();
        buffer.ok_or_else(|| error!(Memory, "cannot copy a frame that the class kept"))
    }
}

// SAFETY: `Mapped` keeps the memory mapped, and `surrender` hands that very
// mapping over. GStreamer copies shared memory when it is mapped for writing.
unsafe impl pyml_media::Buffer for InputBuffer {
    fn map(&self, writable: bool) -> Result<View> {
        self.mapped.lock().map(&self.caps, writable)
    }

    fn device(&self) -> Option<Device> {
        self.inspect(cuda::device_of).flatten()
    }

    fn is_shared(&self) -> bool {
        let mapped = self.mapped.lock();
        mapped
            .buffer
            .as_ref()
            .is_some_and(|one| !one.is_writable() || !one.is_all_memory_writable())
    }

    fn is_from_bounded_pool(&self) -> bool {
        self.inspect(can_hold) == Some(false)
    }

    fn capture_time(&self) -> Option<u64> {
        self.capture_time
    }

    fn audio_bytes(&self) -> Option<usize> {
        self.inspect(gst::BufferRef::size)
    }

    fn metas(&self) -> Option<Metas> {
        let mut empty = gst::Buffer::new();
        self.inspect(|original| {
            let empty = empty.make_mut();
            empty.set_pts(original.pts());
            empty.set_duration(original.duration());
            output::inherit(original, empty, true);
        })?;
        Some(Arc::new(Self::new(empty, self.caps.clone(), false).of_stream(self.stream.clone())))
    }

    fn surrender(&self) -> Owner {
        let mut mapped = self.mapped.lock();
        let original = mapped.buffer.as_ref().filter(|_| self.may_forward);
        let copy = original.and_then(|buffer| buffer.copy_deep().ok());
        Box::new(std::mem::replace(&mut *mapped, Mapped::new(copy)))
    }
}

/// False for cameras, hardware decoders and shared memory, whose pools are bounded.
pub(crate) fn can_hold(buffer: &gst::BufferRef) -> bool {
    buffer.iter_memories().all(|memory| memory.is_type("SystemMemory")) && !is_scarce(buffer)
}
