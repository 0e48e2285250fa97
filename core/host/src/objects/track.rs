//! When one track was visited, and what the visits found out.

use std::collections::VecDeque;

use parking_lot::Mutex;
use pyml_media::Attributes;

/// Frames are named by their numbers in their stream.
#[derive(Default)]
pub(super) struct Track(Mutex<State>);

#[derive(Default)]
struct State {
    /// Of the latest visit, unless that failed: its frame, and the box's area.
    latest: Option<(u64, f32)>,
    /// Those that a frame may still need, by their frames. Workers finish in any order.
    answers: VecDeque<(u64, Attributes)>,
}

impl State {
    /// `None` while the latest visit is under way.
    fn latest_answer(&self) -> Option<&Attributes> {
        let (frame, answer) = self.answers.back()?;
        self.latest.is_none_or(|(latest, _)| latest == *frame).then_some(answer)
    }
}

impl Track {
    /// Starts a visit, if one is due. An `interval` of 0 is once.
    pub(super) fn claim(&self, frame: u64, area: f32, interval: u64) -> bool {
        let mut state = self.0.lock();
        let is_due = state.latest.is_none_or(|(latest, old_area)| match interval {
            0 => {
                (area >= 2.0 * old_area && area > 0.0)
                    || state.latest_answer().is_some_and(Attributes::is_empty)
            }
            _ => frame.saturating_sub(latest) >= interval,
        });
        if is_due {
            state.latest = Some((frame, area));
        }
        is_due
    }

    /// Ends the visit at `frame`. One that failed has no answer, and the track is due again.
    pub(super) fn finish(&self, frame: u64, answer: Option<Attributes>) {
        let State { latest, answers } = &mut *self.0.lock();
        match answer {
            Some(answer) => {
                answers.insert(answers.partition_point(|it| it.0 < frame), (frame, answer))
            }
            None => _ = latest.take_if(|(latest, _)| *latest == frame),
        }
    }

    /// The answer for a frame that is about to go to the class, unless a better one is on its way.
    pub(super) fn settled_answer(&self, frame: u64) -> Option<Attributes> {
        let state = self.0.lock();
        state
            .latest_answer()
            .filter(|_| state.answers.back().is_some_and(|it| it.0 < frame))
            .cloned()
    }

    /// The answer for a frame that is leaving. Frames leave in order, so older answers are freed.
    pub(super) fn answer(&self, frame: u64) -> Option<Attributes> {
        let answers = &mut self.0.lock().answers;
        answers.drain(..answers.partition_point(|it| it.0 <= frame).checked_sub(1)?);
        answers.front().map(|(_, answer)| answer.clone())
    }
}
