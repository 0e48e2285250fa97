//! Wraps a class's output as g2g's system memory.

use std::ffi::c_void;

use g2g_core::{MemoryDomain, SystemSlice};
use pyml_media::{Data, Owner, Result, View};

pub(crate) fn system(bytes: Box<[u8]>) -> MemoryDomain {
    MemoryDomain::System(SystemSlice::from_boxed(bytes))
}

/// A class's output in system memory, with tight rows. It is copied only if it must be.
pub(crate) fn adopt(mut data: Data) -> Result<MemoryDomain> {
    unsafe extern "C" fn free(owner: *mut c_void) {
        // SAFETY: g2g calls this once, with the box from below.
        drop(unsafe { Box::from_raw(owner.cast::<Owner>()) });
    }
    let view = *data.view();
    if data.as_mut_slice().is_some() {
        let owner = Box::into_raw(Box::new(data.into_owner())).cast();
        // SAFETY: the view is one run of bytes, holds until `free`, and is nobody else's.
        return Ok(MemoryDomain::System(unsafe {
            SystemSlice::from_foreign_exclusive(
                view.address() as _,
                view.bytes(),
                Some(free),
                owner,
            )
        }));
    }
    // SAFETY: the view holds as long as `data`.
    unsafe { copy(&view) }
}

/// # Safety
///
/// `view` must describe live memory.
pub(crate) unsafe fn copy(view: &View) -> Result<MemoryDomain> {
    let mut bytes = vec![0; view.bytes()].into_boxed_slice();
    // SAFETY: the caller vouches for the view, and the target is new.
    unsafe { view.copy_to(&View::tight(bytes.as_mut_ptr() as usize, view.shapes())) }?;
    Ok(system(bytes))
}
