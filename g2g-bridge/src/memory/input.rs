//! Lends a g2g frame's memory to the core, and wraps the memory that it gives back.

use std::ffi::c_void;
use std::sync::Arc;

use g2g_core::meta::PlaneLayout;
use g2g_core::{FrameMetaSet, FrameTiming, MemoryDomain, SystemSlice};
use parking_lot::Mutex;
use pyml_media::cuda::Device;
use pyml_media::{Data, Error, Format, Owner, Plane, Result, Timing, View, error};

use super::device;

pub(crate) struct InputMemory<'a> {
    pub(crate) memory: &'a mut MemoryDomain,
    pub(crate) meta: &'a FrameMetaSet,
    pub(crate) format: &'a Format,
    pub(crate) goes_on: bool,
    /// Why a frame that Python kept could not be copied, and so cannot go on.
    pub(crate) lost: Option<Error>,
}

pub(crate) fn timing(timing: &FrameTiming) -> Timing {
    Timing { pts: timing.pts(), duration: Some(timing.duration_ns).filter(|length| *length > 0) }
}

impl InputMemory<'_> {
    fn copy(&self) -> Result<MemoryDomain> {
        let MemoryDomain::Cuda(buffer) = &*self.memory else {
            return Ok(system(self.memory.as_system_slice().unwrap_or_default().into()));
        };
        let size = self.format.geometry().map(|geometry| geometry.size).unwrap_or_default();
        // SAFETY: the view holds as long as `buffer`.
        unsafe { device::copy(&device::view(buffer, self.format)?, size) }
    }

    fn view(&self, address: usize, len: usize) -> Result<View> {
        let Some(video) = self.format.video() else {
            // An empty slice's address is not aligned for every type of sample.
            return Ok(View::flat(address.max(align_of::<u64>()), len));
        };
        let caps = &self.format.caps;
        let pixel = video.pixel.ok_or_else(|| error!(Memory, "cannot map a frame as {caps}"))?;
        let mut view = View::tight(address, pixel.shapes(video.geometry.size));
        if let Some(layout) = self.meta.get::<PlaneLayout>() {
            view = View::new(view.planes().iter().enumerate().map(|(index, tight)| {
                layout.plane(index).map_or(*tight, |plane| Plane {
                    address: address.saturating_add(plane.offset),
                    stride: plane.stride as isize,
                    shape: tight.shape,
                })
            }));
        }
        let fits = |plane: &Plane| {
            let last_row =
                (plane.stride as usize).saturating_mul(plane.shape.rows.saturating_sub(1));
            let end = plane.address.saturating_add(last_row).saturating_add(plane.shape.row_bytes);
            end <= address + len
        };
        if !view.planes().iter().all(fits) {
            return Err(error!(Memory, "a frame of {len} bytes does not hold a picture of {caps}"));
        }
        Ok(view)
    }
}

// SAFETY: the bytes are on the heap or a device, so they stay where they are when
// `surrender` moves their holder. Shared bytes are copied before they are written.
unsafe impl pyml_media::Buffer for InputMemory<'_> {
    fn map(&mut self, writable: bool) -> Result<View> {
        if let MemoryDomain::SystemView(strided) = self.memory {
            *self.memory = system(strided.materialize());
        }
        if matches!(self.memory, MemoryDomain::Cuda(buffer) if writable && device::is_shared(buffer))
        {
            *self.memory = self.copy()?;
        }
        let (address, len) = match &mut *self.memory {
            MemoryDomain::Cuda(buffer) => return device::view(buffer, self.format),
            MemoryDomain::System(slice) if writable => {
                let bytes = slice.as_mut_slice();
                (bytes.as_mut_ptr() as usize, bytes.len())
            }
            MemoryDomain::System(slice) => {
                (slice.as_slice().as_ptr() as usize, slice.as_slice().len())
            }
            other => {
                return Err(error!(
                    Memory,
                    "a class cannot read a frame in {:?} memory; put a download ahead of it",
                    other.kind()
                ));
            }
        };
        self.view(address, len)
    }

    fn device(&self) -> Option<Device> {
        match &*self.memory {
            MemoryDomain::Cuda(buffer) => Some(device::of(buffer)),
            _ => None,
        }
    }

    fn is_shared(&self) -> bool {
        match &*self.memory {
            MemoryDomain::System(slice) => !slice.is_uniquely_held(),
            MemoryDomain::Cuda(buffer) => device::is_shared(buffer),
            _ => true,
        }
    }

    fn surrender(&mut self) -> Owner {
        let copy = self.goes_on.then(|| self.copy().map_err(|cause| self.lost = Some(cause)).ok());
        let copy = copy.flatten().unwrap_or_else(|| system(Box::default()));
        Box::new(std::mem::replace(self.memory, copy))
    }
}

/// A frame's memory, while a worker has it.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<Held>>);

struct Held {
    memory: MemoryDomain,
    meta: FrameMetaSet,
    format: Arc<Format>,
    goes_on: bool,
    lost: Option<Error>,
}

impl Shared {
    pub(crate) fn new(lent: InputMemory, format: Arc<Format>) -> Self {
        let memory = std::mem::replace(lent.memory, system(Box::default()));
        let (meta, goes_on) = (lent.meta.clone(), lent.goes_on);
        Self(Arc::new(Mutex::new(Held { memory, meta, format, goes_on, lost: None })))
    }

    fn with<T>(&self, work: impl FnOnce(&mut InputMemory) -> T) -> T {
        let Held { memory, meta, format, goes_on, lost } = &mut *self.0.lock();
        let mut lent = InputMemory { memory, meta, format, goes_on: *goes_on, lost: lost.take() };
        let outcome = work(&mut lent);
        *lost = lent.lost;
        outcome
    }

    /// The memory that goes on.
    pub(crate) fn take(self) -> Result<MemoryDomain> {
        self.with(|lent| {
            lent.lost.take().map_or(Ok(std::mem::replace(lent.memory, system(Box::default()))), Err)
        })
    }
}

// SAFETY: as for `InputMemory`. The memory is taken back only when the worker has finished with it.
unsafe impl pyml_media::Buffer for Shared {
    fn map(&mut self, writable: bool) -> Result<View> {
        self.with(|lent| lent.map(writable))
    }

    fn device(&self) -> Option<Device> {
        self.with(|lent| lent.device())
    }

    fn is_shared(&self) -> bool {
        self.with(|lent| lent.is_shared())
    }

    fn surrender(&mut self) -> Owner {
        self.with(|lent| lent.surrender())
    }
}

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
    let mut bytes = vec![0; view.bytes()].into_boxed_slice();
    // SAFETY: the view holds as long as `data`, and the target is new.
    unsafe { view.copy_to(&View::tight(bytes.as_mut_ptr() as usize, view.shapes())) }?;
    Ok(system(bytes))
}
