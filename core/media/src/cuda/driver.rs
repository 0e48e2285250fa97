//! The driver, its errors and its contexts.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUpointer_attribute, CUresult};
use parking_lot::Mutex;

use super::Device;
use crate::{Result, error};

/// Calls a driver function, and names it in any error.
#[macro_export]
macro_rules! cuda_call {
    ($function:ident($($argument:expr),*)) => {
        $crate::cuda::checked(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(crate) use cuda_call as call;

pub fn checked(function: &str, result: CUresult) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        failure => Err(error!(Memory, "{function} failed with {failure:?}")),
    }
}

/// Opens the driver. Nothing else here may be called unless this succeeds.
pub fn check_driver() -> Result<()> {
    static DRIVER: LazyLock<Result<()>> = LazyLock::new(|| {
        // SAFETY: the library is the CUDA driver, and is called only if it is there.
        match unsafe { sys::is_culib_present().then(|| call!(cuInit(0))) } {
            Some(Ok(())) => Ok(()),
            Some(Err(cause)) => Err(error!(
                Memory,
                "CUDA memory needs a working NVIDIA driver and GPU, but {cause}"
            )),
            None => Err(error!(
                Memory,
                "CUDA memory needs the NVIDIA driver, but libcuda.so.1 is not installed"
            )),
        }
    });
    DRIVER.clone()
}

/// The driver's version of CUDA, and how many devices it has.
pub fn describe_driver() -> Result<String> {
    check_driver()?;
    let (mut version, mut devices) = (0, 0);
    // SAFETY: both calls only write through the pointers that they are given.
    unsafe {
        call!(cuDriverGetVersion(&mut version))?;
        call!(cuDeviceGetCount(&mut devices))?;
    }
    Ok(format!("driver for {}.{}, devices: {devices}", version / 1000, version % 1000 / 10))
}

/// A device's primary context, which is kept for the rest of the process's life.
pub fn primary_context(ordinal: i32) -> Result<usize> {
    static CONTEXTS: Mutex<BTreeMap<i32, usize>> = Mutex::new(BTreeMap::new());
    if let Some(context) = CONTEXTS.lock().get(&ordinal) {
        return Ok(*context);
    }
    check_driver()?;
    let (mut device, mut context) = (0, ptr::null_mut());
    // SAFETY: both calls only write through the pointers that they are given.
    unsafe {
        call!(cuDeviceGet(&mut device, ordinal))?;
        call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
    }
    CONTEXTS.lock().insert(ordinal, context as usize);
    Ok(context as usize)
}

/// Runs `work` with a context current, and leaves the thread as it was.
pub(crate) fn in_context<T>(context: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    check_driver()?;
    // SAFETY: the context outlives the memory that it came with.
    unsafe { call!(cuCtxPushCurrent_v2(context as _)) }?;
    let outcome = work();
    // SAFETY: this undoes the push.
    unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) }?;
    outcome
}

/// The device that holds an address.
pub fn ordinal_of(address: usize) -> Result<i32> {
    check_driver()?;
    let mut ordinal = 0_i32;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    // SAFETY: this attribute is an `int`, and any address may be asked about.
    unsafe { call!(cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address as u64)) }?;
    Ok(ordinal)
}

impl Device {
    /// Whether kernels of the primary context can use this memory at `address`.
    pub fn is_reachable(&self, address: usize) -> Result<bool> {
        let primary = primary_context(self.ordinal)?;
        if self.context == primary {
            return Ok(true);
        }
        in_context(primary, || {
            let mut seen = 0_u64;
            let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
            // SAFETY: this attribute is a device pointer, and any address may be asked about.
            let asked = unsafe {
                call!(cuPointerGetAttribute((&raw mut seen).cast(), attribute, address as u64))
            };
            Ok(asked.is_ok() && seen == address as u64)
        })
    }
}
