//! Makes the buffers that go downstream.

use pyml_host::Output;
use pyml_media::{Data, Result, Timing, View, error};

use super::mapped::Mapped;
use crate::caps::stream::StreamCaps;
use crate::meta;

/// Memory that only this can reach.
struct Exclusive(Data);

impl AsMut<[u8]> for Exclusive {
    fn as_mut(&mut self) -> &mut [u8] {
        self.0.as_mut_slice().expect("checked before it was wrapped")
    }
}

pub(crate) fn clock_time(nanoseconds: Option<u64>) -> Option<gst::ClockTime> {
    nanoseconds.and_then(|nanoseconds| nanoseconds.try_into().ok())
}

pub(crate) fn timing(buffer: &gst::BufferRef) -> Timing {
    Timing { pts: buffer.pts().map(u64::from), duration: buffer.duration().map(u64::from) }
}

pub(crate) fn gap_event(timing: Timing) -> Option<gst::Event> {
    Some(
        gst::event::Gap::builder(clock_time(timing.pts)?)
            .duration(clock_time(timing.duration))
            .build(),
    )
}

/// A class's output as a buffer in the usual layout of `stream`.
pub(crate) fn from_output(
    element: &gst::glib::WeakRef<gst::Element>,
    output: Output,
    stream: &StreamCaps,
) -> Result<gst::Buffer> {
    let Output { mut data, timing, analytics, discont, .. } = output;
    let len = stream.video.as_ref().map_or(data.view().bytes(), gst_video::VideoInfo::size);
    let mut buffer = if len == 0 {
        gst::Buffer::new()
    } else if let Some(pool) = &stream.pool {
        let ordinal = data.view().device().map_or(0, |device| device.ordinal);
        // SAFETY: the view holds as long as `data`.
        unsafe {
            fill(
                pool.acquire(element.upgrade().as_ref(), ordinal, &stream.caps, len)?,
                data.view(),
                stream,
            )
        }?
    } else if data.as_mut_slice().is_some_and(|bytes| bytes.len() == len) {
        gst::Buffer::from_mut_slice(Exclusive(data))
    } else {
        // SAFETY: the view holds as long as `data`.
        unsafe { copy(data.view(), stream, len) }?
    };
    let fresh = buffer.make_mut();
    fresh.set_pts(clock_time(timing.pts));
    fresh.set_duration(clock_time(timing.duration));
    if discont {
        fresh.set_flags(gst::BufferFlags::DISCONT);
    }
    meta::write(fresh, analytics);
    Ok(buffer)
}

/// # Safety
///
/// `view` must describe live memory.
unsafe fn copy(view: &View, stream: &StreamCaps, len: usize) -> Result<gst::Buffer> {
    // Padding is cleared, so that old heap contents never reach a file or a socket.
    let buffer = match view.bytes() == len {
        true => gst::Buffer::with_size(len)
            .map_err(|_| error!(Memory, "cannot allocate {len} bytes"))?,
        false => gst::Buffer::from_mut_slice(vec![0; len]),
    };
    // SAFETY: the caller vouches for the view.
    unsafe { fill(buffer, view, stream) }
}

/// # Safety
///
/// `view` must describe live memory.
unsafe fn fill(buffer: gst::Buffer, view: &View, stream: &StreamCaps) -> Result<gst::Buffer> {
    let mut target = Mapped::new(buffer);
    // SAFETY: the target is new, and mapped for writing.
    unsafe { view.copy_to(&target.map(stream, true)?) }?;
    Ok(target.take_buffer().expect("just made"))
}

/// Whether only an element that reads video metas would find the frame's rows.
pub(crate) fn has_own_layout(buffer: &gst::BufferRef, stream: &StreamCaps) -> bool {
    let metas = stream
        .video
        .as_ref()
        .filter(|_| stream.pool.is_none())
        .zip(buffer.meta::<gst_video::VideoMeta>());
    metas.is_some_and(|(info, meta)| {
        meta.stride() != info.stride() || meta.offset() != info.offset()
    })
}

/// The same frame in the usual layout of `stream`.
pub(crate) fn repack(buffer: gst::Buffer, stream: &StreamCaps) -> Result<gst::Buffer> {
    let mut source = Mapped::new(buffer.clone());
    let len = stream.video.as_ref().map_or(0, gst_video::VideoInfo::size);
    // SAFETY: the view holds as long as `source`.
    let mut packed = unsafe { copy(&source.map(stream, false)?, stream, len) }?;
    let flags = gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS;
    buffer.copy_into(packed.make_mut(), flags, ..).map_err(|cause| error!(Memory, "{cause}"))?;
    copy_metas(&buffer, packed.make_mut(), |meta| !meta.has_tag::<gst::meta::tags::Memory>());
    Ok(packed)
}

/// Gives an output what still holds of the input that it replaces, such as a time code.
pub(crate) fn inherit(input: &gst::BufferRef, output: &mut gst::BufferRef, is_alike: bool) {
    if is_alike {
        // Field order and the like hold at any time.
        let mut kept = !(gst::ffi::GST_BUFFER_FLAG_LAST - 1);
        if timing(input) == timing(output) {
            // Key frames and the like. Only the input itself is known to be empty or cut off.
            let own =
                gst::BufferFlags::GAP | gst::BufferFlags::DISCONT | gst::BufferFlags::TAG_MEMORY;
            kept = !own.bits() & !(gst::ffi::GST_MINI_OBJECT_FLAG_LAST - 1);
            output.set_dts(input.dts());
        }
        // SAFETY: both buffers are live, and the output is writable. `flags` omits those of video.
        unsafe {
            (*output.as_mut_ptr()).mini_object.flags |= (*input.as_ptr()).mini_object.flags & kept;
        }
    }
    let analytics = meta::get(output);
    copy_metas(input, output, |meta| {
        meta.tags().iter().all(|tag| is_alike && (tag == "video" || tag == "audio"))
    });
    if is_alike {
        meta::inherit(input, output);
    }
    meta::write(output, analytics);
}

fn copy_metas(
    source: &gst::BufferRef,
    target: &mut gst::BufferRef,
    holds: impl Fn(&gst::MetaRef<gst::Meta>) -> bool,
) {
    for meta in source.iter_meta::<gst::Meta>().filter(holds) {
        // A meta that cannot be copied stays behind, as it does in any filter.
        let _ = meta.transform(target, &gst::meta::MetaTransformCopy::new(..));
    }
}
