//! What the two calling conventions share.

pub(crate) mod output;
pub(crate) mod unrun;
pub(crate) mod validate;

use pyml_host::Target;
use pyml_host::runtime::{Disposition, Emission, Lifecycle};
use pyml_media::Frame;
use pyo3::prelude::*;

use crate::memory::lease::FrameLease;

/// An exception, and the hook that it came from.
pub(crate) struct HookError(pub(crate) &'static str, pub(crate) PyErr);

pub(crate) type HookResult<T> = std::result::Result<T, HookError>;

/// The next result of a call.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
pub(crate) enum HookStep {
    Emit(Emission),
    /// The call is over, and Python has released every reference that it does not keep.
    Done(Disposition),
    /// A source has no more.
    Exhausted,
}

/// A calling convention. Each call begins with `process`, `process_batch`, `drain`
/// or `produce`, and continues with `resume` for as long as it emits.
pub(crate) trait Hooks: Send {
    fn notify(&mut self, py: Python, event: Lifecycle) -> HookResult<()>;

    fn process(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        target: Target,
    ) -> HookResult<HookStep>;

    /// Whether the class can take these frames together, and give each its own results.
    fn takes_batch(&self, py: Python, frames: &[Frame]) -> bool;

    /// Calls the class, and holds each frame's results for `resume`.
    fn process_batch(
        &mut self,
        py: Python,
        lease: &mut FrameLease,
        targets: Vec<Target>,
    ) -> HookResult<()>;

    fn drain(&mut self, py: Python, target: Target) -> HookResult<HookStep>;

    fn produce(&mut self, py: Python, target: Target) -> HookResult<HookStep>;

    /// The next result for `frames`. In a batch, each frame's results end with a `Done`.
    fn resume(&mut self, py: Python, frames: &mut [Frame]) -> HookResult<HookStep>;

    /// Discards the rest of a call.
    fn abandon(&mut self, py: Python);
}
