//! The driver, its errors and its contexts.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUpointer_attribute, CUresult};
use parking_lot::Mutex;

use super::Device;
use crate::{Result, error};

/// Calls a driver function, and names it in any error.
///
/// cudarc gives only the function's type. Its own wrappers return an enum, which cannot hold
/// the codes that drivers newer than it have.
#[macro_export]
macro_rules! cuda_call {
    ($function:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::OnceLock<$crate::Result<usize>> = std::sync::OnceLock::new();
        let name = stringify!($function);
        let model: unsafe fn($($crate::cuda_call!(@any $argument)),*) -> _ =
            cudarc::driver::sys::$function;
        match ADDRESS.get_or_init(|| $crate::cuda::symbol(name)) {
            Ok(address) => {
                let function = $crate::cuda::Signature::at(model, *address);
                $crate::cuda::checked(name, function($($argument),*))
            }
            Err(cause) => Err(cause.clone()),
        }
    }};
    (@any $argument:expr) => { _ };
}
pub(crate) use cuda_call as call;

/// The type of one of cudarc's functions.
pub trait Signature {
    /// The driver's own function, whose result is a plain number.
    type Raw;

    /// # Safety
    ///
    /// `address` must be that of the driver's function of the same name.
    unsafe fn at(self, address: usize) -> Self::Raw;
}

macro_rules! signatures {
    ($(($($argument:ident),*))*) => {$(
        impl<$($argument),*> Signature for unsafe fn($($argument),*) -> CUresult {
            type Raw = unsafe extern "C" fn($($argument),*) -> c_int;

            unsafe fn at(self, address: usize) -> Self::Raw {
                // SAFETY: the caller vouches for the address.
                unsafe { std::mem::transmute::<usize, Self::Raw>(address) }
            }
        }
    )*};
}
signatures! { () (A) (A, B) (A, B, C) (A, B, C, D, E, F, G, H, I, J, K) }

/// The address of a driver function.
///
/// # Safety
///
/// The driver must be installed.
pub unsafe fn symbol(name: &str) -> Result<usize> {
    // SAFETY: the caller vouches for the library, which stays open.
    let found = unsafe { sys::culib().get::<usize>(name.as_bytes()) };
    found.map(|address| *address).map_err(|_| error!(Memory, "the NVIDIA driver lacks {name}"))
}

pub fn checked(function: &str, code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let ask = |name| {
        type Describe = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
        let mut text = ptr::null();
        // SAFETY: the code came from the driver, where both functions have this type. They give
        // a C string, or null for a code that they do not know.
        unsafe {
            std::mem::transmute::<usize, Describe>(symbol(name).ok()?)(code, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    };
    let name = ask("cuGetErrorName").unwrap_or_else(|| format!("code {code}"));
    let meaning = ask("cuGetErrorString").map_or(String::new(), |text| format!(" ({text})"));
    Err(error!(Memory, "{function} failed with {name}{meaning}"))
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
