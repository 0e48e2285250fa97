//! The line that shows how far a run has come, and the time left.

use std::fmt::Write;
use std::time::{Duration, Instant};

/// The GStreamer tracer that shows it for `pyml-launch`.
pub const TRACER: &str = "pymlprogress";
/// How often it is drawn.
pub const INTERVAL: Duration = Duration::from_millis(250);

/// Nanoseconds of the media.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Progress {
    pub position: Option<u64>,
    pub duration: Option<u64>,
}

/// Gives text that overwrites what it gave last, on a terminal and in a notebook.
#[derive(Default)]
pub struct ProgressLine {
    /// The first position, and when it was seen. Loading a model comes before that.
    first: Option<(u64, Instant)>,
    latest: Progress,
    width: usize,
}

fn clock(nanoseconds: u64) -> String {
    let seconds = nanoseconds.saturating_add(500_000_000) / 1_000_000_000;
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

impl ProgressLine {
    pub fn update(&mut self, progress: Progress, now: Instant) -> String {
        self.latest.duration = progress.duration.filter(|it| *it > 0).or(self.latest.duration);
        let Some(position) = progress.position else { return String::new() };
        self.latest.position = Some(position);
        self.first.take_if(|(first, _)| position < *first || *first == 0);
        let (first, since) = *self.first.get_or_insert((position, now));
        let Some(duration) = self.latest.duration else {
            return self.overwrite(format!("at {}", clock(position)));
        };
        let position = position.min(duration);
        let percent = u128::from(position) * 100 / u128::from(duration);
        let mut text = format!("{percent:3}%  {} of {}", clock(position), clock(duration));
        if position > first {
            let pace = (now - since).as_nanos() as f64 / (position - first) as f64;
            let _ = write!(text, ", {} left", clock(((duration - position) as f64 * pace) as u64));
        }
        self.overwrite(text)
    }

    /// Ends the line, for a run that `is_complete` or was cut short.
    pub fn finish(&mut self, is_complete: bool) -> String {
        match self.latest.duration.map(clock) {
            _ if !is_complete => if self.width > 0 { "\n" } else { "" }.into(),
            Some(length) => self.overwrite(format!("100%  {length} of {length}, 0:00 left")) + "\n",
            None => self.overwrite("100%".into()) + "\n",
        }
    }

    fn overwrite(&mut self, text: String) -> String {
        self.width = self.width.max(text.len());
        format!("\r{text:0$}", self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_pace_since_the_first_frame() {
        let (mut line, start) = (ProgressLine::default(), Instant::now());
        let mut at = |media: u64, wall| {
            let (position, duration) = (Some(media * 1_000_000_000), Some(4_000_000_000_000));
            line.update(Progress { position, duration }, start + Duration::from_secs(wall))
        };
        at(0, 0);
        assert_eq!(at(10, 60), "\r  0%  0:10 of 1:06:40");
        assert_eq!(at(1010, 70), "\r 25%  16:50 of 1:06:40, 0:30 left");
        assert_eq!(line.finish(false), "\n");
    }
}
