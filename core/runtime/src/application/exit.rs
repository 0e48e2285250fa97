//! Stops the pipelines that still run when the program ends, so that their files are finished.

use std::process;

use parking_lot::Mutex;
use pyml_host::application::Pipeline;
use pyo3::prelude::*;

use super::running;
use crate::interpreter::lifetime::BEFORE_EXIT;

/// Each with the process that has its threads, which a forked child does not.
static OPEN: Mutex<Vec<(u32, Pipeline)>> = Mutex::new(Vec::new());

pub(super) fn watch(pipeline: &Pipeline) {
    BEFORE_EXIT.get_or_init(|| stop_all);
    OPEN.lock().push((process::id(), pipeline.clone()));
}

/// Lets go of those that have stopped.
pub(super) fn forget_stopped() {
    let has_stopped = |(owner, pipeline): &mut (u32, Pipeline)| {
        *owner == process::id() && pipeline.is_over() && !pipeline.is_stuck()
    };
    let stopped = Vec::from_iter(OPEN.lock().extract_if(.., has_stopped));
    drop(stopped);
}

/// Returns whether a hook is stuck.
fn stop_all(py: Python) -> PyResult<bool> {
    let mut open = OPEN.lock().clone();
    let is_child = open.iter().any(|(owner, _)| *owner != process::id());
    open.retain(|(owner, _)| *owner == process::id());
    py.detach(|| open.iter().for_each(|(_, pipeline)| pipeline.stop()));
    for (_, pipeline) in &open {
        running::stop(py, pipeline)?;
        running::report(py, pipeline).unwrap_or_else(|cause| cause.write_unraisable(py, None));
    }
    // The hooks that ran in its parent never return in a child.
    Ok(is_child || open.iter().any(|(_, pipeline)| pipeline.is_stuck()))
}
