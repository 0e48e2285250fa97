//! Lends frames' memory to Python, and makes it safe for Python to keep.
//!
//! Every Python object that can reach a frame's memory holds its [`Lease`]. If
//! one still does when the hook is over, the lease takes the memory over.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pyml_host::runtime::Disposition;
use pyml_media::cuda::{Device, Stream, Work};
use pyml_media::{
    Access, Block, DevicePool, Format, Frame, Owner, PixelFormat, Result, RgbLayout, View,
    YuvConversion,
};
use pyml_vision::cuda::{nv12_edits_to_rgb, rgb_to_nv12};
use pyo3::{Py, PyAny};

use crate::interpreter::gil;

#[derive(Default)]
pub(crate) struct Lease {
    owner: OnceLock<Owner>,
    begun: Mutex<Option<Begun>>,
    /// One pool serves all the leases of an input.
    tensor_pool: OnceLock<Arc<DevicePool>>,
    /// Whether the owner has device memory.
    on_device: AtomicBool,
}

/// What Python has under way on device memory.
struct Begun {
    device: Device,
    work: Work,
    /// The objects that keep its streams alive.
    keepers: Vec<Py<PyAny>>,
}

impl Lease {
    /// Takes over the memory of `view`.
    fn hold(&self, view: &View, owner: Owner) {
        self.owner.get_or_init(|| owner);
        self.on_device.store(view.device().is_some(), Ordering::Relaxed);
    }

    pub(crate) fn begin_work(
        &self,
        device: &Device,
        stream: Option<Stream>,
        keeper: Option<Py<PyAny>>,
    ) -> Result<()> {
        let mut begun = self.begun.lock();
        let begun = begun.get_or_insert_with(|| Begun {
            device: *device,
            work: Work::default(),
            keepers: Vec::new(),
        });
        begun.keepers.extend(keeper);
        begun.work.begin(device, stream)
    }

    /// Waits for the work that Python has under way on the memory.
    pub(crate) fn await_work(&self) -> Result<()> {
        let begun = self.begun.lock().as_ref().map(|begun| (begun.work.clone(), begun.device));
        begun.map_or(Ok(()), |(work, device)| work.wait(&device))
    }

    pub(crate) fn tensor_pool(&self) -> &Arc<DevicePool> {
        self.tensor_pool.get_or_init(Arc::default)
    }

    /// Puts whatever uses the memory next behind Python's work on it.
    pub(crate) fn end_work(&self) -> Result<()> {
        let begun = self.begun.lock().take();
        begun.map_or(Ok(()), |begun| begun.work.end(&begun.device))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let uses_device = *self.on_device.get_mut()
            || self.begun.get_mut().is_some()
            || self.tensor_pool.get().is_some();
        if uses_device {
            // Ending work and freeing memory can each wait for the whole device.
            gil::without(|| {
                // A driver that fails here fails the pipeline's next call too.
                let _ = self.end_work();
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
    pub(crate) lease: Arc<Lease>,
    /// That of the stream, if the memory is an input's.
    pub(crate) format: Option<Arc<Format>>,
}

impl Memory {
    /// Writable memory that belongs to no pipeline.
    pub(crate) fn own(block: Block) -> Self {
        Self::held(*block.view(), Box::new(block))
    }

    /// The same, for a view that holds as long as `owner`.
    pub(crate) fn held(view: View, owner: Owner) -> Self {
        let lease = Arc::<Lease>::default();
        lease.hold(&view, owner);
        Self { view, writable: true, lease, format: None }
    }
}

/// What an instance reuses from one call to the next, for one input.
#[derive(Default)]
struct Slot {
    lease: Arc<Lease>,
    /// The pipeline's memory, while it is lent.
    mapped: Option<View>,
    writable: bool,
    /// A copy, which stands in for the pipeline's memory.
    private: Option<Block>,
    /// The picture as NV12, which Python is shown in place of either.
    converted: Option<(Block, RgbLayout, YuvConversion)>,
}

impl Slot {
    fn fill(&mut self, frame: &mut Frame, terms: Terms, keeps: bool) -> Result<()> {
        let mapped = frame.buffer.map(self.writable)?;
        let video =
            frame.format.video().filter(|_| terms.plain_layout && mapped.device().is_some());
        let conversion = video.and_then(|video| Some((RgbLayout::of(video.pixel?)?, video)));
        let needs_copy = match mapped.device() {
            Some(device) => {
                (keeps && conversion.is_none()) || !device.is_reachable(mapped.address())?
            }
            None => keeps || (terms.plain_layout && !mapped.is_tight()),
        };
        if needs_copy {
            let block = Block::reuse(self.private.take(), mapped.shapes(), mapped.device())?;
            // SAFETY: the buffer is mapped, and nothing else holds the block.
            unsafe { mapped.copy_to(self.private.insert(block).view()) }?;
        } else {
            self.private = None;
        }
        let spare = self.converted.take().map(|(block, ..)| block);
        if let Some((layout, video)) = conversion {
            let block = Block::reuse(
                spare,
                PixelFormat::nv12().shapes(video.geometry.size),
                mapped.device(),
            )?;
            let rgb = self.private.as_ref().map_or(&mapped, Block::view);
            // SAFETY: both are live pictures of the frame's size, in reach of the primary context.
            unsafe { rgb_to_nv12(layout, rgb, block.view(), video.yuv) }?;
            self.converted = Some((block, layout, video.yuv));
        }
        self.mapped = Some(mapped);
        Ok(())
    }

    /// Gives the frame the edits that were made to its stand-ins.
    fn write_back(&self) -> Result<()> {
        let Self { mapped: Some(mapped), writable: true, private, converted, .. } = self else {
            return Ok(());
        };
        if let Some((block, layout, yuv)) = converted {
            // SAFETY: these are the pictures that `fill` converted between, and the frame is writable.
            unsafe {
                nv12_edits_to_rgb(
                    *layout,
                    private.as_ref().map_or(mapped, Block::view),
                    block.view(),
                    *yuv,
                )
            }?;
        }
        // SAFETY: the buffer is mapped for writing, and was not shown to Python.
        private.as_ref().map_or(Ok(()), |block| unsafe { block.view().copy_to(mapped) })
    }

    fn shown(&self) -> Option<&View> {
        let stand_in = self.converted.as_ref().map(|(block, ..)| block).or(self.private.as_ref());
        self.mapped.as_ref().map(|mapped| stand_in.map_or(mapped, Block::view))
    }
}

pub(crate) struct Lender {
    copies: Arc<AtomicU64>,
    slots: Vec<Slot>,
    /// Set once a frame was kept. A class that keeps frames would otherwise
    /// drain the pool of a camera or a decoder.
    keeps: bool,
}

/// How a hook wants to see its frames.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) access: Access,
    /// Whether system memory must have no padding, and RGB in CUDA memory must be shown as NV12.
    pub(crate) plain_layout: bool,
    /// Whether every frame can go on, and not only the first.
    pub(crate) each: bool,
}

impl Lender {
    pub(crate) fn new(copies: Arc<AtomicU64>) -> Self {
        Self { copies, slots: Vec::new(), keeps: false }
    }

    pub(crate) fn lend<'a, 'f>(
        &'a mut self,
        frames: &'a mut [Frame<'f>],
        terms: Terms,
    ) -> Result<Loan<'a, 'f>> {
        if self.slots.len() < frames.len() {
            self.slots.resize_with(frames.len(), Slot::default);
        }
        let loan = Loan { lender: self, frames };
        for (index, (frame, slot)) in loan.frames.iter_mut().zip(&mut loan.lender.slots).enumerate()
        {
            if terms.access.shows(frame.format) {
                slot.writable = terms.access == Access::Write && (terms.each || index == 0);
                slot.fill(frame, terms, loan.lender.keeps)?;
                if slot.private.is_some() {
                    loan.lender.copies.fetch_add(1 + u64::from(slot.writable), Ordering::Relaxed);
                }
            }
        }
        Ok(loan)
    }
}

/// Frames that are out on loan. Dropping this settles who owns their memory.
pub(crate) struct Loan<'a, 'f> {
    lender: &'a mut Lender,
    pub(crate) frames: &'a mut [Frame<'f>],
}

impl Loan<'_, '_> {
    /// `None` for a class that does not read pixels.
    pub(crate) fn memory(&self, index: usize) -> Option<Memory> {
        let slot = &self.lender.slots[index];
        let (view, format) = (*slot.shown()?, Some(self.frames[index].format.clone()));
        Some(Memory { view, writable: slot.writable, lease: slot.lease.clone(), format })
    }

    /// Ends Python's turn. The frames that go on get their edits.
    pub(crate) fn close(self, dispositions: &[Disposition]) -> Result<()> {
        let slots = &self.lender.slots;
        for slot in
            slots.iter().filter(|slot| slot.mapped.is_some_and(|mapped| mapped.device().is_some()))
        {
            slot.lease.end_work()?;
        }
        let mut going_on = slots
            .iter()
            .zip(dispositions)
            .filter(|(_, disposition)| **disposition == Disposition::Forward);
        going_on.try_for_each(|(slot, _)| slot.write_back())
    }
}

impl Drop for Loan<'_, '_> {
    fn drop(&mut self) {
        for (frame, slot) in self.frames.iter_mut().zip(&mut self.lender.slots) {
            let Some(mapped) = slot.mapped.take() else { continue };
            if mapped.device().is_some() {
                // `close` has done this, unless the call failed, and that failure is the one to report.
                let _ = slot.lease.end_work();
            }
            // Unlike a look at the count, this waits for the writes of a thread that let go.
            if Arc::get_mut(&mut slot.lease).is_some() {
                continue;
            }
            self.lender.keeps = true;
            let stand_in =
                slot.converted.take().map(|(block, ..)| block).or_else(|| slot.private.take());
            let kept = std::mem::take(&mut slot.lease);
            if mapped.device().is_some() {
                slot.lease.tensor_pool.get_or_init(|| kept.tensor_pool().clone());
            }
            let owner: Owner = match stand_in {
                Some(block) => Box::new(block),
                None => {
                    self.lender.copies.fetch_add(1, Ordering::Relaxed);
                    frame.buffer.surrender()
                }
            };
            kept.hold(&mapped, owner);
        }
    }
}
