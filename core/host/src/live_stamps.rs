//! Moves a live source's times, which count its frames or samples, to the pipeline's clock.
//!
//! An output that the class had to wait for was captured just now. One that it had ready is from
//! a device's backlog, or was computed, and keeps its place in the count. The backend holds each
//! output until its time.

use std::sync::Arc;

use pyml_media::{Format, Timing};

use crate::{Bus, Contract, log};

/// A class that takes this long over an output has waited for it. Times are in nanoseconds.
const WAIT: u64 = 2_000_000;
/// How late an output may be and keep its place. A display drops one that is 20 ms late.
const TOLERANCE: u64 = 10_000_000;
/// After this many waits in a row, a class that states no frame rate is known to have its own.
const OWN_PACE: u32 = 5;
/// What video gets when nobody states a rate.
const DEFAULT_RATE: (u32, u32) = (30, 1);

/// Lasts for one run of a source.
pub struct LiveStamps {
    bus: Arc<dyn Bus>,
    states_rate: bool,
    /// The running time of the stream's time 0, from the first output on.
    origin: Option<i64>,
    /// How far stalls have moved the count. Video that comes in a burst afterwards wins it back.
    lost: u64,
    waits: u32,
}

/// The running times between which the class made an output.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub began: u64,
    pub ended: u64,
}

impl LiveStamps {
    pub fn new(bus: Arc<dyn Bus>, contract: &Contract) -> Self {
        let states_rate = contract.output.iter().flatten().any(|it| it.get("framerate").is_some());
        Self { bus, states_rate, origin: None, lost: 0, waits: 0 }
    }

    /// An output's times in running time. Those that the class chose keep their spacing.
    pub fn stamp(
        &mut self,
        timing: Timing,
        has_own_pts: bool,
        format: &Format,
        step: Step,
    ) -> Timing {
        let Some(pts) = timing.pts else { return timing };
        let origin = *self.origin.get_or_insert(step.ended as i64);
        let due = pts.saturating_add_signed(origin);
        let time = match timing.duration {
            _ if has_own_pts => due,
            None => step.ended,
            Some(duration) => self.counted(due, duration, format, step),
        };
        self.origin = Some(origin.saturating_add(time.wrapping_sub(due) as i64));
        Timing { pts: Some(time), ..timing }
    }

    fn counted(&mut self, due: u64, duration: u64, format: &Format, step: Step) -> u64 {
        let (now, has_waited) = (step.ended, step.ended.saturating_sub(step.began) >= WAIT);
        let rate = format.video().map(|video| video.framerate);
        if !self.states_rate && rate == Some(Some(DEFAULT_RATE)) {
            if self.waits < OWN_PACE {
                self.waits = if has_waited { self.waits + 1 } else { 0 };
                if self.waits == OWN_PACE {
                    log!(self.bus, Debug, "the class sets the pace: frames are stamped on arrival");
                }
            }
            if self.waits > 0 {
                return now;
            }
        }
        let late = now.saturating_sub(due);
        if has_waited && late > TOLERANCE {
            log!(self.bus, Debug, "an output is {late} ns late, so times move on to the clock");
            self.lost = self.lost.saturating_add(late);
            return now;
        }
        // Audio cannot be hurried.
        let regained = rate.map_or(0, |_| self.lost.min(duration / 2).min(due.saturating_sub(now)));
        self.lost -= regained;
        due - regained
    }
}

#[cfg(test)]
mod tests {
    use pyml_media::Error;

    use super::*;
    use crate::runtime::Message;

    const MS: u64 = 1_000_000;
    const VIDEO: &str = "video/x-raw,format=RGB,width=4,height=4,framerate=25/1";
    const AUDIO: &str = "audio/x-raw,format=S16LE,layout=interleaved,rate=8000,channels=1";

    struct Silent;

    impl Bus for Silent {
        fn post(&self, _: Message) {}
        fn warn(&self, _: &Error) {}
        fn fail(&self, _: &Error) {}
    }

    /// The stamps of 100 outputs of 40 ms each, which the class has `ready` at these milliseconds.
    fn stamps(caps: &str, has_own_pts: bool, ready: impl Fn(u64) -> u64) -> Vec<u64> {
        let (format, mut now) = (Format::parse(caps).unwrap(), 0);
        let mut live = LiveStamps {
            bus: Arc::new(Silent),
            states_rate: false,
            origin: None,
            lost: 0,
            waits: 0,
        };
        let stamp = |n| {
            let step = Step { began: now, ended: now.max(ready(n) * MS) };
            let timing = Timing { pts: Some(n * 40 * MS), duration: Some(40 * MS) };
            let pts = live.stamp(timing, has_own_pts, &format, step).pts.unwrap();
            now = pts.max(step.ended);
            pts / MS
        };
        (0..100).map(stamp).collect()
    }

    fn each(time: impl Fn(u64) -> u64) -> Vec<u64> {
        (0..100).map(time).collect()
    }

    #[test]
    fn a_class_that_never_waits_is_held_to_its_rate_from_its_first_output() {
        for caps in [VIDEO, AUDIO, &VIDEO.replace("25", "30")] {
            assert_eq!(stamps(caps, false, |_| 700), each(|n| 700 + n * 40));
        }
    }

    #[test]
    fn a_slow_or_stalled_class_is_stamped_by_the_clock() {
        let kinds: [fn(u64) -> u64; 2] = [|n| n * 60, |n| n * 40 + if n < 9 { 0 } else { 2000 }];
        for (ready, caps) in kinds.into_iter().flat_map(|it| [(it, VIDEO), (it, AUDIO)]) {
            assert_eq!(stamps(caps, false, ready), each(ready));
        }
    }

    #[test]
    fn a_little_jitter_leaves_the_count_alone() {
        assert_eq!(stamps(AUDIO, false, |n| n * 40 + n % 2 * 9), each(|n| n * 40));
    }

    #[test]
    fn video_catches_up_with_the_backlog_of_a_stall() {
        let times = stamps(VIDEO, false, |n| if n < 9 { n * 40 } else { (n * 40).max(1400) });
        assert!(times.is_sorted_by(|a, b| a + 20 <= *b));
        assert_eq!((times[9], times[99]), (1400, 99 * 40));
    }

    #[test]
    fn a_camera_that_states_no_rate_is_not_held_to_the_default() {
        let ready = |n| if (20..30).contains(&n) { 310 } else { 10 + n * 10 };
        assert_eq!(stamps(&VIDEO.replace("25", "30"), false, ready), each(ready));
    }

    #[test]
    fn times_that_the_class_chose_keep_their_spacing() {
        assert_eq!(stamps(VIDEO, true, |n| 5 + n * 60), each(|n| 5 + n * 40));
    }
}
