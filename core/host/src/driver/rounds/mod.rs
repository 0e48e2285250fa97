//! Several inputs: which of their frames belong to one moment, and how long to wait for them.

mod files;
mod jumps;

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::time::Duration;

use pyml_media::Timing;

use self::files::FileTurns;
pub use self::jumps::Arrival;
use self::jumps::TimeShift;

/// How long a round waits for a live input, beyond that input's own latency.
pub const LIVE_WAIT: Duration = Duration::from_millis(50);
/// How long a frame with no duration is taken to last, in nanoseconds.
const USUAL_DURATION: u64 = 20_000_000;
/// How many frames of a live input may arrive while the first of them waits for its round.
const MOST_QUEUED: usize = 8;

/// A frame or a gap that waits for its round.
pub struct Queued<T> {
    pub item: T,
    /// In running time.
    pub timing: Timing,
    pub is_gap: bool,
    /// When the wait for the other inputs begins, on the clock that [`Rounds::poll`] is given.
    pub since: u64,
}

impl<T> Queued<T> {
    fn is_overdue(&self, now: u64) -> bool {
        Duration::from_nanos(now.saturating_sub(self.since)) >= LIVE_WAIT
    }
}

/// One input. `S` is what the backend keeps for it, and `T` its type of frame.
pub struct RoundInput<S, T> {
    pub index: usize,
    pub state: S,
    pub queue: VecDeque<Queued<T>>,
    pub has_ended: bool,
    /// Whether it is known not to be live.
    pub is_file: bool,
    /// The earliest that its next frame can be, if it has said so.
    pub not_before: Option<u64>,
    /// How many segments it has finished since the last flush, and whether the next is yet to begin.
    segments_done: u64,
    is_between_segments: bool,
    /// Where its last frame ended. A live input is not waited for until then.
    next_due: Option<u64>,
    /// A round has waited for it in vain, so none does until it has a frame again.
    is_late: bool,
    shift: TimeShift,
}

impl<S, T> RoundInput<S, T> {
    pub fn begin_segment(&mut self) {
        self.is_between_segments = false;
    }

    pub fn finish_segment(&mut self) {
        (self.segments_done, self.is_between_segments) = (self.segments_done + 1, true);
    }

    pub fn flush(&mut self) {
        self.queue.clear();
        (self.has_ended, self.segments_done, self.is_between_segments) = (false, 0, false);
        (self.next_due, self.is_late, self.shift) = Default::default();
    }

    /// Whether it takes another frame. `now` is for a live input, which is held back only by
    /// downstream, and not by the wait for other inputs.
    pub fn has_room(&self, now: Option<u64>) -> bool {
        let waits = |head: &Queued<T>| now.is_some_and(|now| !head.is_overdue(now));
        self.queue.front().is_none_or(|head| waits(head) && self.queue.len() < MOST_QUEUED)
    }

    /// What is to be added to its times: for a live input's jumps, or for a file's delay.
    pub fn shift(&self) -> i64 {
        self.shift.nanoseconds
    }

    /// Whether it has ended, and has nothing left.
    pub fn is_finished(&self) -> bool {
        self.has_ended && self.queue.is_empty()
    }

    fn pop(&mut self) -> Option<Queued<T>> {
        let queued = self.queue.pop_front()?;
        (self.next_due, self.is_late) = (end(&queued.timing), false);
        Some(queued)
    }

    fn head(&self) -> Option<Timing> {
        Some(self.queue.front()?.timing)
    }
}

pub struct Round<T> {
    /// In the order of their inputs.
    pub items: Vec<Queued<T>>,
    /// Whether the first frame may be pushed, or is only for the class to see.
    pub may_forward: bool,
}

pub enum Next<T> {
    Round(Round<T>),
    /// These live inputs have each lost a frame, as [`poll_newest`](Rounds::poll_newest) was told. Ask again.
    Dropped(Vec<usize>),
    /// Every input has finished its stream or its segment.
    Finished,
    /// Ask again when an input has changed, or after this long.
    Wait(Option<Duration>),
}

/// The time, where inputs are live.
#[derive(Clone, Copy)]
pub struct Live {
    /// `None` while the clock is not running.
    pub now: Option<u64>,
    /// The greatest among the inputs.
    pub latency: u64,
}

pub struct Rounds<S, T> {
    /// In the order of their indices.
    pub inputs: Vec<RoundInput<S, T>>,
    /// Whether a live frame that has waited its time joins the next round, whatever its timestamp.
    /// It is for streams that only share a model, whose batches then stay full when they fall behind.
    pub takes_overdue: bool,
    /// The input and the times of the last frame that could be pushed.
    last_forwarded: Option<(usize, Timing)>,
    files: FileTurns,
}

impl<S, T> Default for Rounds<S, T> {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            takes_overdue: false,
            last_forwarded: None,
            files: FileTurns::default(),
        }
    }
}

impl<S, T> Rounds<S, T> {
    pub fn add_input(&mut self, index: usize, state: S) {
        let input = RoundInput {
            index,
            state,
            queue: VecDeque::new(),
            has_ended: false,
            is_file: false,
            not_before: None,
            segments_done: 0,
            is_between_segments: false,
            next_due: None,
            is_late: false,
            shift: TimeShift::default(),
        };
        self.inputs.insert(self.inputs.partition_point(|other| other.index <= index), input);
    }

    /// After a seek, times may run backwards.
    pub fn restart(&mut self) {
        (self.last_forwarded, self.files) = Default::default();
    }

    /// Notes a frame of a live input that would be held back for its time. If that has jumped,
    /// the input gets another [shift](RoundInput::shift).
    pub fn follow_clock(&mut self, index: usize, frame: Arrival) {
        let known: Vec<_> =
            self.inputs.iter().map(RoundInput::shift).filter(|it| *it != 0).collect();
        if let Some(input) = self.inputs.iter_mut().find(|input| input.index == index) {
            input.shift.follow(frame, known);
        }
    }

    /// A round leaves without a live input that is late. For any other input it waits.
    pub fn poll(&mut self, live: Option<Live>) -> Next<T> {
        self.poll_newest(live, |_| false)
    }

    /// Before a round with a file's frame leaves, asks whether the first frames of the live inputs
    /// `are_stale`. If so they are dropped, and the files continue after them.
    pub(super) fn poll_newest(
        &mut self,
        live: Option<Live>,
        are_stale: impl FnOnce(&[RoundInput<S, T>]) -> bool,
    ) -> Next<T> {
        let time = live.and_then(|live| live.now);
        time.into_iter().for_each(|time| self.follow_last_round(time));
        self.realign_files();
        let now = time.filter(|_| self.takes_overdue);
        if let Some(left) = now.and_then(|now| self.pause_of_files(now)) {
            let is_ready = |input: &RoundInput<S, T>| !input.is_file && !input.queue.is_empty();
            let places =
                Vec::from_iter((0..self.inputs.len()).filter(|it| is_ready(&self.inputs[*it])));
            return if places.is_empty() { Next::Wait(Some(left)) } else { self.take(places) };
        }
        let since = self.inputs.iter().filter_map(|it| Some(it.queue.front()?.since)).min();
        // A file beside a camera that is down must not run ahead of the clock.
        let is_due = since.is_some() && since <= live.and_then(|live| live.now);
        if !self.is_complete(is_due) {
            let Some((since, Live { now, latency })) = since.zip(live) else {
                return Next::Wait(None);
            };
            let deadline = Duration::from_nanos(since.saturating_add(latency)) + LIVE_WAIT;
            let left =
                now.map_or(LIVE_WAIT, |now| deadline.saturating_sub(Duration::from_nanos(now)));
            if !left.is_zero() {
                return Next::Wait(Some(left));
            }
            let limit = self.inputs.iter().filter_map(|input| end(&input.head()?)).min();
            for input in self.inputs.iter_mut().filter(|input| input.queue.is_empty()) {
                input.is_late |= input.next_due < limit;
            }
        }
        let heads: Vec<_> = self.inputs.iter().map(RoundInput::head).collect();
        let mut places: Vec<_> = members(&heads).collect();
        if let Some(now) = now {
            let is_overdue = |place: &usize| {
                self.inputs[*place].queue.front().is_some_and(|head| head.is_overdue(now))
            };
            places = (0..heads.len()).filter(|it| places.contains(it) || is_overdue(it)).collect();
        }
        if let Some(time) = time.filter(|_| places.iter().any(|it| self.inputs[*it].is_file))
            && are_stale(&self.inputs)
        {
            return Next::Dropped(self.drop_live_frames(time));
        }
        self.files.round_left_at = time.filter(|_| self.has_file());
        self.take(places)
    }

    /// The round of the first frames of the inputs at `places`.
    fn take(&mut self, places: Vec<usize>) -> Next<T> {
        let take = |place: usize| {
            let input = &mut self.inputs[place];
            Some((input.index, input.pop()?))
        };
        let items: Vec<_> = places.into_iter().filter_map(take).collect();
        if items.is_empty() {
            return Next::Finished;
        }
        let first = items.iter().find(|(_, queued)| !queued.is_gap);
        let may_forward =
            first.is_some_and(|(index, queued)| self.may_forward(*index, queued.timing));
        Next::Round(Round {
            items: items.into_iter().map(|(_, queued)| queued).collect(),
            may_forward,
        })
    }

    /// Whether no frame that is still to come could join the next round. If that `is_due`
    /// by the clock, it counts only the inputs that keep up.
    fn is_complete(&self, is_due: bool) -> bool {
        // One that has finished a segment is waited for once another has begun the next.
        let is_behind = |input: &RoundInput<S, T>| {
            let mut running =
                self.inputs.iter().filter(|it| !it.is_between_segments && !it.has_ended);
            running.any(|other| other.segments_done >= input.segments_done)
        };
        // A muxer's cameras gain nothing by waiting for a file.
        let leaves_files = self.takes_overdue && self.has_live();
        let is_awaited = |input: &RoundInput<S, T>| {
            input.queue.is_empty()
                && !input.has_ended
                && !(is_due && (input.is_late || (leaves_files && input.is_file)))
                && (!input.is_between_segments || is_behind(input))
        };
        let earliest = |input: &RoundInput<S, T>| match is_awaited(input) {
            true => input
                .not_before
                .max(input.next_due.filter(|_| is_due))
                .map(|pts| Some(Timing { pts: Some(pts), duration: None })),
            false => Some(input.head()),
        };
        let heads = self.inputs.iter().map(earliest).collect::<Option<Vec<_>>>();
        !self.inputs.is_empty()
            && heads
                .is_some_and(|heads| members(&heads).all(|place| !is_awaited(&self.inputs[place])))
    }

    /// Keeps the frames that are pushed from overlapping, or running backwards. A frame
    /// may not be pushed while the last one that was, from another input, still lasts.
    fn may_forward(&mut self, index: usize, frame: Timing) -> bool {
        let is_covered = self.last_forwarded.is_some_and(|(other, last)| match other.cmp(&index) {
            _ if frame.pts.is_none() => false,
            Ordering::Less => frame.pts < end(&last),
            Ordering::Equal => false,
            Ordering::Greater => frame.pts <= last.pts,
        });
        if !is_covered {
            self.last_forwarded = Some((index, frame));
        }
        !is_covered
    }
}

/// Where a frame ends, less a twentieth of it for rounded timestamps.
fn end(frame: &Timing) -> Option<u64> {
    let duration = frame.duration.unwrap_or(USUAL_DURATION);
    Some(frame.pts?.saturating_add(duration - duration / 20))
}

/// The places of the next round's inputs. A round starts with the earliest frame, and holds
/// every frame that starts before the first of them ends. A frame with no time joins at once.
fn members(heads: &[Option<Timing>]) -> impl Iterator<Item = usize> {
    let start = heads.iter().flatten().filter_map(|head| head.pts).min();
    let limit = heads.iter().flatten().filter_map(end).min();
    let joins = move |head: Timing| head.pts <= start || head.pts < limit;
    (0..heads.len()).filter(move |place| heads[*place].is_some_and(joins))
}
