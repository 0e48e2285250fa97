//! Time as it passes for one stream's content, whatever its timestamps do.

use crate::{Format, Segment, Timing};

/// What a frame is taken to last in a stream that does not say, in nanoseconds.
pub const USUAL_FRAME: u64 = 40_000_000;
/// A timestamp that is further back than this begins another recording.
const LONGEST_STEP_BACK: u64 = 500_000_000;

impl Timing {
    /// Nanoseconds until the next frame of its stream.
    #[inline]
    pub fn period(self, format: &Format) -> u64 {
        let known = self.duration.or_else(|| format.video()?.time_of(1));
        known.filter(|period| *period > 0).unwrap_or(USUAL_FRAME)
    }
}

/// It moves on with every frame: also in reverse play, and where timestamps repeat or are missing.
#[derive(Debug, Default)]
pub struct StreamClock {
    segment: Option<Segment>,
    pts: Option<u64>,
    last: Tick,
}

/// A frame's time, in nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tick {
    pub now: u64,
    /// Since the last frame, and until the next.
    pub step: u64,
    pub period: u64,
    /// Whether the frame does not continue the last: it is the first, or the first of another clip.
    pub restarts: bool,
    /// Whether several frames are missing before it.
    pub follows_hole: bool,
}

impl StreamClock {
    pub fn tick(&mut self, timing: Timing, segment: Segment, format: &Format) -> Tick {
        let (period, times) = (timing.period(format), timing.pts.zip(self.pts));
        let forwards =
            times.map(|(new, old)| if segment.rate < 0.0 { (old, new) } else { (new, old) });
        let restarts = !self.segment.replace(segment).is_some_and(|it| segment.keeps_times_of(&it))
            || forwards.is_some_and(|(new, old)| old.saturating_sub(new) > LONGEST_STEP_BACK);
        let step = match forwards.filter(|_| !restarts) {
            Some((new, old)) if new > old => new - old,
            _ => period,
        };
        let follows_hole = step / 4 > period.max(self.last.step);
        let now = self.last.now.saturating_add(step);
        (self.pts, self.last) = (timing.pts, Tick { now, step, period, restarts, follows_hole });
        self.last
    }

    /// Has the next frame restart, as after a seek.
    pub fn interrupt(&mut self) {
        self.segment = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn ticks(rate: f64, stamps: &[Option<u64>]) -> Vec<(u64, bool, bool)> {
        let format =
            Format::parse("video/x-raw,format=RGB,width=2,height=2,framerate=50/1").unwrap();
        let (mut clock, segment) = (StreamClock::default(), Segment { rate, ..Segment::default() });
        let tick = |pts: &Option<u64>| {
            let tick =
                clock.tick(Timing { pts: pts.map(|it| it * MS), duration: None }, segment, &format);
            (tick.step / MS, tick.restarts, tick.follows_hole)
        };
        stamps.iter().map(tick).collect()
    }

    #[test]
    fn it_moves_on_whatever_the_timestamps_do() {
        let usual = (20, false, false);
        let stamps = [Some(900), Some(930), Some(930), None, Some(960), Some(3000), Some(0)];
        let (first, hole) = ((20, true, false), (2040, false, true));
        assert_eq!(
            ticks(1.0, &stamps),
            [first, (30, false, false), usual, usual, usual, hole, first]
        );
        assert_eq!(ticks(-1.0, &[Some(900), Some(870)]), [first, (30, false, false)]);
    }
}
