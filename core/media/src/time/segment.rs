//! What a stream's timestamps mean, from one seek or clip to the next.

use serde::{Deserialize, Serialize};

/// All times are in nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// The first and the last timestamp that is shown.
    pub start: u64,
    pub stop: Option<u64>,
    /// The stream time of `start`. It is negative if that is before the media's first frame.
    pub time: i64,
    /// The running time at which playing begins. It is negative if that part has been played.
    pub base: i64,
    /// Negative in reverse play.
    pub rate: f64,
    /// How much faster than the media the timestamps already run.
    pub applied_rate: f64,
}

impl Default for Segment {
    fn default() -> Self {
        Self { start: 0, stop: None, time: 0, base: 0, rate: 1.0, applied_rate: 1.0 }
    }
}

impl Segment {
    fn offset_of(&self, pts: u64) -> Option<u64> {
        pts.checked_sub(self.start).filter(|_| self.stop.is_none_or(|stop| pts <= stop))
    }

    /// When a frame is shown, counted from the start of the run. `None` if it never is.
    pub fn running_time(&self, pts: u64) -> Option<u64> {
        let forwards = self.offset_of(pts)?;
        let played = if self.rate < 0.0 { self.stop? - pts } else { forwards };
        scale(played, 1.0 / self.rate).checked_add_signed(self.base)
    }

    /// A frame's position in its media, as a player shows it. `None` before the media's start.
    /// A frame outside the segment has one too, since not every decoder clips.
    #[inline]
    pub fn stream_time(&self, pts: u64) -> Option<u64> {
        self.time.checked_add(self.media_since_start(pts)?)?.try_into().ok()
    }

    /// Whether a timestamp is played at the same moment as in `earlier`.
    pub fn keeps_times_of(&self, earlier: &Self) -> bool {
        let open = Self { stop: None, ..*earlier };
        self.continues(earlier)
            || (self.rate == earlier.rate
                && self.running_time(self.start) == open.running_time(self.start))
    }

    #[inline]
    fn media_since_start(&self, pts: u64) -> Option<i64> {
        let span = i64::try_from(scale(pts.abs_diff(self.start), self.applied_rate)).ok()?;
        Some(if (pts < self.start) == (self.applied_rate < 0.0) { span } else { -span })
    }

    /// For a frame that was given a new `pts`, and is to keep its stream time.
    pub fn with_stream_time(self, pts: Option<u64>, stream_time: Option<u64>) -> Self {
        let time = || i64::try_from(stream_time?).ok()?.checked_sub(self.media_since_start(pts?)?);
        Self { time: time().unwrap_or(self.time), ..self }
    }

    /// Whether this only repeats `earlier`, moves its end or corrects its stream time.
    pub fn continues(&self, earlier: &Self) -> bool {
        *self == Self { stop: self.stop, time: self.time, ..*earlier }
    }
}

/// Has one input's stream time count on where a file is joined to another, as by `concat`.
#[derive(Debug, Default)]
pub struct JoinedFiles {
    last: Option<Segment>,
    /// The stream time at which the current file starts.
    offset: i64,
}

impl JoinedFiles {
    /// Returns `segment` with the length of the earlier files added to its stream time.
    /// `starts_file` tells the first segment of a file from that of a seek or a loop.
    pub fn place(&mut self, segment: Segment, starts_file: bool) -> Segment {
        if starts_file {
            // Running time goes on across a join, and starts again for a file that is played by itself.
            let joined = self.last.filter(|last| last.rate > 0.0 && segment.base > last.base);
            self.offset = joined.map_or(0, |last| {
                let played = scale(segment.base.abs_diff(last.base), last.rate * last.applied_rate);
                last.time.saturating_add_unsigned(played)
            });
        }
        *self.last.insert(Segment { time: segment.time.saturating_add(self.offset), ..segment })
    }
}

/// Exact at the usual rate, where a float would round times beyond 104 days.
fn scale(span: u64, factor: f64) -> u64 {
    if factor.abs() == 1.0 { span } else { (span as f64 * factor.abs()) as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_follow_a_seek_its_rate_and_its_direction() {
        let sought =
            Segment { start: 100, stop: Some(200), time: 1100, base: 5, ..Segment::default() };
        let times = |segment: Segment, pts| (segment.running_time(pts), segment.stream_time(pts));
        assert_eq!(times(sought, 140), (Some(45), Some(1140)));
        assert_eq!(times(Segment { rate: 2.0, ..sought }, 140), (Some(25), Some(1140)));
        assert_eq!(times(Segment { rate: -1.0, ..sought }, 140), (Some(65), Some(1140)));
        assert_eq!(times(sought, 99), (None, Some(1099)));
        assert_eq!(times(sought, 201), (None, Some(1201)));
        assert_eq!(times(Segment { applied_rate: -2.0, ..sought }, 140), (Some(45), Some(1020)));
    }

    #[test]
    fn there_is_no_stream_time_before_the_media_starts() {
        let early = Segment { start: 100, time: -20, ..Segment::default() };
        assert_eq!([119, 120].map(|pts| early.stream_time(pts)), [None, Some(0)]);
        assert_eq!(early.with_stream_time(Some(7), Some(500)).stream_time(8), Some(501));
    }

    #[test]
    fn stream_time_counts_on_across_a_join_but_not_across_a_loop() {
        let mut files = JoinedFiles::default();
        let mut start = |time, base, rate, starts_file| {
            files.place(Segment { time, base, rate, ..Segment::default() }, starts_file).time
        };
        assert_eq!(start(0, 0, 1.0, true), 0);
        assert_eq!(start(0, 300, 1.0, false), 0, "a loop");
        assert_eq!(start(200, 0, 2.0, false), 200, "a seek");
        assert_eq!(start(0, 50, 1.0, true), 300, "the second file");
        assert_eq!(start(100, 0, 1.0, false), 400, "a seek in it");
        assert_eq!(start(0, 200, 1.0, true), 600, "the third file");
        assert_eq!(start(0, 0, 1.0, true), 0, "a file by itself");
    }
}
