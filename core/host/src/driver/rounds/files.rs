//! Files beside live inputs. A file's frames wait for a slow class, and the live ones must not wait behind them.

use std::time::Duration;

use pyml_media::Timing;

use super::{LIVE_WAIT, RoundInput, Rounds, end, members};

#[derive(Default)]
pub(super) struct FileTurns {
    /// When the last round left, if files could be in it, until the next poll.
    pub(super) round_left_at: Option<u64>,
    /// Until when a muxer's files give way.
    resume_at: u64,
    /// Whether live frames have been dropped since the last round.
    join_next_live_frame: bool,
}

impl<S, T> Rounds<S, T> {
    /// Whether a file has more to give.
    pub(crate) fn has_file(&self) -> bool {
        self.inputs.iter().any(|input| input.is_file && !input.is_finished())
    }

    pub(super) fn has_live(&self) -> bool {
        self.inputs.iter().any(|input| !input.is_file && !input.is_finished())
    }

    fn files(&mut self) -> impl Iterator<Item = &mut RoundInput<S, T>> {
        self.inputs.iter_mut().filter(|input| input.is_file)
    }

    /// Live frames pile up while a round waits for a slow class. After that, a muxer's files sit out
    /// for half as long, while the live streams catch up. An aggregator's inputs are waited
    /// for afresh, since their frames may have come and not been read.
    pub(super) fn follow_last_round(&mut self, now: u64) {
        let Some(left_at) = self.files.round_left_at.take() else { return };
        self.files.join_next_live_frame = false;
        let waited = now.saturating_sub(left_at);
        if !self.takes_overdue {
            self.renew_waits(now);
        } else if Duration::from_nanos(waited) > LIVE_WAIT / 2 {
            self.files.resume_at = now + waited / 2;
        }
    }

    fn renew_waits(&mut self, now: u64) {
        let queued = self.inputs.iter_mut().flat_map(|input| &mut input.queue);
        queued.for_each(|it| it.since = it.since.max(now));
    }

    /// How much longer a muxer's files give way.
    pub(super) fn pause_of_files(&self, now: u64) -> Option<Duration> {
        let resume_at = self.files.resume_at;
        (self.has_live() && now < resume_at).then(|| Duration::from_nanos(resume_at - now))
    }

    /// Drops the live inputs' earliest frames, and returns those inputs.
    pub(super) fn drop_live_frames(&mut self, now: u64) -> Vec<usize> {
        let heads = self.live_heads();
        let places = Vec::from_iter(members(&heads));
        self.delay_files(places.iter().filter_map(|place| end(&heads[*place]?)).min());
        self.renew_waits(now);
        self.files.join_next_live_frame = true;
        let drop_head = |place: usize| self.inputs[place].pop().map(|_| self.inputs[place].index);
        places.into_iter().filter_map(drop_head).collect()
    }

    /// After a drop, the files' frames go with the live ones that come next.
    pub(super) fn realign_files(&mut self) {
        if self.files.join_next_live_frame {
            self.delay_files(self.live_heads().iter().flatten().filter_map(|it| it.pts).min());
        }
    }

    fn live_heads(&self) -> Vec<Option<Timing>> {
        self.inputs.iter().map(|input| input.head().filter(|_| !input.is_file)).collect()
    }

    /// Moves all files alike, so that their earliest frame is no earlier than `time`.
    fn delay_files(&mut self, time: Option<u64>) {
        let earliest = self.files().filter_map(|file| file.head()?.pts).min();
        let delay = time.zip(earliest).map_or(0, |(time, earliest)| time.saturating_sub(earliest));
        for file in self.files() {
            file.shift.nanoseconds = file.shift.nanoseconds.saturating_add_unsigned(delay);
            let queued = file.queue.iter_mut().map(|queued| &mut queued.timing.pts);
            for time in queued.chain([&mut file.next_due, &mut file.not_before]).flatten() {
                *time = time.saturating_add(delay);
            }
        }
    }
}
