//! Frames in g2g's CUDA memory domain, which holds NV12 and P010.

use std::fmt;
use std::sync::Arc;

use g2g_core::{CudaKeepAlive, MemoryDomain, OwnedCudaBuffer};
use pyml_media::cuda::{Device, primary_context};
use pyml_media::{Block, Data, Format, Owner, Plane, Result, Size, View, error};

use crate::compat::nvdec;

/// g2g has no streams: an element finishes with a frame before it hands it on.
pub(crate) fn of(buffer: &OwnedCudaBuffer) -> Device {
    Device { ordinal: buffer.device_ordinal, context: buffer.context as usize, stream: None }
}

/// Whether one of g2g's elements made it, each of which has a context of its own.
pub(crate) fn is_foreign(buffer: &OwnedCudaBuffer) -> Result<bool> {
    Ok(buffer.context as usize != primary_context(buffer.device_ordinal)?)
}

/// Holds as long as `buffer`.
pub(crate) fn view(buffer: &OwnedCudaBuffer, format: &Format) -> Result<View> {
    let (video, pixel) = format.video().and_then(|video| Some((video, video.pixel?))).unzip();
    let size = video.map(|video| video.geometry.size).unwrap_or_default();
    let planes = [(buffer.luma_ptr, buffer.luma_pitch), (buffer.chroma_ptr, buffer.chroma_pitch)];
    let is_held = size.width <= buffer.width && size.height <= buffer.height;
    let Some(pixel) = pixel.filter(|pixel| is_held && pixel.planes.len() == planes.len()) else {
        let (width, height, caps) = (buffer.width, buffer.height, &format.caps);
        return Err(error!(Memory, "a CUDA frame of {width}×{height} is not an image of {caps}"));
    };
    if is_foreign(buffer)? {
        nvdec::order::wait_for_picture(buffer)?;
    }
    let planes = pixel.shapes(size).zip(planes).map(|(shape, (address, pitch))| Plane {
        address: address as usize,
        stride: pitch as isize,
        shape,
    });
    Ok(View::new(planes).on(Some(of(buffer))))
}

/// Whether another frame has the same memory, as after a `tee`.
pub(crate) fn is_shared(buffer: &OwnedCudaBuffer) -> bool {
    // One count is the frame's, and one is this question's.
    Arc::strong_count(&buffer.keep_alive_arc()) > 2
}

/// A copy on the device of `view`, or on the first device for system memory.
///
/// # Safety
///
/// `view` must describe live memory.
pub(crate) unsafe fn copy(view: &View, size: Size) -> Result<MemoryDomain> {
    let device = view.device().map_or_else(|| Device::primary(0), Ok)?;
    let block = Block::reuse(None, view.shapes(), Some(device))?;
    let target = *block.view();
    // SAFETY: the caller vouches for the view, and the block is new.
    unsafe { view.copy_to(&target) }?;
    wrap(&target, size, Box::new(block))
}

/// A class's image as a frame on the device. It is copied only if it must be.
pub(crate) fn adopt(data: Data, size: Size) -> Result<MemoryDomain> {
    let is_finished = data.view().device().is_some_and(|device| device.stream.is_none());
    if data.is_exclusive() && is_finished && data.view().is_tight() {
        return wrap(&data.view().clone(), size, data.into_owner());
    }
    // SAFETY: the view holds as long as `data`.
    unsafe { copy(data.view(), size) }
}

fn wrap(view: &View, size: Size, owner: Owner) -> Result<MemoryDomain> {
    let ([luma, chroma], Some(device)) = (view.planes(), view.device()) else {
        return Err(error!(Memory, "g2g keeps only NV12 and P010_10LE in CUDA memory"));
    };
    Ok(MemoryDomain::Cuda(OwnedCudaBuffer::new(
        luma.address as u64,
        chroma.address as u64,
        luma.stride as u32,
        chroma.stride as u32,
        size.width,
        size.height,
        device.context as u64,
        device.ordinal,
        Arc::new(Keeper { _owner: owner }),
    )))
}

struct Keeper {
    _owner: Owner,
}

impl fmt::Debug for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keeper")
    }
}

impl CudaKeepAlive for Keeper {}
