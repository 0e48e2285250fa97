//! Decides when clips start and end.

use std::collections::VecDeque;
use std::path::PathBuf;

use gst::ClockTime;

use super::clip::Clip;
use super::encoder::Encoder;
use super::history::{Frame, History};
use super::imp::CAT;
use super::location;

/// How many clips may still be encoding when another starts. It bounds memory.
const MAX_ENDING: usize = 1;

#[derive(Clone, Default)]
pub(super) struct Settings {
    pub(super) location: Option<String>,
    pub(super) encoder: Option<String>,
    pub(super) seconds_before: f64,
    pub(super) seconds_after: f64,
    pub(super) max_size_bytes: u64,
}

/// What the application is to be told.
pub(super) enum Notice {
    Written(PathBuf),
    /// The frames before an alert no longer fit in memory.
    Shortened,
}

#[derive(Default)]
pub(super) struct Recording {
    settings: Settings,
    history: History,
    /// When the latest alert stops being recorded.
    until: Option<ClockTime>,
    open: Option<Clip>,
    ending: VecDeque<Clip>,
    was_shortened: bool,
    pub(super) notices: Vec<Notice>,
}

impl Recording {
    pub(super) fn new(settings: Settings) -> Result<Self, String> {
        location::check(settings.location.as_deref().unwrap_or_default())?;
        Encoder::new(settings.encoder.as_deref().unwrap_or_default())?;
        Ok(Self { settings, ..Self::default() })
    }

    pub(super) fn add(
        &mut self,
        frame: Frame,
        caps: &gst::Caps,
        has_alert: bool,
    ) -> Result<(), String> {
        let Settings { seconds_before, seconds_after, max_size_bytes, .. } = self.settings;
        let time = frame.time;
        if self.history.frames.back().is_some_and(|latest| time < latest.time) {
            self.interrupt()?;
        }
        // A frame that comes long after the end is no part of the clip.
        self.pass(time.saturating_sub(frame.buffer.duration().unwrap_or(ClockTime::SECOND)))?;
        if has_alert {
            self.until = Some(time.saturating_add(ClockTime::from_seconds_f64(seconds_after)));
        }
        self.open.as_ref().map(|clip| clip.add(&frame)).transpose()?;
        if !self.history.add(frame, ClockTime::from_seconds_f64(seconds_before), max_size_bytes)
            && !std::mem::replace(&mut self.was_shortened, true)
        {
            self.notices.push(Notice::Shortened);
        }
        if self.until.is_some() && self.open.is_none() {
            self.collect(MAX_ENDING)?;
            let encoder = Encoder::new(self.settings.encoder.as_deref().unwrap_or_default())?;
            let path = location::reserve(self.settings.location.as_deref().unwrap_or_default())?;
            gst::debug!(CAT, "starting the clip {} for an alert at {time}", path.display());
            self.open = Some(Clip::start(path, encoder, caps.clone(), &self.history.frames)?);
        }
        self.pass(time)
    }

    /// Ends the clip if the stream has reached its end.
    pub(super) fn pass(&mut self, time: ClockTime) -> Result<(), String> {
        if self.until.take_if(|until| time >= *until).is_some() {
            self.end_clip()?;
        }
        self.collect(usize::MAX)
    }

    /// Follows a change of format, which few containers allow. An alert continues in a new clip.
    pub(super) fn split(&mut self) -> Result<(), String> {
        self.history = History::default();
        self.end_clip()
    }

    /// Follows a jump in time.
    pub(super) fn interrupt(&mut self) -> Result<(), String> {
        self.until = None;
        self.split()
    }

    /// Returns when every file is complete, with the first failure.
    pub(super) fn finish(&mut self) -> Result<(), String> {
        let mut outcome = self.interrupt();
        while !self.ending.is_empty() {
            outcome = outcome.and(self.collect(0));
        }
        outcome
    }

    /// Drops a clip that has failed, so that it is reported once.
    pub(super) fn abandon(&mut self) {
        (self.until, self.open) = (None, None);
    }

    fn end_clip(&mut self) -> Result<(), String> {
        if let Some(clip) = self.open.take() {
            clip.end()?;
            self.ending.push_back(clip);
        }
        Ok(())
    }

    /// Notes the clips that are complete, and waits until at most `allowed` are not.
    fn collect(&mut self, allowed: usize) -> Result<(), String> {
        while (self.ending.len() > allowed || self.ending.front().is_some_and(Clip::is_over))
            && let Some(clip) = self.ending.pop_front()
        {
            clip.wait()?;
            self.notices.push(Notice::Written(clip.path));
        }
        Ok(())
    }
}
