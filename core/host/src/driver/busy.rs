//! `when-busy`: which frames may give way to newer ones while the class is at work.
//!
//! With workers, a frame that waits for one is replaced by the next of its stream. An inline class
//! holds its stream up, so there the frames that have piled up behind it are told by their times.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use pyml_media::Timing;

use super::backend::{Backend, Input};
use crate::workers::slot::Run;

/// What is known of a frame that may be dropped.
#[derive(Clone, Copy)]
pub(super) struct Droppable {
    pub(super) stream: usize,
    pub(super) timing: Timing,
    /// Nanoseconds until the next frame of its stream.
    pub(super) interval: u64,
}

impl Droppable {
    #[inline]
    pub(super) fn of<B: Backend>(input: &Input<B>, run: &Run) -> Option<Self> {
        let drops = run.contract.plan.drops_when_busy(input.is_live, &run.host);
        let Input { stream, timing, .. } = *input;
        (drops && input.format().video().is_some()).then(|| Self {
            stream,
            timing,
            interval: input.interval(),
        })
    }

    /// Whether the class is too slow to work a backlog off soon. A faster one loses no frame,
    /// however unevenly they come.
    pub(super) fn outruns_class(self, run: &Run) -> bool {
        let plan = &run.contract.plan;
        let allowed = self.interval.saturating_mul((plan.workers * plan.batch) as u64);
        run.pace.calls.high() > allowed / 2
    }
}

/// How far an inline class has put each stream behind.
#[derive(Default)]
pub(super) struct Backlogs(HashMap<usize, Backlog>);

struct Backlog {
    /// The time, and the sum of the class's calls, when the stream's last frame came.
    arrived: u64,
    busy: u64,
    pts: Option<u64>,
    behind: u64,
}

impl Backlogs {
    /// Notes that a frame has come. Returns whether a newer one must be waiting upstream.
    pub(super) fn is_stale(&mut self, frame: Droppable, run: &Run) -> bool {
        let (arrived, busy, pts) = (run.clock.now(), run.pace.busy.load(Relaxed), frame.timing.pts);
        let behind = self.0.get(&frame.stream).and_then(|last| {
            let elapsed = arrived - last.arrived;
            let step = pts?.checked_sub(last.pts?)?;
            // A frame that had to be waited for is the newest, whatever its source's clock says.
            let was_awaited = elapsed.saturating_sub(busy - last.busy) >= frame.interval;
            (last.behind + elapsed).checked_sub(step).filter(|_| !was_awaited)
        });
        let behind = behind.unwrap_or(0);
        self.0.insert(frame.stream, Backlog { arrived, busy, pts, behind });
        behind >= frame.interval && frame.outruns_class(run)
    }
}
