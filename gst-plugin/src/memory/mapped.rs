//! Maps a buffer's memory, as a video frame or as plain bytes.

use gst::ffi::{GST_MAP_READ, GST_MAP_READWRITE, GstMapInfo};
use gst::glib::translate::*;
use gst_video::ffi::{GST_VIDEO_FRAME_MAP_FLAG_NO_REF, GstVideoFrame};
use pyml_media::{Error, Plane, Result, View, error};

use super::cuda;
use crate::caps::stream::StreamCaps;

/// Each is boxed, since a mapping is moved several times on its way to the hook.
enum Map {
    Video(Box<GstVideoFrame>),
    Bytes(Box<GstMapInfo>),
}

/// A buffer, and the mapping of its memory once there is one.
pub(crate) struct Mapped {
    pub(super) buffer: Option<gst::Buffer>,
    map: Option<Map>,
}

// SAFETY: a mapping may be undone from any thread, and shared access reaches only the buffer.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Mapped {
    pub(crate) fn new(buffer: impl Into<Option<gst::Buffer>>) -> Self {
        Self { buffer: buffer.into(), map: None }
    }

    /// The view holds until this is dropped, maps again or gives its buffer back.
    pub(crate) fn map(&mut self, stream: &StreamCaps, writable: bool) -> Result<View> {
        let unmappable = || error!(Memory, "cannot map a buffer as {}", stream.caps);
        self.unmap();
        let buffer = self.buffer.as_mut().ok_or_else(unmappable)?;
        let (flags, raw) = match writable {
            true => {
                // Downstream would take a buffer that is marked as silence for silent still.
                let buffer = buffer.make_mut();
                buffer.unset_flags(gst::BufferFlags::GAP);
                (GST_MAP_READWRITE, buffer.as_mut_ptr())
            }
            false => (GST_MAP_READ, buffer.as_ptr().cast_mut()),
        };
        let (Some(info), Some(video)) = (&stream.video, stream.format.video()) else {
            let mut map = Box::<GstMapInfo>::new_uninit();
            // SAFETY: the buffer is live, and writable if the flags ask for that. Success fills `map`.
            let map = unsafe {
                (gst::ffi::gst_buffer_map(raw, map.as_mut_ptr(), flags) != 0)
                    .then(|| map.assume_init())
            };
            let map = map.ok_or_else(unmappable)?;
            let (address, len) = (map.data as usize, map.size);
            self.map = Some(Map::Bytes(map));
            // An empty buffer maps to no address, which numpy would take as a request to allocate.
            return Ok(View::flat(address.max(align_of::<u64>()), len));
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
        let too_small = || too_small(len, info, stream);
        let frame = frame.ok_or_else(too_small)?;
        let (addresses, strides, offsets) = (frame.data, frame.info.stride, frame.info.offset);
        self.map = Some(Map::Video(frame));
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
                (Some(Map::Video(frame)), _) => {
                    gst_video::ffi::gst_video_frame_unmap(&raw mut **frame)
                }
                (Some(Map::Bytes(map)), Some(buffer)) => {
                    gst::ffi::gst_buffer_unmap(buffer.as_mut_ptr(), &raw mut **map)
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

#[cold]
fn too_small(len: usize, info: &gst_video::VideoInfo, stream: &StreamCaps) -> Error {
    error!(
        Memory,
        "a buffer of {len} bytes does not hold an image of {}, which takes {} bytes with a stride \
         of {:?}; pad each row to its stride, or attach a GstVideoMeta with the buffer's own",
        stream.caps,
        info.size(),
        info.stride()
    )
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.unmap();
    }
}
