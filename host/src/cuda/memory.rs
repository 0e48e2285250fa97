//! Allocates and copies device memory.

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype};

use super::driver::{call, in_context, primary_context};
use super::{Device, Stream};
use crate::{Plane, Result, View, error};

#[derive(Debug)]
pub(crate) struct Allocation {
    pub(crate) address: usize,
    pub(crate) device: Device,
}

impl Allocation {
    pub(crate) fn new(ordinal: i32, len: usize) -> Result<Self> {
        let (device, mut address) = (Device::primary(ordinal)?, 0);
        // SAFETY: the call only writes the address.
        in_context(device.context, || unsafe { call!(cuMemAlloc_v2(&mut address, len.max(1))) })?;
        Ok(Self { address: address as usize, device })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and the driver waits for work that uses it.
        // The call fails only once the driver has shut down, and freed everything.
        let _ =
            in_context(self.device.context, || unsafe { call!(cuMemFree_v2(self.address as u64)) });
    }
}

/// Runs `work`, which uses the per-thread stream, after all earlier work on
/// both views. It has finished when this returns.
pub(super) fn between(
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
pub(crate) unsafe fn copy(source: &View, target: &View) -> Result<()> {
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
    between(source, target, |stream| {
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
