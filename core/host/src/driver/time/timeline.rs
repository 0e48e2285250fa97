//! Gives a class's outputs their times, and finds the gaps between them.

use pyml_media::{Audio, Buffer, Format, Media, Pad, Timing};

use crate::runtime::{Disposition, Emission};

/// Input timestamps may wander this far, in nanoseconds, and still be continuous.
const JITTER: u64 = 40_000_000;

/// What is remembered from frame to frame, until the next segment.
#[derive(Debug, Default)]
pub(in crate::driver) struct Timeline {
    last_input: Option<Timing>,
    /// Where the last input's samples end, which its duration need not say.
    expected: Option<u64>,
    /// How far the input's timestamps have run ahead of its samples since `run` last followed them.
    drift: i64,
    /// Outputs that follow one another are counted from one time, so that
    /// rounding never adds up. The count is in samples or frames.
    run: Option<(u64, u64)>,
    text_end: u64,
    /// Whether `src` has had data or a gap, without which a sink cannot start.
    has_begun: bool,
}

/// How long an input's samples play. `None` unless it is audio.
#[inline]
pub(in crate::driver) fn audio_length(format: &Format, buffer: &impl Buffer) -> Option<u64> {
    let Media::Audio(audio) = format.media else { return None };
    Some(audio.time_of((buffer.audio_bytes()? / audio.frame_bytes()) as u64))
}

impl Timeline {
    /// Stamps the outputs of a hook that is called with a frame of this timing. `length` is its
    /// [`audio_length`].
    #[inline]
    pub(in crate::driver) fn during<'a>(
        &'a mut self,
        timing: Timing,
        length: Option<u64>,
        discont: bool,
        format: Option<&'a Format>,
    ) -> Stamper<'a> {
        let end = Timing { duration: length.or(timing.duration), ..timing }.end();
        let times = timing.pts.zip(std::mem::replace(&mut self.expected, end));
        let step = times.map_or(0, |(pts, expected)| pts.wrapping_sub(expected) as i64);
        let resumed = self.run.is_none() || discont || step.unsigned_abs() > JITTER;
        self.last_input = Some(timing);
        self.drift = self.drift.saturating_add(step);
        if length.is_none() {
            // Speech that is made of text must not overlap, though the texts may.
            self.drift = self.drift.max(0);
        }
        let mut stamper = self.stamper(Some(timing), format);
        if resumed || stamper.timeline.drift.unsigned_abs() >= JITTER {
            stamper.follow_input(resumed.then(|| timing.pts.unwrap_or(0)));
        }
        stamper
    }

    /// Stamps outputs that belong to no input: a source's, or those of `drain`.
    pub(in crate::driver) fn after<'a>(&'a mut self, format: Option<&'a Format>) -> Stamper<'a> {
        let end = self.last_input.map(|last| last.end().unwrap_or(0));
        let stamper = self.stamper(None, format);
        // Samples that were held back continue their run.
        if let Some(end) = end.filter(|_| stamper.audio().and(stamper.timeline.run).is_none()) {
            stamper.timeline.run = Some((end, 0));
        }
        stamper
    }

    fn stamper<'a>(&'a mut self, input: Option<Timing>, format: Option<&'a Format>) -> Stamper<'a> {
        Stamper { timeline: self, input, format, emitted: false }
    }
}

/// Gives one call's outputs their times.
pub(in crate::driver) struct Stamper<'a> {
    timeline: &'a mut Timeline,
    input: Option<Timing>,
    format: Option<&'a Format>,
    emitted: bool,
}

impl Stamper<'_> {
    /// Ends the call. Returns the times that it left empty, on `text_src` and on `src`.
    #[inline]
    pub(in crate::driver) fn gaps(mut self, disposition: Disposition) -> [Option<Timing>; 2] {
        let timing = match self.input {
            Some(timing) => timing,
            None if disposition == Disposition::Dropped => self.advance(0),
            None => return [None, None],
        };
        let text_end = self.timeline.text_end;
        let text = timing.pts.zip(timing.end());
        let text = text.filter(|(start, end)| text_end <= (*start).max(end.saturating_sub(1)));
        let text = text.map(|(start, end)| {
            let pts = start.max(text_end);
            Timing { pts: Some(pts), duration: timing.duration.map(|_| end - pts) }
        });
        let main = match disposition {
            _ if self.emitted => None,
            Disposition::Forward => None,
            // Samples that a class holds back still belong to this time.
            Disposition::Consumed if self.audio().is_some() => {
                (!self.timeline.has_begun).then_some(Timing { duration: Some(0), ..timing })
            }
            Disposition::Consumed | Disposition::Dropped => Some(timing),
        };
        self.timeline.has_begun = true;
        if self.input.is_some() && disposition != Disposition::Consumed && !self.emitted {
            self.timeline.run = None;
        }
        [text, main]
    }

    fn audio(&self) -> Option<Audio> {
        match self.format?.media {
            Media::Audio(audio) => Some(audio),
            _ => None,
        }
    }

    /// Moves the run as far as the input has drifted, so that samples which the class holds back
    /// keep their place. After a discontinuity at `pts`, it counts on from there instead, or from
    /// the end of the audio so far if that is later.
    fn follow_input(&mut self, pts: Option<u64>) {
        let drift = std::mem::take(&mut self.timeline.drift);
        let drift = if pts.is_some() { drift.min(0) } else { drift };
        let end = self.timeline.run.and_then(|(start, count)| {
            Some(start.saturating_add(self.audio()?.time_of(count)).saturating_add_signed(drift))
        });
        self.timeline.run = pts.max(end).map(|start| (start, 0));
    }

    /// The times of the next output in the run, which is `bytes` long.
    fn advance(&mut self, bytes: usize) -> Timing {
        let (start, count) = self.timeline.run.get_or_insert((0, 0));
        let format = self.format;
        let time_of = |count| match &format?.media {
            Media::Audio(audio) => Some(audio.time_of(count)),
            Media::Video(video) => video.time_of(count),
            Media::Text | Media::Bytes => None,
        };
        let begin = time_of(*count).unwrap_or(0);
        *count += match format.map(|format| &format.media) {
            Some(Media::Audio(audio)) => (bytes / audio.frame_bytes()) as u64,
            _ => 1,
        };
        Timing {
            pts: Some(start.saturating_add(begin)),
            duration: time_of(*count).map(|end| end - begin),
        }
    }

    pub(in crate::driver) fn stamp(&mut self, emission: &Emission) -> Timing {
        self.emitted |= emission.pad == Pad::Src;
        let is_audio = emission.pad == Pad::Src && self.audio().is_some();
        let natural = match (self.input, emission.pad) {
            (Some(input), _) if !is_audio => input,
            (_, Pad::TextSrc) => Timing {
                pts: self.timeline.last_input.and_then(Timing::end).or(Some(0)),
                duration: None,
            },
            _ => {
                if let Some(Some(pts)) = emission.pts {
                    (self.timeline.run, self.timeline.drift) = (Some((pts, 0)), 0);
                }
                self.advance(emission.data.view().bytes())
            }
        };
        let timing = Timing {
            pts: emission.pts.unwrap_or(natural.pts),
            duration: emission.duration.or(natural.duration),
        };
        match (emission.pad, timing.end()) {
            (Pad::TextSrc, Some(end)) => {
                let past_start = timing.pts.unwrap_or(0).saturating_add(1);
                self.timeline.text_end = end.max(past_start);
            }
            (Pad::Src, Some(end))
                if !is_audio && self.input.is_none() && emission.duration.is_some() =>
            {
                self.timeline.run = Some((end, 0));
            }
            _ => {}
        }
        timing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The output times, in milliseconds, of a class that is given 20 ms of audio at each of `stamps`
    /// and returns it every `calls` calls.
    fn outputs(stamps: impl Iterator<Item = u64>, discont: bool, calls: usize) -> Vec<u64> {
        let caps = "audio/x-raw,format=S16LE,layout=interleaved,rate=1000,channels=1";
        let (format, mut timeline) = (Format::parse(caps).unwrap(), Timeline::default());
        let call = |(pts, number): (u64, usize)| {
            let timing = Timing { pts: Some(pts * MS), duration: None };
            let mut stamper = timeline.during(timing, Some(20 * MS), discont, Some(&format));
            number.is_multiple_of(calls).then(|| stamper.advance(40 * calls).pts.unwrap() / MS)
        };
        stamps.zip(1..).filter_map(call).collect()
    }

    #[test]
    fn audio_stays_with_an_input_that_drifts_loses_buffers_or_runs_in_reverse() {
        let kinds: [fn(u64) -> u64; 4] =
            [|n| n * 21, |n| n * 19, |n| (n + n / 50) * 20, |n| (1000 - n) * 20];
        for (kind, stamp) in kinds.into_iter().enumerate() {
            for discont in [false, true] {
                for (output, n) in outputs((0..1000).map(stamp), discont, 1).into_iter().zip(0..) {
                    assert!(output.abs_diff(stamp(n)) < 40, "kind {kind}, buffer {n}: {output}");
                }
            }
        }
    }

    #[test]
    fn samples_that_were_held_back_drift_with_their_input() {
        for (output, n) in outputs((0..2000).map(|n| n * 21), false, 10).into_iter().zip(0..) {
            assert!(output.abs_diff(n * 210) <= 40, "output {n}: {output}");
        }
    }

    #[test]
    fn jitter_leaves_audio_continuous() {
        let stamps = (0..100).map(|n| n * 20 + n % 2 * 15);
        assert_eq!(outputs(stamps, false, 1), Vec::from_iter((0..100).map(|n| n * 20)));
    }
}
