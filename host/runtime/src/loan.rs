//! Lends frames' memory to Python, and makes it safe for Python to keep.
//!
//! Every Python object that can reach a frame's memory holds its [`Lease`]. If
//! one still does when the hook is over, the lease takes the memory over.

use std::sync::{Arc, OnceLock};

use pyml_host::{Access, Block, Frame, Owner, Result, View};

#[derive(Default)]
pub(crate) struct Lease(OnceLock<Owner>);

/// A frame's memory as Python sees it. The view holds as long as the lease.
#[derive(Clone)]
pub(crate) struct Memory {
    pub(crate) view: View,
    pub(crate) writable: bool,
    pub(crate) lease: Arc<Lease>,
}

impl Memory {
    /// Writable memory that belongs to no pipeline.
    pub(crate) fn own(block: Block) -> Self {
        Self {
            view: *block.view(),
            writable: true,
            lease: Arc::new(Lease(OnceLock::from(Box::new(block) as Owner))),
        }
    }
}

/// What an instance reuses from one call to the next, for one input.
#[derive(Default)]
struct Slot {
    lease: Arc<Lease>,
    /// The pipeline's memory, while it is lent.
    mapped: Option<View>,
    writable: bool,
    /// What Python is shown in its place.
    private: Option<Block>,
}

#[derive(Default)]
pub(crate) struct Lender {
    slots: Vec<Slot>,
    /// Set once a frame was kept. A class that keeps frames would otherwise
    /// drain the pool of a camera or a decoder.
    keeps: bool,
}

/// How a hook wants to see its frames.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) access: Access,
    /// Whether rows and planes must follow one another with no padding.
    pub(crate) tight: bool,
}

impl Lender {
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
            if terms.access == Access::None && frame.format.video().is_some() {
                continue;
            }
            // Only the first frame of a batch goes on.
            slot.writable = terms.access == Access::Write && index == 0;
            let mapped = frame.buffer.map(slot.writable)?;
            if loan.lender.keeps || (terms.tight && !mapped.is_tight()) {
                let block = match slot.private.take().filter(|block| block.fits(&mapped)) {
                    Some(block) => block,
                    None => Block::like(&mapped)?,
                };
                // SAFETY: the buffer is mapped, and nothing else holds the block.
                unsafe { mapped.copy_to(block.view()) }?;
                slot.private = Some(block);
            } else {
                slot.private = None;
            }
            slot.mapped = Some(mapped);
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
        let mapped = slot.mapped.as_ref()?;
        Some(Memory {
            view: *slot.private.as_ref().map_or(mapped, Block::view),
            writable: slot.writable,
            lease: slot.lease.clone(),
        })
    }

    /// Gives the first frame, which is to go on, the edits made to a private copy.
    pub(crate) fn write_back(&mut self) -> Result<()> {
        match &self.lender.slots[0] {
            // SAFETY: the buffer is mapped for writing, and only the block was shown to Python.
            Slot { mapped: Some(mapped), writable: true, private: Some(block), .. } => unsafe {
                block.view().copy_to(mapped)
            },
            _ => Ok(()),
        }
    }
}

impl Drop for Loan<'_, '_> {
    fn drop(&mut self) {
        for (frame, slot) in self.frames.iter_mut().zip(&mut self.lender.slots) {
            if slot.mapped.take().is_none() || Arc::strong_count(&slot.lease) == 1 {
                continue;
            }
            self.lender.keeps = true;
            std::mem::take(&mut slot.lease).0.get_or_init(|| match slot.private.take() {
                Some(block) => Box::new(block),
                None => frame.buffer.surrender(),
            });
        }
    }
}
