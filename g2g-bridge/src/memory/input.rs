//! An input frame, while the driver has it.

use std::sync::Arc;

use g2g_core::meta::{PlaneLayout, WallClockMeta};
use g2g_core::{Frame, FrameMetaSet, FrameTiming, MemoryDomain, Transform};
use parking_lot::Mutex;
use pyml_media::cuda::Device;
use pyml_media::{
    Analytics, Error, Format, Metas, Owner, Plane, Result, Segment, Timing, View, error,
};

use super::device;
use super::output::{self, system};
use crate::caps::stream::{StreamCaps, is_on_device};
use crate::compat::file_throttle;
use crate::meta;

/// Outputs take times and metas from it while a hook still has its memory.
pub(crate) struct InputFrame {
    /// Boxed, since this is moved many times on its way to the hook.
    held: Box<Mutex<Held>>,
    /// The number of the input, or of the muxer's input, that it came from.
    pub(crate) index: usize,
    pub(crate) caps: Arc<StreamCaps>,
    pub(crate) timing: FrameTiming,
    capture_time: Option<u64>,
    pub(crate) on_device: bool,
    /// What its metas say.
    pub(crate) analytics: Option<Arc<Analytics>>,
    /// Whether it may be pushed downstream after the call.
    pub(crate) may_forward: bool,
}

struct Held {
    frame: Frame,
    /// Why a frame that Python kept could not be copied, and so cannot be pushed.
    lost: Option<Error>,
}

pub(crate) fn timing(timing: &FrameTiming) -> Timing {
    Timing { pts: timing.pts(), duration: Some(timing.duration_ns).filter(|length| *length > 0) }
}

pub(crate) fn segment(segment: &g2g_core::Segment) -> Segment {
    let g2g_core::Segment { start, stop, rate, applied_rate, time, base, .. } = *segment;
    Segment { start, stop, time, base: base as i64, rate, applied_rate }
}

impl InputFrame {
    /// Reads the frame's analytics too.
    pub(crate) fn new(frame: Frame, caps: Arc<StreamCaps>, index: usize) -> Self {
        let on_device = is_on_device(&frame.domain);
        let analytics = meta::read(&frame.meta, caps.format.geometry());
        let capture_time =
            frame.meta.get::<WallClockMeta>().and_then(|it| it.unix_nanos.try_into().ok());
        let (timing, held) = (frame.timing, Box::new(Mutex::new(Held { frame, lost: None })));
        Self { held, index, caps, timing, capture_time, on_device, analytics, may_forward: false }
    }

    pub(crate) fn format(&self) -> &Arc<Format> {
        self.caps.format_in(self.on_device)
    }

    pub(crate) fn metas(&self) -> FrameMetaSet {
        let mut metas = self.held.lock().frame.meta.clone();
        file_throttle::take_permit(&mut metas);
        metas
    }

    #[inline]
    pub(crate) fn with_metas<T>(&self, work: impl FnOnce(&mut FrameMetaSet) -> T) -> T {
        work(&mut self.held.lock().frame.meta)
    }

    /// The new image is in system memory, with tight rows.
    pub(crate) fn replace_image(&mut self, image: MemoryDomain, caps: Arc<StreamCaps>) {
        let frame = &mut self.held.get_mut().frame;
        frame.meta.propagate(Transform::Scale);
        (frame.domain, self.caps) = (image, caps);
    }

    /// The image in system memory with tight rows, for as long as anyone likes. It is shared
    /// with the frame if that has it so.
    pub(crate) fn keep(&self) -> Result<MemoryDomain> {
        {
            let Frame { domain, meta, .. } = &mut self.held.lock().frame;
            if matches!(domain, MemoryDomain::System(_)) && meta.get::<PlaneLayout>().is_none() {
                domain.make_shareable();
                return Ok(domain.share());
            }
        }
        // SAFETY: the view holds as long as `self`.
        unsafe { output::copy(&pyml_media::Buffer::map(self, false)?) }
    }

    /// The same memory, which whoever writes to it from now on has to copy.
    pub(crate) fn share(&self) -> Self {
        let frame = &mut self.held.lock().frame;
        frame.domain.make_shareable();
        let mut shared = frame.share();
        file_throttle::take_permit(&mut shared.meta);
        Self::new(shared, self.caps.clone(), self.index)
    }

    /// Gives a surface of one of g2g's decoders back at once, and has a copy in its place.
    pub(crate) fn release_surface(&self) -> Result<()> {
        let memory = &mut self.held.lock().frame.domain;
        if matches!(memory, MemoryDomain::Cuda(buffer) if device::is_foreign(buffer)?) {
            *memory = self.copy(memory)?;
        }
        Ok(())
    }

    /// The frame to push, whose memory is a copy if Python kept the original.
    pub(crate) fn take(&self) -> Result<Frame> {
        let Held { frame, lost } = &mut *self.held.lock();
        let empty = Frame::new(system(Box::default()), self.timing, 0);
        lost.take().map_or_else(|| Ok(std::mem::replace(frame, empty)), Err)
    }

    fn copy(&self, memory: &MemoryDomain) -> Result<MemoryDomain> {
        let MemoryDomain::Cuda(buffer) = memory else {
            return Ok(system(memory.as_system_slice().unwrap_or_default().into()));
        };
        let size = self.format().geometry().map(|geometry| geometry.size).unwrap_or_default();
        // SAFETY: the view holds as long as `buffer`.
        unsafe { device::copy(&device::view(buffer, self.format())?, size) }
    }

    fn view(&self, meta: &FrameMetaSet, address: usize, len: usize) -> Result<View> {
        let Some(video) = self.format().video() else {
            // An empty slice's address is not aligned for every type of sample.
            return Ok(View::flat(address.max(align_of::<u64>()), len));
        };
        let caps = &self.format().caps;
        let pixel = video.pixel.ok_or_else(|| error!(Memory, "cannot map a frame as {caps}"))?;
        let mut view = View::tight(address, pixel.shapes(video.geometry.size));
        if let Some(layout) = meta.get::<PlaneLayout>() {
            view = View::new(view.planes().iter().enumerate().map(|(index, tight)| {
                layout.plane(index).map_or(*tight, |plane| Plane {
                    address: address.saturating_add(plane.offset),
                    stride: plane.stride as isize,
                    shape: tight.shape,
                })
            }));
        }
        let fits = |plane: &Plane| {
            let last_row =
                (plane.stride as usize).saturating_mul(plane.shape.rows.saturating_sub(1));
            let end = plane.address.saturating_add(last_row).saturating_add(plane.shape.row_bytes);
            end <= address + len
        };
        if !view.planes().iter().all(fits) {
            return Err(error!(Memory, "a frame of {len} bytes does not hold an image of {caps}"));
        }
        Ok(view)
    }
}

// SAFETY: the bytes are on the heap or a device, so they stay where they are when
// `surrender` moves their holder. Shared bytes are copied before they are written.
unsafe impl pyml_media::Buffer for InputFrame {
    fn map(&self, writable: bool) -> Result<View> {
        let Frame { domain: memory, meta, .. } = &mut self.held.lock().frame;
        if let MemoryDomain::SystemView(strided) = memory {
            *memory = system(strided.materialize());
        }
        if matches!(memory, MemoryDomain::Cuda(buffer) if writable && device::is_shared(buffer)) {
            *memory = self.copy(memory)?;
        }
        let (address, len) = match &mut *memory {
            MemoryDomain::Cuda(buffer) => return device::view(buffer, self.format()),
            MemoryDomain::System(slice) if writable => {
                let bytes = slice.as_mut_slice();
                (bytes.as_mut_ptr() as usize, bytes.len())
            }
            MemoryDomain::System(slice) => {
                (slice.as_slice().as_ptr() as usize, slice.as_slice().len())
            }
            other => {
                return Err(error!(
                    Memory,
                    "a class cannot read a frame in {:?} memory; put a download ahead of it",
                    other.kind()
                ));
            }
        };
        self.view(meta, address, len)
    }

    fn device(&self) -> Option<Device> {
        match &self.held.lock().frame.domain {
            MemoryDomain::Cuda(buffer) => Some(device::of(buffer)),
            _ => None,
        }
    }

    fn is_shared(&self) -> bool {
        match &self.held.lock().frame.domain {
            MemoryDomain::System(slice) => !slice.is_uniquely_held(),
            MemoryDomain::Cuda(buffer) => device::is_shared(buffer),
            _ => true,
        }
    }

    fn capture_time(&self) -> Option<u64> {
        self.capture_time
    }

    fn audio_bytes(&self) -> Option<usize> {
        self.held.lock().frame.domain.as_system_slice().map(<[u8]>::len)
    }

    fn metas(&self) -> Option<Metas> {
        let mut empty = Frame::new(system(Box::default()), self.timing, 0);
        empty.meta = Self::metas(self);
        Some(Arc::new(Self::new(empty, self.caps.clone(), self.index)))
    }

    fn surrender(&self) -> Owner {
        let Held { frame, lost } = &mut *self.held.lock();
        let copy = self
            .may_forward
            .then(|| self.copy(&frame.domain).map_err(|cause| *lost = Some(cause)).ok());
        Box::new(std::mem::replace(
            &mut frame.domain,
            copy.flatten().unwrap_or_else(|| system(Box::default())),
        ))
    }
}
