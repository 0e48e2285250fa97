//! Bounds the time and memory that one file's elements take. The file's size does
//! not, since each of many elements may inherit many properties, or copy a long text.

use pyml_media::limits::SOURCE_STEPS;

/// What an element or a property takes.
pub(super) const DESCRIPTION: usize = 200;

/// What it takes to look for a module on disk.
pub(super) const LOOKUP: usize = 100;

/// How much text can be copied in a step.
const BYTES_A_STEP: usize = 16;

/// The steps spent on the file at hand.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn spend(&mut self, steps: usize) {
        self.0 = self.0.saturating_add(steps);
    }

    pub(super) fn spend_on_text(&mut self, bytes: usize) {
        self.spend(bytes / BYTES_A_STEP);
    }

    /// Once it is, every term is unknown, and the file is refused.
    pub(super) fn is_spent(&self) -> bool {
        self.0 > SOURCE_STEPS.most
    }

    pub(super) fn check(&self) -> Result<(), String> {
        SOURCE_STEPS.check(self.0)
    }
}
