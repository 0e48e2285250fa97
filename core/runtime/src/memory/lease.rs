//! Exposes frames' memory to Python, and makes it safe for Python to keep.
//!
//! Every Python object that can reach a frame's memory holds its [`MemoryLease`]. If
//! one still does when the hook is over, the lease takes the memory over.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pyml_host::runtime::{Disposition, Setup};
use pyml_media::cuda::{Device, Stream, Work};
use pyml_media::{
    Access, Block, DevicePool, Format, Frame, Metas, Owner, PixelFormat, Result, RgbLayout, View,
};
use pyml_vision::cuda::Nv12Conversion;
use pyo3::{Py, PyAny};

use super::spare_arrays::SpareArrays;
use crate::interpreter::gil;

#[derive(Default)]
pub(crate) struct MemoryLease {
    owner: OnceLock<Owner>,
    /// Those of the input, once it has been kept.
    pub(crate) metas: OnceLock<Option<Metas>>,
    pending: Mutex<Option<PendingWork>>,
    /// One pool serves all the leases of an input.
    tensor_pool: OnceLock<Arc<DevicePool>>,
    pub(crate) spare_arrays: SpareArrays,
    /// Whether the owner has device memory.
    on_device: AtomicBool,
    /// Set if that memory goes back to a pool of the pipeline's, which would not wait for Python.
    pooled_on: OnceLock<Device>,
}

/// The CUDA work that Python has queued on the memory.
struct PendingWork {
    device: Device,
    work: Work,
    /// The objects that keep its streams alive.
    stream_owners: Vec<Py<PyAny>>,
}

impl MemoryLease {
    /// Takes over the memory of `view`.
    fn hold(&self, view: &View, owner: Owner) {
        self.owner.get_or_init(|| owner);
        self.on_device.store(view.device().is_some(), Ordering::Relaxed);
    }

    pub(crate) fn begin_work(
        &self,
        device: &Device,
        stream: Option<Stream>,
        stream_owner: Option<Py<PyAny>>,
    ) -> Result<()> {
        let mut pending = self.pending.lock();
        let pending = pending.get_or_insert_with(|| PendingWork {
            device: *device,
            work: Work::default(),
            stream_owners: Vec::new(),
        });
        pending.stream_owners.extend(stream_owner);
        pending.work.begin(device, stream)
    }

    /// Waits for the work that Python has under way on the memory.
    pub(crate) fn await_work(&self) -> Result<()> {
        let pending =
            self.pending.lock().as_ref().map(|pending| (pending.work.clone(), pending.device));
        pending.map_or(Ok(()), |(work, device)| work.wait(&device))
    }

    pub(crate) fn tensor_pool(&self) -> &Arc<DevicePool> {
        self.tensor_pool.get_or_init(Arc::default)
    }

    /// Orders the next use of the memory after Python's work on it.
    pub(crate) fn end_work(&self) -> Result<()> {
        let pending = self.pending.lock().take();
        pending.map_or(Ok(()), |pending| pending.work.end(&pending.device))
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        let uses_device = *self.on_device.get_mut()
            || self.pending.get_mut().is_some()
            || self.tensor_pool.get().is_some();
        if uses_device {
            // Ending work and freeing memory can each wait for the whole device.
            gil::without(|| {
                // A driver that fails here fails the pipeline's next call too.
                let _ = self.end_work();
                // A tensor that was kept can have been used on any stream since its hook.
                let _ = self.pooled_on.get().map(|device| Work::untraced().wait(device));
                drop((self.owner.take(), self.tensor_pool.take()));
            });
        }
    }
}

/// A frame's memory as Python sees it. The view holds as long as the lease.
#[derive(Clone)]
pub(crate) struct Memory {
    pub(crate) view: View,
    pub(crate) writable: bool,
    pub(crate) lease: Arc<MemoryLease>,
    /// The stream's format, if the memory is an input's.
    pub(crate) format: Option<Arc<Format>>,
}

impl Memory {
    /// Writable memory that belongs to no pipeline.
    pub(crate) fn own(block: Block) -> Self {
        Self::held(*block.view(), Box::new(block))
    }

    /// The same, for a view that holds as long as `owner`.
    pub(crate) fn held(view: View, owner: Owner) -> Self {
        let lease = Arc::<MemoryLease>::default();
        lease.hold(&view, owner);
        Self { view, writable: true, lease, format: None }
    }
}

/// What an instance reuses from one call to the next, for one input.
#[derive(Default)]
struct InputSlot {
    lease: Arc<MemoryLease>,
    /// The pipeline's memory, while it is leased.
    mapped: Option<View>,
    writable: bool,
    /// A copy, which stands in for the pipeline's memory.
    private: Option<Block>,
    /// The image as NV12, which Python gets in place of either.
    converted: Option<(Block, Nv12Conversion)>,
}

impl InputSlot {
    fn fill(&mut self, frame: &mut Frame, plain_layout: bool, keeps: bool) -> Result<()> {
        let mapped = frame.buffer.map(self.writable)?;
        let video = frame.format.video().filter(|_| plain_layout && mapped.device().is_some());
        let conversion = video.and_then(|video| Some((RgbLayout::of(video.pixel?)?, video)));
        let needs_copy = match mapped.device() {
            Some(device) => {
                (keeps && conversion.is_none()) || !device.is_reachable(mapped.address())?
            }
            None => keeps || (plain_layout && !mapped.is_tight()),
        };
        if needs_copy {
            let block = Block::reuse(self.private.take(), mapped.shapes(), mapped.device())?;
            // SAFETY: the buffer is mapped, and nothing else holds the block.
            unsafe { mapped.copy_to(self.private.insert(block).view()) }?;
        } else {
            self.private = None;
        }
        let spare = self.converted.take().map(|(block, _)| block);
        if let Some((layout, video)) = conversion {
            let conversion = Nv12Conversion { layout, yuv: video.yuv };
            let shapes = PixelFormat::nv12().shapes(video.geometry.size);
            let block = Block::reuse(spare, shapes, mapped.device())?;
            let rgb = self.private.as_ref().map_or(&mapped, Block::view);
            // SAFETY: both are live images of the frame's size, in reach of the primary context.
            unsafe { conversion.fill(rgb, block.view()) }?;
            self.converted = Some((block, conversion));
        }
        self.mapped = Some(mapped);
        Ok(())
    }

    /// Gives the frame the edits that were made to its copies.
    fn write_back(&self) -> Result<()> {
        let Self { mapped: Some(mapped), writable: true, private, converted, .. } = self else {
            return Ok(());
        };
        if let Some((block, conversion)) = converted {
            let rgb = private.as_ref().map_or(mapped, Block::view);
            // SAFETY: these are the images that `fill` converted between, and the frame is writable.
            unsafe { conversion.apply_edits(rgb, block.view()) }?;
        }
        // SAFETY: the buffer is mapped for writing, and was not shown to Python.
        private.as_ref().map_or(Ok(()), |block| unsafe { block.view().copy_to(mapped) })
    }

    fn exposed(&self) -> Option<&View> {
        let substitute = self.converted.as_ref().map(|(block, _)| block).or(self.private.as_ref());
        self.mapped.as_ref().map(|mapped| substitute.map_or(mapped, Block::view))
    }
}

pub(crate) struct InputMapper {
    access: Access,
    /// Whether system memory must have no padding, and RGB in CUDA memory must be shown as NV12.
    plain_layout: bool,
    copies: Arc<AtomicU64>,
    slots: Vec<InputSlot>,
    /// Set once a frame was kept. A class that keeps frames would otherwise
    /// drain the pool of a camera or a decoder.
    keeps: bool,
}

impl InputMapper {
    pub(crate) fn new(setup: &Setup, plain_layout: bool) -> Self {
        let (access, copies) = (setup.access, setup.copies.clone());
        Self { access, plain_layout, copies, slots: Vec::new(), keeps: false }
    }

    /// With `each`, every frame can be forwarded, and not only the first.
    pub(crate) fn map<'a, 'f>(
        &'a mut self,
        frames: &'a mut [Frame<'f>],
        each: bool,
    ) -> Result<FrameLease<'a, 'f>> {
        if self.slots.len() < frames.len() {
            self.slots.resize_with(frames.len(), InputSlot::default);
        }
        let Self { access, plain_layout, keeps, .. } = *self;
        let lease = FrameLease { mapper: self, frames };
        for (index, (frame, slot)) in
            lease.frames.iter_mut().zip(&mut lease.mapper.slots).enumerate()
        {
            if access.shows(frame.format) {
                slot.writable = access == Access::Write && (each || index == 0);
                slot.fill(frame, plain_layout, keeps)?;
                if slot.private.is_some() {
                    lease.mapper.copies.fetch_add(1 + u64::from(slot.writable), Ordering::Relaxed);
                }
            }
        }
        Ok(lease)
    }
}

/// The frames of one call, mapped for Python. On drop, memory that Python still holds passes to its lease.
pub(crate) struct FrameLease<'a, 'f> {
    mapper: &'a mut InputMapper,
    pub(crate) frames: &'a mut [Frame<'f>],
}

impl FrameLease<'_, '_> {
    /// `None` for a class that does not read pixels.
    pub(crate) fn memory(&self, index: usize) -> Option<Memory> {
        let slot = &self.mapper.slots[index];
        let (view, format) = (*slot.exposed()?, Some(self.frames[index].format.clone()));
        Some(Memory { view, writable: slot.writable, lease: slot.lease.clone(), format })
    }

    /// Ends Python's access, and writes the edits back to the frames that are forwarded.
    pub(crate) fn close(self, dispositions: &[Disposition]) -> Result<()> {
        let slots = &self.mapper.slots;
        for slot in
            slots.iter().filter(|slot| slot.mapped.is_some_and(|mapped| mapped.device().is_some()))
        {
            slot.lease.end_work()?;
        }
        let mut forwarded = slots
            .iter()
            .zip(dispositions)
            .filter(|(_, disposition)| **disposition == Disposition::Forward);
        forwarded.try_for_each(|(slot, _)| slot.write_back())
    }
}

impl Drop for FrameLease<'_, '_> {
    fn drop(&mut self) {
        for (frame, slot) in self.frames.iter_mut().zip(&mut self.mapper.slots) {
            let Some(mapped) = slot.mapped.take() else { continue };
            if mapped.device().is_some() {
                // `close` has done this, unless the call failed, and that failure is the one to report.
                let _ = slot.lease.end_work();
            }
            // Unlike `strong_count`, this synchronises with the writes of a thread that dropped its reference.
            if Arc::get_mut(&mut slot.lease).is_some() {
                continue;
            }
            self.mapper.keeps = true;
            let substitute =
                slot.converted.take().map(|(block, _)| block).or_else(|| slot.private.take());
            let kept = std::mem::take(&mut slot.lease);
            kept.metas.get_or_init(|| frame.buffer.metas());
            if mapped.device().is_some() {
                slot.lease.tensor_pool.get_or_init(|| kept.tensor_pool().clone());
            }
            let owner: Owner = match substitute {
                Some(block) => Box::new(block),
                None => {
                    self.mapper.copies.fetch_add(1, Ordering::Relaxed);
                    if let Some(device) = mapped.device() {
                        kept.pooled_on.get_or_init(|| device);
                    }
                    frame.buffer.surrender()
                }
            };
            kept.hold(&mapped, owner);
        }
    }
}
