//! Lends a GStreamer buffer to the core.

use std::mem::MaybeUninit;
use std::sync::Arc;

use gst::ffi::{GST_MAP_READ, GST_MAP_READWRITE, GstMapInfo};
use gst::glib::translate::*;
use gst_video::ffi::{GST_VIDEO_FRAME_MAP_FLAG_NO_REF, GstVideoFrame};
use parking_lot::Mutex;
use pyml_host::Parcel;
use pyml_media::cuda::Device;
use pyml_media::{Frame, Owner, Plane, Result, View, error};

use super::{cuda, output};
use crate::caps::stream::StreamCaps;
use crate::meta;

enum Map {
    Picture(Box<GstVideoFrame>),
    Bytes(GstMapInfo),
}

/// A buffer, and the mapping of its memory once there is one.
pub(crate) struct Mapped {
    buffer: Option<gst::Buffer>,
    map: Option<Map>,
}

// SAFETY: a mapping may be undone from any thread, and shared access reaches only the buffer.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Mapped {
    pub(crate) fn new(buffer: gst::Buffer) -> Self {
        Self { buffer: Some(buffer), map: None }
    }

    /// The view holds until this is dropped or gives its buffer back.
    pub(crate) fn map(&mut self, stream: &StreamCaps, writable: bool) -> Result<View> {
        let unmappable = || error!(Memory, "cannot map a buffer as {}", stream.caps);
        let buffer = self.buffer.as_mut().filter(|_| self.map.is_none()).ok_or_else(unmappable)?;
        let (flags, raw) = match writable {
            true => (GST_MAP_READWRITE, buffer.make_mut().as_mut_ptr()),
            false => (GST_MAP_READ, buffer.as_ptr().cast_mut()),
        };
        let (Some(info), Some(video)) = (&stream.video, stream.format.video()) else {
            let mut map = MaybeUninit::uninit();
            // SAFETY: the buffer is live, and writable if the flags ask for that. Success fills `map`.
            let map = unsafe {
                (gst::ffi::gst_buffer_map(raw, map.as_mut_ptr(), flags) != 0)
                    .then(|| map.assume_init())
            };
            let map = map.ok_or_else(unmappable)?;
            self.map = Some(Map::Bytes(map));
            // An empty buffer maps to no address, which numpy would take as a request to allocate.
            return Ok(View::flat((map.data as usize).max(align_of::<u64>()), map.size));
        };

        let on_device = video.in_cuda_memory && cuda::device_of(buffer).is_some();
        let mut frame = Box::<GstVideoFrame>::new_uninit();
        // SAFETY: as above. The frame borrows the buffer, which `self` holds until it is unmapped.
        let frame = unsafe {
            let flags = flags
                | GST_VIDEO_FRAME_MAP_FLAG_NO_REF
                | if on_device { cuda::MAP_FLAG } else { 0 };
            (gst_video::ffi::gst_video_frame_map(
                frame.as_mut_ptr(),
                info.to_glib_none().0,
                raw,
                flags,
            ) != 0)
                .then(|| frame.assume_init())
        };
        let len = buffer.size();
        let too_small =
            || error!(Memory, "a buffer of {len} bytes does not hold a picture of {}", stream.caps);
        let frame = frame.ok_or_else(too_small)?;
        let (addresses, strides, offsets) = (frame.data, frame.info.stride, frame.info.offset);
        self.map = Some(Map::Picture(frame));
        let shapes = video.pixel.ok_or_else(unmappable)?.shapes(video.geometry.size);
        let view = View::new(shapes.enumerate().map(|(index, shape)| Plane {
            address: addresses[index] as usize,
            stride: strides[index] as isize,
            shape,
        }));
        let fits = view.planes().iter().zip(offsets).all(|(plane, offset)| {
            let last_row =
                offset.checked_add_signed(plane.stride * (plane.shape.rows as isize - 1));
            last_row.is_some_and(|last_row| last_row.max(offset) + plane.shape.row_bytes <= len)
        });
        // Mapping shared memory for writing has replaced it, so ask again where it is.
        fits.then(|| view.on(on_device.then(|| cuda::device_of(buffer)).flatten()))
            .ok_or_else(too_small)
    }

    fn unmap(&mut self) {
        // SAFETY: each mapping is of this buffer, and is undone once.
        unsafe {
            match (&mut self.map, &self.buffer) {
                (Some(Map::Picture(frame)), _) => {
                    gst_video::ffi::gst_video_frame_unmap(&raw mut **frame)
                }
                (Some(Map::Bytes(map)), Some(buffer)) => {
                    gst::ffi::gst_buffer_unmap(buffer.as_mut_ptr(), map)
                }
                _ => {}
            }
        }
        self.map = None;
    }

    pub(crate) fn take_buffer(&mut self) -> Option<gst::Buffer> {
        self.unmap();
        self.buffer.take()
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.unmap();
    }
}

/// An input of one call. Outputs take flags and metas from it while it is lent.
pub(crate) struct InputBuffer {
    held: Mutex<Mapped>,
    pub(crate) stream: Arc<StreamCaps>,
    goes_on: bool,
}

impl InputBuffer {
    pub(crate) fn new(buffer: gst::Buffer, stream: &Arc<StreamCaps>, goes_on: bool) -> Self {
        Self { held: Mutex::new(Mapped::new(buffer)), stream: stream.clone(), goes_on }
    }

    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&gst::BufferRef) -> T) -> Option<T> {
        self.held.lock().buffer.as_deref().map(look)
    }

    /// The buffer that goes on, which is a copy if Python kept the original.
    pub(crate) fn take_buffer(&self) -> Result<gst::Buffer> {
        self.held
            .lock()
            .take_buffer()
            .ok_or_else(|| error!(Memory, "cannot copy a frame that the class kept"))
    }
}

/// The frame for a buffer from input number `stream`.
pub(crate) fn frame<'f>(lent: &'f mut &InputBuffer, stream: usize) -> Frame<'f> {
    let (timing, discont, analytics) = lent
        .inspect(|buffer| {
            (
                output::timing(buffer),
                buffer.flags().contains(gst::BufferFlags::DISCONT),
                meta::get(buffer),
            )
        })
        .unwrap_or_default();
    Frame { format: &lent.stream.format, buffer: lent, timing, discont, stream, analytics }
}

// SAFETY: `Mapped` keeps the memory mapped, and `surrender` hands that very
// mapping over. GStreamer copies shared memory when it is mapped for writing.
unsafe impl pyml_media::Buffer for &InputBuffer {
    fn map(&mut self, writable: bool) -> Result<View> {
        self.held.lock().map(&self.stream, writable)
    }

    fn device(&self) -> Option<Device> {
        self.inspect(cuda::device_of).flatten()
    }

    fn is_shared(&self) -> bool {
        let held = self.held.lock();
        held.buffer.as_ref().is_some_and(|one| !one.is_writable() || !one.is_all_memory_writable())
    }

    fn surrender(&mut self) -> Owner {
        let copy = self
            .inspect(|buffer| self.goes_on.then(|| buffer.copy_deep().ok()))
            .flatten()
            .flatten();
        Box::new(std::mem::replace(&mut *self.held.lock(), Mapped { buffer: copy, map: None }))
    }
}

/// A worker's hold on an input.
struct Shared(Arc<InputBuffer>);

/// [`frame`], for a worker.
pub(crate) fn parcel(lent: &Arc<InputBuffer>, stream: usize) -> Parcel {
    let mut borrowed = &**lent;
    let Frame { format, timing, discont, analytics, .. } = frame(&mut borrowed, stream);
    let (buffer, format) = (Box::new(Shared(lent.clone())), format.clone());
    Parcel { buffer, format, timing, discont, stream, analytics }
}

// SAFETY: as for `&InputBuffer`, which this keeps alive.
unsafe impl pyml_media::Buffer for Shared {
    fn map(&mut self, writable: bool) -> Result<View> {
        (&*self.0).map(writable)
    }

    fn device(&self) -> Option<Device> {
        (&*self.0).device()
    }

    fn is_shared(&self) -> bool {
        (&*self.0).is_shared()
    }

    fn surrender(&mut self) -> Owner {
        (&*self.0).surrender()
    }
}
