//! GStreamer's CUDA memory: finding it in a buffer, and making buffers of it.

mod context;
mod library;

use std::ffi::c_void;

use gst::glib::translate::*;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_media::cuda::{Device, Stream};
use pyml_media::{Result, error};

use self::context::Context;
pub(crate) use self::context::answer_query;
use self::library::library;

/// `GST_MAP_CUDA`, which maps to a device address.
pub(crate) const MAP_FLAG: u32 = 1 << 17;

/// The start of `GstCudaMemory`.
#[repr(C)]
struct CudaMemory {
    parent: gst::ffi::GstMemory,
    context: *mut gst::ffi::GstObject,
}

/// The buffer's memory, if it is all one CUDA memory. System memory would take
/// [`MAP_FLAG`] too, and several memories would be merged, each giving a host address.
fn memory(buffer: &gst::BufferRef) -> Option<(*mut CudaMemory, Context)> {
    let memory = (buffer.n_memory() == 1)
        .then(|| buffer.peek_memory(0))
        .filter(|memory| memory.is_type("gst.cuda.memory"))?;
    let memory = memory.as_ptr().cast::<CudaMemory>().cast_mut();
    // SAFETY: memory of this type is a `GstCudaMemory`, which holds a reference to its context.
    Some((memory, Context(unsafe { from_glib_none((*memory).context) })))
}

/// Where a buffer is, if it is in CUDA memory. Nothing is mapped.
pub(crate) fn device_of(buffer: &gst::BufferRef) -> Option<Device> {
    let ((memory, context), library) = (memory(buffer)?, library().ok()?);
    let stream = library.streams.and_then(|(of_memory, handle)| {
        // SAFETY: the memory is live. The second function takes the first's answer, even NULL.
        let stream: *mut c_void = unsafe { handle(of_memory(memory.cast())) };
        (!stream.is_null()).then_some(Stream(stream as usize))
    });
    Some(Device { ordinal: context.ordinal(), context: context.handle(library), stream })
}

/// Whether frames in CUDA memory can be used here.
pub(crate) fn check() -> Result<()> {
    library().map(drop)
}

fn new_pool(context: &Context, caps: &gst::Caps, size: u32) -> Result<gst::BufferPool> {
    // SAFETY: the context is live, and the new pool is ours.
    let pool: gst::BufferPool =
        unsafe { from_glib_full((library()?.pool_new)(context.0.as_ptr())) };
    let mut config = pool.config();
    config.set_params(Some(caps), size, 0, 0);
    config.add_option(gst_video::BUFFER_POOL_OPTION_VIDEO_META);
    pool.set_config(config)
        .map_err(|_| error!(Memory, "GStreamer has no CUDA memory for {caps}"))?;
    Ok(pool)
}

/// Gives upstream a pool in the shared context, if it wants one and has been offered none.
pub(crate) fn propose_pool(element: &gst::Element, query: &mut gst::query::Allocation) {
    let (Some(caps), true) = query.get_owned() else { return };
    let is_cuda =
        caps.features(0).is_some_and(|features| features.contains(pyml_media::caps::CUDA_MEMORY));
    let offer = || {
        let size = gst_video::VideoInfo::from_caps(&caps).ok()?.size() as u32;
        let pool = new_pool(&Context::held_by(element)?, &caps, size).ok()?;
        Some((pool.config().params()?.1, pool))
    };
    if let Some((size, pool)) =
        (is_cuda && query.allocation_pools().len() == 0).then(offer).flatten()
    {
        query.add_allocation_pool(Some(&pool), size, 0, 0);
    }
}

/// The buffers for one stream of a class's own images.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Option<gst::BufferPool>>);

impl Pool {
    /// The first call chooses the context: the element's, or else the primary one of `ordinal`.
    pub(crate) fn acquire(
        &self,
        element: Option<&gst::Element>,
        ordinal: i32,
        caps: &gst::Caps,
        size: usize,
    ) -> Result<gst::Buffer> {
        let failed = |cause: &dyn std::fmt::Display| {
            error!(Memory, "cannot allocate CUDA memory for {caps}: {cause}")
        };
        let pool = match &mut *self.0.lock() {
            Some(pool) => pool.clone(),
            unset => {
                let context = element
                    .and_then(Context::held_by)
                    .map_or_else(|| Context::primary(ordinal), Ok)?;
                let pool = new_pool(&context, caps, size as u32)?;
                pool.set_active(true).map_err(|cause| failed(&cause))?;
                unset.insert(pool).clone()
            }
        };
        pool.acquire_buffer(None).map_err(|cause| failed(&cause))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Buffers that are still out are freed as they come back.
        self.0.get_mut().take().map(|pool| pool.set_active(false));
    }
}
