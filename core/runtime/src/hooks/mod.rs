//! What the two calling conventions share.

pub(crate) mod output;
pub(crate) mod validate;

use pyml_host::Target;
use pyml_host::runtime::{Disposition, Emission, Lifecycle};
use pyml_media::Frame;
use pyo3::prelude::*;

use crate::memory::lease::Loan;

/// An exception, and the hook that it came from.
pub(crate) struct Raised(pub(crate) &'static str, pub(crate) PyErr);

pub(crate) type Outcome<T> = std::result::Result<T, Raised>;

/// What a call has to hand over next.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub(crate) enum Step {
    Emit(Emission),
    /// The call is over, and Python has let go of all that it does not keep.
    Done(Disposition),
    /// A source has no more.
    Exhausted,
}

/// A calling convention. Each call begins with `process`, `next_of_batch`, `drain`
/// or `produce`, and goes on with `resume` for as long as it emits.
pub(crate) trait Hooks: Send {
    /// See [`Terms::plain_layout`].
    fn needs_plain_layout(&self) -> bool;

    fn notify(&mut self, py: Python, event: Lifecycle) -> Outcome<()>;

    fn process(&mut self, py: Python, loan: &mut Loan, target: Target) -> Outcome<Step>;

    /// Whether the class can take these frames together, and give each its own results.
    fn takes_batch(&self, py: Python, frames: &[Frame]) -> bool;

    /// Calls the class, and holds each frame's results for `next_of_batch`.
    fn process_batch(&mut self, py: Python, loan: &mut Loan, targets: Vec<Target>) -> Outcome<()>;

    /// Turns to the results of the batch's next frame, which is the one in `frames`.
    fn next_of_batch(&mut self, py: Python, frames: &mut [Frame]) -> Outcome<Step>;

    fn drain(&mut self, py: Python, target: Target) -> Outcome<Step>;

    fn produce(&mut self, py: Python, target: Target) -> Outcome<Step>;

    fn resume(&mut self, py: Python, frames: &mut [Frame]) -> Outcome<Step>;

    /// Forgets the rest of a call.
    fn abandon(&mut self, py: Python);
}
