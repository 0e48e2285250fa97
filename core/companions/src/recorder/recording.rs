//! Decides when clips start and end.

use std::collections::VecDeque;
use std::sync::Arc;

use pyml_host::log;

use super::clip::Clip;
use super::history::History;
use super::location;
use crate::companion::{ClipFrame, Context};

/// How many clips may still be encoding when another starts. It bounds memory.
const MAX_ENDING: usize = 1;
const SECOND: u64 = 1_000_000_000;
/// Time that goes back by more than this has jumped. Less is a camera's or a network's jitter.
const MAX_JITTER: u64 = SECOND / 2;

/// What the recordings of all streams share. Times are in nanoseconds.
pub(super) struct Settings {
    pub(super) context: Context,
    pub(super) location: String,
    pub(super) encoder: String,
    pub(super) before: u64,
    pub(super) after: u64,
    pub(super) most_bytes: usize,
}

/// Of one stream.
pub(super) struct Recording {
    settings: Arc<Settings>,
    muxed: Option<usize>,
    history: History,
    /// When the latest alert stops being recorded.
    until: Option<u64>,
    /// How much later than its timestamp the latest frame was put, to follow the one before it.
    delay: u64,
    open: Option<Clip>,
    ending: VecDeque<Clip>,
    was_shortened: bool,
}

impl Recording {
    pub(super) fn new(settings: Arc<Settings>, muxed: Option<usize>) -> Self {
        let (history, until, delay, open, ending, was_shortened) = Default::default();
        Self { settings, muxed, history, until, delay, open, ending, was_shortened }
    }

    /// `length` is the frame's duration, or a guess at it.
    pub(super) fn add(
        &mut self,
        mut frame: ClipFrame,
        length: u64,
        has_alert: bool,
    ) -> Result<(), String> {
        frame.time = self.in_order(frame.time, length)?;
        let (settings, time) = (self.settings.clone(), frame.time);
        let Settings { context, location, encoder, before, after, most_bytes } = &*settings;
        // A frame that comes long after the end is no part of the clip.
        self.pass(time.saturating_sub(frame.duration.unwrap_or(SECOND)))?;
        if has_alert {
            self.until = Some(time.saturating_add(*after));
        }
        self.open.as_ref().map(|clip| clip.add(&frame)).transpose()?;
        if !self.history.add(frame, *before, *most_bytes)
            && !std::mem::replace(&mut self.was_shortened, true)
        {
            context.warn(
                "seconds-before of this video do not fit in max-size-bytes, so clips start later",
            );
        }
        if self.until.is_some() && self.open.is_none() {
            self.collect(MAX_ENDING)?;
            let path = location::reserve(location)?;
            log!(
                context.bus,
                Debug,
                "starting the clip {} for an alert at {time} ns",
                path.display()
            );
            let first = &self.history.frames;
            self.open = Some(Clip::start(path, context.encoder.clone(), encoder.clone(), first)?);
        }
        self.pass(time)
    }

    /// A frame's time in the clip. An encoder drops a frame that is not later than the last.
    fn in_order(&mut self, time: u64, length: u64) -> Result<u64, String> {
        let Some(latest) = self.history.frames.back().map(|frame| frame.time) else {
            return Ok(time);
        };
        let (delayed, next) = (time.saturating_add(self.delay), latest.saturating_add(length));
        let context = &self.settings.context;
        if latest.saturating_sub(delayed) > MAX_JITTER {
            log!(
                context.bus,
                Debug,
                "time jumps back from {latest} to {time} ns, which ends any clip"
            );
            return self.interrupt().map(|()| time);
        }
        if delayed <= latest {
            log!(
                context.bus,
                Debug,
                "the frame at {time} ns is out of order, and is recorded at {next} ns"
            );
        }
        let placed = if delayed <= latest { next } else { next.clamp(time, delayed) };
        self.delay = placed - time;
        Ok(placed)
    }

    /// Ends the clip if the stream has reached its end.
    pub(super) fn pass(&mut self, time: u64) -> Result<(), String> {
        if self.until.take_if(|until| time >= *until).is_some() {
            self.end_clip()?;
        }
        self.collect(usize::MAX)
    }

    /// Follows a change of format, which few containers allow. An alert continues in a new clip.
    pub(super) fn split(&mut self) -> Result<(), String> {
        (self.history, self.delay) = (History::default(), 0);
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

    /// Announces the clips that are complete, and waits until at most `allowed` are not.
    fn collect(&mut self, allowed: usize) -> Result<(), String> {
        while (self.ending.len() > allowed || self.ending.front().is_some_and(Clip::is_over))
            && let Some(clip) = self.ending.pop_front()
        {
            clip.wait()?;
            let (context, path) = (&self.settings.context, clip.path.to_string_lossy());
            log!(context.bus, Debug, "finished the clip {path}");
            context.bus.post(context.message("clip", ("location", path.into()), self.muxed));
        }
        Ok(())
    }
}
