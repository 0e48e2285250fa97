//! Gives a class's outputs their times, and finds the gaps between them.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Audio, Format, Geometry, Media, Outlet, Output, Pad, Timing};

use crate::runtime::{Disposition, Emission, Emitter};

/// Input timestamps may wander this far, in nanoseconds, and still be continuous.
const JITTER: u64 = 40_000_000;

/// What is remembered from frame to frame, until the next segment.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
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
    pub(crate) fn during<'a>(
        &'a mut self,
        timing: Timing,
        discont: bool,
        outlet: &'a mut dyn Outlet,
    ) -> Stamper<'a> {
        let expected = self.last_input.and_then(Timing::end);
        let jumped = matches!((expected, timing.pts), (Some(a), Some(b)) if a.abs_diff(b) > JITTER);
        let resumed = self.run.is_none() || discont || jumped;
        self.last_input = Some(timing);
        let mut stamper = self.stamper(Some(timing), outlet);
        if resumed {
            stamper.restart_run(timing.pts.unwrap_or(0));
        }
        stamper
    }

    /// Stamps outputs that belong to no input: a source's, or those of `drain`.
    pub(crate) fn after<'a>(&'a mut self, outlet: &'a mut dyn Outlet) -> Stamper<'a> {
        let end = self.last_input.map(|last| last.end().unwrap_or(0));
        let stamper = self.stamper(None, outlet);
        // Samples that were held back continue their run.
        if let Some(end) = end.filter(|_| stamper.audio().and(stamper.timeline.run).is_none()) {
            stamper.timeline.run = Some((end, 0));
        }
        stamper
    }

    fn stamper<'a>(&'a mut self, input: Option<Timing>, outlet: &'a mut dyn Outlet) -> Stamper<'a> {
        Stamper { timeline: self, input, outlet, emitted: false }
    }
}

/// Passes one call's results to the backend.
pub(crate) struct Stamper<'a> {
    timeline: &'a mut Timeline,
    input: Option<Timing>,
    outlet: &'a mut dyn Outlet,
    emitted: bool,
}

impl Stamper<'_> {
    /// Accounts for the time that the call left empty.
    pub(crate) fn finish(mut self, disposition: Disposition) {
        let timing = match self.input {
            Some(timing) => timing,
            None if disposition == Disposition::Dropped => self.advance(0),
            None => return,
        };
        if let (Some(start), Some(end)) = (timing.pts, timing.end())
            && self.outlet.has_text_src()
            && self.timeline.text_end <= start.max(end.saturating_sub(1))
        {
            let pts = Some(start.max(self.timeline.text_end));
            let duration = timing.duration.and(pts).map(|pts| end - pts);
            self.outlet.gap(Pad::TextSrc, Timing { pts, duration });
        }
        let is_gap = match disposition {
            Disposition::Forward => false,
            Disposition::Dropped => true,
            // Samples that a class holds back still belong to this time.
            Disposition::Consumed => self.audio().is_none(),
        };
        if is_gap && !self.emitted {
            self.outlet.gap(Pad::Src, timing);
        } else if disposition == Disposition::Consumed && !self.emitted && !self.timeline.has_begun
        {
            self.outlet.gap(Pad::Src, Timing { duration: Some(0), ..timing });
        }
        self.timeline.has_begun = true;
        if self.input.is_some() && disposition != Disposition::Consumed && !self.emitted {
            self.timeline.run = None;
        }
    }

    fn audio(&self) -> Option<Audio> {
        match self.outlet.format()?.media {
            Media::Audio(audio) => Some(audio),
            _ => None,
        }
    }

    /// Counts on from `pts`, or from the end of the sound so far if that is later.
    fn restart_run(&mut self, pts: u64) {
        let end =
            self.timeline.run.and_then(|(start, count)| Some(start + self.audio()?.time_of(count)));
        self.timeline.run = Some((pts.max(end.unwrap_or(0)), 0));
    }

    /// The times of the next output in the run, which is `bytes` long.
    fn advance(&mut self, bytes: usize) -> Timing {
        let (start, count) = self.timeline.run.get_or_insert((0, 0));
        let format = self.outlet.format();
        let time_of = |count| match &format.as_ref()?.media {
            Media::Audio(audio) => Some(audio.time_of(count)),
            Media::Video(video) => video.time_of(count),
            Media::Text | Media::Bytes => None,
        };
        let begin = time_of(*count).unwrap_or(0);
        *count += match format.as_ref().map(|format| &format.media) {
            Some(Media::Audio(audio)) => (bytes / audio.frame_bytes()) as u64,
            _ => 1,
        };
        Timing {
            pts: Some(start.saturating_add(begin)),
            duration: time_of(*count).map(|end| end - begin),
        }
    }

    fn stamp(&mut self, emission: &Emission) -> Timing {
        let is_sound = emission.pad == Pad::Src && self.audio().is_some();
        let natural = match (self.input, emission.pad) {
            (Some(input), _) if !is_sound => input,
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
                if !is_sound && self.input.is_none() && emission.duration.is_some() =>
            {
                self.timeline.run = Some((end, 0));
            }
            _ => {}
        }
        timing
    }
}

impl Emitter for Stamper<'_> {
    fn format(&self, _: usize) -> Option<Arc<Format>> {
        self.outlet.format()
    }

    fn has_text_src(&self) -> bool {
        self.outlet.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        let timing = self.stamp(&emission);
        let Emission { pad, data, size, mut analytics, .. } = emission;
        self.emitted |= pad == Pad::Src;
        if let Some(analytics) = &mut analytics {
            let negotiated = self.outlet.format().and_then(|format| format.geometry());
            analytics.stretch(
                size.zip(negotiated).map(|(size, geometry)| Geometry { size, ..geometry }),
            );
        }
        self.outlet.push(Output { pad, data, size, timing, analytics })
    }
}
