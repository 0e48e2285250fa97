//! Memory that a class produced, together with what keeps it alive.

use super::{Block, Owner, View};
use crate::Result;

/// Its view is valid for as long as it lives. Only unsafe code can choose the address.
///
/// ```compile_fail,E0133
/// let view = pyml_media::View::flat(0xdead, 4);
/// pyml_media::Data::new(view, Box::new(()), true);
/// ```
pub struct Data {
    view: View,
    owner: Owner,
    exclusive: bool,
}

impl Data {
    /// # Safety
    ///
    /// `view` must describe initialised memory that stays valid as long as `owner` lives. If it
    /// is `exclusive`, it must be writable, and nothing else may read or write it in that time.
    pub unsafe fn new(view: View, owner: Owner, exclusive: bool) -> Self {
        Self { view, owner, exclusive }
    }

    #[inline]
    pub fn view(&self) -> &View {
        &self.view
    }

    /// Whether it may be pushed downstream without a copy, since the class cannot reach it.
    pub fn is_exclusive(&self) -> bool {
        self.exclusive
    }

    /// The same data where the class cannot change it. It is copied only if it must be.
    pub fn into_exclusive(self) -> Result<Self> {
        if self.exclusive {
            return Ok(self);
        }
        let block = Block::reuse(None, self.view.shapes(), self.view.device())?;
        // SAFETY: the view is valid as long as `self`, and the block is new.
        unsafe { self.view.copy_to(block.view()) }?;
        Ok(block.into())
    }

    /// Its bytes, if they are exclusive, in system memory and free of padding.
    pub fn as_mut_slice(&mut self) -> Option<&mut [u8]> {
        let Self { view, exclusive, .. } = self;
        // SAFETY: the view is one run of writable bytes, which nothing else uses.
        (*exclusive && view.device().is_none() && view.is_tight())
            .then(|| unsafe { std::slice::from_raw_parts_mut(view.address() as _, view.bytes()) })
    }

    pub fn into_owner(self) -> Owner {
        self.owner
    }
}

impl From<Block> for Data {
    fn from(block: Block) -> Self {
        Self { view: *block.view(), owner: Box::new(block), exclusive: true }
    }
}

impl From<Vec<u8>> for Data {
    fn from(mut bytes: Vec<u8>) -> Self {
        let view = View::flat(bytes.as_mut_ptr() as usize, bytes.len());
        Self { view, owner: Box::new(bytes), exclusive: true }
    }
}
