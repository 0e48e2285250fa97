//! One rising timeline, whatever the camera's clock does and however often it reconnects.

use pyml_media::Timing;

/// A frame that is further than this from where the last one says, in nanoseconds, starts afresh.
const LARGEST_ERROR: u64 = 1_000_000_000;
/// Containers round to milliseconds.
const SMALLEST_STEP: u64 = 1_000_000;
/// Each frame makes up for one part in this many of its delay, so a slow clock is followed.
const SMOOTHING: u64 = 16;

#[derive(Default)]
pub struct Timeline {
    /// The last frame's time at the camera, and here.
    last: Option<(Option<u64>, u64)>,
    /// The camera's two latest steps from frame to frame.
    steps: [Option<u64>; 2],
}

impl Timeline {
    /// The next frame is from another connection.
    pub fn restart(&mut self) {
        self.last = self.last.map(|(_, pts)| (None, pts));
    }

    /// The times of a frame that has `own` from its camera, and came at the running time `arrival`.
    /// Frames keep the camera's spacing, but none is stamped after its arrival.
    pub fn stamp(&mut self, own: Timing, arrival: u64) -> Timing {
        let mut pts = arrival;
        if let Some((last_own, last)) = self.last {
            let step = own.pts.zip(last_own).and_then(|(own, last)| own.checked_sub(last));
            let expected = |step: u64| last.saturating_add(step);
            let fits = |step: &u64| *step > 0 && expected(*step).abs_diff(arrival) < LARGEST_ERROR;
            if let Some(step) = step.filter(fits) {
                let delay = arrival.saturating_sub(expected(step));
                pts = arrival.min(expected(step) + delay / SMOOTHING);
                self.steps = [self.steps[1], Some(step)];
            }
            pts = pts.max(last + SMALLEST_STEP);
        }
        self.last = Some((own.pts, pts));
        // One long step is a small jump or a loss, and not the camera's rate.
        let usual = self.steps.into_iter().flatten().min();
        Timing { pts: Some(pts), duration: own.duration.or(usual) }
    }
}
