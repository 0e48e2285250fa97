//! Runs the kernels of kernels.cu.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr;

use parking_lot::Mutex;
use pyml_media::cuda::call;
use pyml_media::{Result, View, with_device_stream};

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// Threads across and down in each block of threads.
const THREADS: (u32, u32) = (32, 8);

/// Runs a kernel on at least so many threads across and down, after all earlier
/// work on both views. It has finished when this returns.
///
/// # Safety
///
/// The kernel must take one such job, and stay inside the views, which must be live.
pub(crate) unsafe fn launch<Job>(
    kernel: &CStr,
    mut job: Job,
    (across, down): (u32, u32),
    [source, target]: [&View; 2],
) -> Result<()> {
    let ordinal = target.device().map_or(0, |device| device.ordinal);
    // SAFETY: the caller guarantees the job.
    with_device_stream(source, target, |stream| unsafe {
        let mut function = ptr::null_mut();
        call!(cuModuleGetFunction(&mut function, module(ordinal)? as _, kernel.as_ptr()))?;
        let mut arguments = [(&raw mut job).cast()];
        call!(cuLaunchKernel(
            function,
            across.div_ceil(THREADS.0),
            down.div_ceil(THREADS.1),
            1,
            THREADS.0,
            THREADS.1,
            1,
            0,
            stream.raw(),
            arguments.as_mut_ptr(),
            ptr::null_mut()
        ))
    })
}

/// The kernels, compiled for a device whose primary context is current.
fn module(ordinal: i32) -> Result<usize> {
    static MODULES: Mutex<BTreeMap<i32, usize>> = Mutex::new(BTreeMap::new());
    let mut modules = MODULES.lock();
    if let Some(module) = modules.get(&ordinal) {
        return Ok(*module);
    }
    let mut module = ptr::null_mut();
    // SAFETY: the text is PTX that ends with a NUL.
    unsafe { call!(cuModuleLoadData(&mut module, PTX.as_ptr().cast())) }?;
    Ok(*modules.entry(ordinal).or_insert(module as usize))
}
