//! Copies frames to, from and within a device.

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};

use super::{Plane, View};
use crate::cuda::Stream;
use crate::cuda::driver::{call, in_context, primary_context};
use crate::{Result, error};

/// Runs `work`, which uses the per-thread stream, after all earlier work on
/// both views. It has finished when this returns.
pub fn with_device_stream(
    source: &View,
    target: &View,
    work: impl FnOnce(Stream) -> Result<()>,
) -> Result<()> {
    let devices = || [target.device(), source.device()].into_iter().flatten();
    for device in devices() {
        device.stream.map_or(Ok(()), |stream| stream.finish(device.context))?;
    }
    let context = primary_context(devices().next().map_or(0, |device| device.ordinal))?;
    // Work that fails halfway has left its first part under way.
    let outcome = in_context(context, || work(Stream::PER_THREAD));
    outcome.and(Stream::PER_THREAD.finish(context))
}

/// # Safety
///
/// As for [`View::copy_to`].
pub(super) unsafe fn copy(source: &View, target: &View) -> Result<()> {
    let kind = |view: &View| match view.device() {
        Some(_) => CUmemorytype::CU_MEMORYTYPE_DEVICE,
        None => CUmemorytype::CU_MEMORYTYPE_HOST,
    };
    let pitch = |plane: &Plane| match usize::try_from(plane.stride) {
        _ if plane.shape.rows <= 1 => Ok(plane.shape.row_bytes),
        Ok(pitch) if pitch >= plane.shape.row_bytes => Ok(pitch),
        _ => Err(error!(
            Memory,
            "rows that overlap or run backwards cannot be copied to or from a GPU"
        )),
    };
    with_device_stream(source, target, |stream| {
        for (from, to) in source.planes().iter().zip(target.planes()) {
            let plan = CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: kind(source),
                srcHost: from.address as _,
                srcDevice: from.address as u64,
                srcArray: std::ptr::null_mut(),
                srcPitch: pitch(from)?,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: kind(target),
                dstHost: to.address as _,
                dstDevice: to.address as u64,
                dstArray: std::ptr::null_mut(),
                dstPitch: pitch(to)?,
                WidthInBytes: from.shape.row_bytes,
                Height: from.shape.rows,
            };
            // SAFETY: the caller vouches for both planes, and `between` waits for the copy.
            unsafe { call!(cuMemcpy2DAsync_v2(&plan, stream.raw())) }?;
        }
        Ok(())
    })
}
