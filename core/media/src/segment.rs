//! What a stream's timestamps mean, from one seek or clip to the next.

/// All times are in nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Segment {
    /// The first and the last timestamp that is shown.
    pub start: u64,
    pub stop: Option<u64>,
    /// The stream time of `start`.
    pub time: u64,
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

    /// A frame's position in its media, as a player shows it.
    pub fn stream_time(&self, pts: u64) -> Option<u64> {
        self.time.checked_add(scale(self.offset_of(pts)?, self.applied_rate))
    }

    /// Whether this only repeats `earlier`, or moves its end.
    pub fn continues(&self, earlier: &Self) -> bool {
        *self == Self { stop: self.stop, ..*earlier }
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
        assert_eq!([times(sought, 99), times(sought, 201)], [(None, None); 2]);
    }
}
