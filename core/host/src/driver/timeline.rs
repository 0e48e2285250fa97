//! Gives a class's outputs their times, and finds the gaps between them.

use pyml_media::{Audio, Format, Media, Pad, Timing};

use crate::runtime::{Disposition, Emission};

/// Input timestamps may wander this far, in nanoseconds, and still be continuous.
const JITTER: u64 = 40_000_000;

/// What is remembered from frame to frame, until the next segment.
#[derive(Debug, Default)]
pub(super) struct Timeline {
    last_input: Option<Timing>,
    /// Outputs that follow one another are counted from one time, so that
    /// rounding never adds up. The count is in samples or frames.
    run: Option<(u64, u64)>,
    text_end: u64,
    /// Whether `src` has had data or a gap, without which a sink cannot start.
    has_begun: bool,
}

impl Timeline {
    /// Stamps the outputs of a hook that is called with a frame of this timing.
    #[inline]
    pub(super) fn during<'a>(
        &'a mut self,
        timing: Timing,
        discont: bool,
        format: Option<&'a Format>,
    ) -> Stamper<'a> {
        let expected = self.last_input.and_then(Timing::end);
        let jumped = matches!((expected, timing.pts), (Some(a), Some(b)) if a.abs_diff(b) > JITTER);
        let resumed = self.run.is_none() || discont || jumped;
        self.last_input = Some(timing);
        let mut stamper = self.stamper(Some(timing), format);
        if resumed {
            stamper.restart_run(timing.pts.unwrap_or(0));
        }
        stamper
    }

    /// Stamps outputs that belong to no input: a source's, or those of `drain`.
    pub(super) fn after<'a>(&'a mut self, format: Option<&'a Format>) -> Stamper<'a> {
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
pub(super) struct Stamper<'a> {
    timeline: &'a mut Timeline,
    input: Option<Timing>,
    format: Option<&'a Format>,
    emitted: bool,
}

impl Stamper<'_> {
    /// Ends the call. Returns the times that it left empty, on `text_src` and on `src`.
    #[inline]
    pub(super) fn gaps(mut self, disposition: Disposition) -> [Option<Timing>; 2] {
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

    /// Counts on from `pts`, or from the end of the audio so far if that is later.
    fn restart_run(&mut self, pts: u64) {
        let end =
            self.timeline.run.and_then(|(start, count)| Some(start + self.audio()?.time_of(count)));
        self.timeline.run = Some((pts.max(end.unwrap_or(0)), 0));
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

    pub(super) fn stamp(&mut self, emission: &Emission) -> Timing {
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
                    self.timeline.run = Some((pts, 0));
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
