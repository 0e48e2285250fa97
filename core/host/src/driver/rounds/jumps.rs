//! Keeps a live input near the clock when its timestamps jump.

/// A smaller step than this, in nanoseconds, is jitter.
const SMALLEST_JUMP: i64 = 100_000_000;
/// How far ahead of the clock an input may start.
const FIRST_LEAD: i64 = 500_000_000;

/// A live frame as it arrives, in running time.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub start: i64,
    pub end: i64,
    pub now: i64,
    /// How long after its start the input's frames may come.
    pub latency: i64,
}

#[derive(Default)]
pub(super) struct TimeShift {
    /// What is added to the input's times.
    pub(super) nanoseconds: i64,
    last: Option<Arrival>,
}

impl TimeShift {
    /// After a jump it takes the first of the `known` shifts that fits, so that inputs which
    /// jump together stay aligned. A frame that is only late, or follows an outage, is no jump.
    pub(super) fn follow(&mut self, frame: Arrival, known: impl IntoIterator<Item = i64>) {
        let lead = |shift: i64| frame.start.saturating_add(shift).saturating_sub(frame.now);
        let is_ahead = |shift| lead(shift) > SMALLEST_JUMP / 2;
        let is_behind = |shift| lead(shift) < -frame.latency.saturating_add(SMALLEST_JUMP);
        let has_jumped = match self.last.replace(frame) {
            None => lead(0) > FIRST_LEAD,
            Some(last) if frame.start > last.start => {
                frame.start.saturating_sub(last.end) > SMALLEST_JUMP && is_ahead(self.nanoseconds)
            }
            Some(last) => {
                last.start.saturating_sub(frame.start) > SMALLEST_JUMP
                    && is_behind(self.nanoseconds)
            }
        };
        if has_jumped {
            let fits = |shift: &i64| !is_ahead(*shift) && !is_behind(*shift);
            let fitting = [0].into_iter().chain(known).find(fits);
            self.nanoseconds = fitting.unwrap_or(lead(0).saturating_neg());
        }
    }
}
