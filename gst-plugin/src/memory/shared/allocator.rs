//! A `GstAllocator` of memory that worker processes can map.

use std::ptr;

use gst::glib::translate::*;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{ffi, glib};
use parking_lot::Mutex;
use pyml_host::remote::SharedBlock;

use super::CAT;

/// A block starts on a page, so it has the alignment that this mask asks for.
const MOST_ALIGNED: usize = 4095;

glib::wrapper! {
    pub(super) struct SharedAllocator(ObjectSubclass<Allocator>) @extends gst::Allocator, gst::Object;
}

#[repr(C)]
struct Memory {
    memory: ffi::GstMemory,
    address: *mut u8,
    /// `None` in a part of another memory, which holds its parent.
    block: Option<SharedBlock>,
}

#[derive(Default)]
pub(super) struct Allocator {
    /// Blocks to use again, since new pages cost more than a copy. A pool discards a buffer
    /// whose memory is still shared, and the copy of a shared frame is made outside any pool.
    spare: Mutex<Vec<SharedBlock>>,
}

#[glib::object_subclass]
impl ObjectSubclass for Allocator {
    const NAME: &'static str = "GstPymlSharedAllocator";
    type Type = SharedAllocator;
    type ParentType = gst::Allocator;

    fn instance_init(object: &glib::subclass::InitializingObject<Self>) {
        // SAFETY: the object is an allocator, which nothing else has yet.
        let allocator = unsafe { &mut *object.as_ptr().cast::<ffi::GstAllocator>() };
        allocator.mem_type = c"PymlSharedMemory".as_ptr();
        allocator.mem_map = Some(map);
        allocator.mem_unmap = Some(unmap);
        allocator.mem_share = Some(share);
    }
}

impl ObjectImpl for Allocator {}

impl GstObjectImpl for Allocator {}

impl Allocator {
    fn block(&self, len: usize) -> Option<SharedBlock> {
        // Those of another size are freed on the way.
        let spare = std::iter::from_fn(|| self.spare.lock().pop()).find(|block| block.suits(len));
        spare.or_else(|| {
            gst::debug!(CAT, imp = self, "allocating {len} bytes of shared memory");
            let warn = |cause: &_| gst::warning!(CAT, imp = self, "no shared memory: {cause}");
            SharedBlock::new(len).inspect_err(warn).ok()
        })
    }
}

// SAFETY: each memory is a `Memory` whose block has its greatest size, and is freed once.
unsafe impl AllocatorImpl for Allocator {
    unsafe fn alloc(&self, size: usize, params: &gst::AllocationParams) -> *mut ffi::GstMemory {
        let (flags, prefix, padding) = (params.flags(), params.prefix(), params.padding());
        let len = size.checked_add(prefix).and_then(|len| len.checked_add(padding));
        let len = len.filter(|len| params.align() <= MOST_ALIGNED && isize::try_from(*len).is_ok());
        let Some((len, block)) = len.and_then(|len| Some((len, self.block(len)?))) else {
            // SAFETY: the parameters are live. The default allocator's memory is copied to workers.
            return unsafe {
                ffi::gst_allocator_alloc(ptr::null_mut(), size, params.as_ptr().cast_mut())
            };
        };
        let address = block.address();
        // SAFETY: both ranges are in the block, which nothing else has. The allocator is live.
        unsafe {
            if flags.contains(gst::MemoryFlags::ZERO_PREFIXED) {
                address.write_bytes(0, prefix);
            }
            if flags.contains(gst::MemoryFlags::ZERO_PADDED) {
                address.add(prefix + size).write_bytes(0, padding);
            }
            let allocator = self.obj().upcast_ref::<gst::Allocator>().as_ptr();
            let (memory, flags) = (new_memory(address, Some(block)), flags.into_glib());
            let (parent, align) = (ptr::null_mut(), params.align());
            ffi::gst_memory_init(memory, flags, allocator, parent, len, align, prefix, size);
            memory
        }
    }

    unsafe fn free(&self, memory: *mut ffi::GstMemory) {
        // SAFETY: it came from `new_memory`, and this was its last reference.
        let memory = unsafe { Box::from_raw(memory.cast::<Memory>()) };
        self.spare.lock().extend(memory.block);
    }
}

/// It is yet to be initialised by GStreamer.
fn new_memory(address: *mut u8, block: Option<SharedBlock>) -> *mut ffi::GstMemory {
    // SAFETY: the struct has only numbers, pointers and optional functions.
    let memory = unsafe { std::mem::zeroed() };
    Box::into_raw(Box::new(Memory { memory, address, block })).cast()
}

unsafe extern "C" fn map(
    memory: *mut ffi::GstMemory,
    _: usize,
    _: ffi::GstMapFlags,
) -> glib::ffi::gpointer {
    // SAFETY: GStreamer gives an allocator only its own live memory.
    unsafe { (*memory.cast::<Memory>()).address.cast() }
}

unsafe extern "C" fn unmap(_: *mut ffi::GstMemory) {}

/// A `size` of -1 is all the rest.
unsafe extern "C" fn share(
    whole: *mut ffi::GstMemory,
    offset: isize,
    size: isize,
) -> *mut ffi::GstMemory {
    // SAFETY: as in `map`. Initialising the part gives it a reference to the parent.
    unsafe {
        let ffi::GstMemory { allocator, parent, maxsize, align, .. } = *whole;
        let part = new_memory((*whole.cast::<Memory>()).address, None);
        let flags = (*whole).mini_object.flags | ffi::GST_MINI_OBJECT_FLAG_LOCK_READONLY;
        let parent = if parent.is_null() { whole } else { parent };
        let size = usize::try_from(size).unwrap_or((*whole).size.wrapping_sub_signed(offset));
        let offset = (*whole).offset.wrapping_add_signed(offset);
        ffi::gst_memory_init(part, flags, allocator, parent, maxsize, align, offset, size);
        part
    }
}
