//! The capsule of the DLPack protocol.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use pyml_media::Sample;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::memory::layout::ArrayLayout;
use crate::memory::lease::MemoryLease;

/// `kDLCUDA`.
pub(super) const CUDA: i32 = 2;
/// `kDLUInt`.
const UNSIGNED: u8 = 1;
/// `kDLFloat`.
const FLOAT: u8 = 2;
/// A consumer renames the capsule when it takes the tensor over.
const UNCLAIMED: &CStr = c"dltensor";

/// `DLManagedTensor`, followed by what it points to.
#[repr(C)]
struct Managed {
    data: usize,
    device: [i32; 2],
    rank: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
    manager: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),

    own_shape: [i64; 4],
    own_strides: [i64; 4],
    lease: Arc<MemoryLease>,
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `capsule` boxed it, and its one owner calls this once.
    drop(unsafe { Box::from_raw(managed) });
}

unsafe extern "C" fn delete_if_unclaimed(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the live capsule. Under its first name it still owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNCLAIMED.as_ptr()) != 0 {
            delete(ffi::PyCapsule_GetPointer(capsule, UNCLAIMED.as_ptr()).cast());
        }
    }
}

pub(super) fn capsule<'py>(
    py: Python<'py>,
    array_layout: &ArrayLayout,
    ordinal: i32,
    lease: Arc<MemoryLease>,
) -> PyResult<Bound<'py, PyAny>> {
    let item = array_layout.sample.bytes() as isize;
    // DLPack counts strides in elements, and knows only the machine's byte order.
    if array_layout.sample == Sample::U16Be
        || array_layout.strides.iter().any(|stride| stride % item != 0)
    {
        return Err(PyBufferError::new_err(
            "DLPack cannot describe this plane; use __cuda_array_interface__",
        ));
    }
    let managed = Box::into_raw(Box::new(Managed {
        data: array_layout.address,
        device: [CUDA, ordinal],
        rank: array_layout.rank as i32,
        type_code: if matches!(array_layout.sample, Sample::F16 | Sample::F32) {
            FLOAT
        } else {
            UNSIGNED
        },
        bits: 8 * item as u8,
        lanes: 1,
        shape: std::ptr::null_mut(),
        strides: std::ptr::null_mut(),
        byte_offset: 0,
        manager: std::ptr::null_mut(),
        deleter: delete,
        own_shape: array_layout.shape.map(|len| len as i64),
        own_strides: array_layout.strides.map(|stride| (stride / item) as i64),
        lease,
    }));
    // SAFETY: the box stays where it is until `delete`. The capsule owns it, unless it cannot be made.
    unsafe {
        (*managed).shape = (&raw mut (*managed).own_shape).cast();
        (*managed).strides = (&raw mut (*managed).own_strides).cast();
        let capsule =
            ffi::PyCapsule_New(managed.cast(), UNCLAIMED.as_ptr(), Some(delete_if_unclaimed));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed))
    }
}
