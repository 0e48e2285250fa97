//! Several inputs: which of their frames belong to one moment, and how long to wait for them.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::time::Duration;

use pyml_media::Timing;

/// How long a round waits for a live input, beyond that input's own latency.
pub const LIVE_WAIT: Duration = Duration::from_millis(50);
/// How long a frame with no duration is taken to last, in nanoseconds.
const USUAL_DURATION: u64 = 20_000_000;

/// A frame or a gap that waits for its round.
pub struct Queued<T> {
    pub item: T,
    /// In running time.
    pub timing: Timing,
    pub is_gap: bool,
    /// When the wait for the other inputs begins, on the clock that [`Rounds::poll`] is given.
    pub since: u64,
}

/// One input. `S` is what the backend keeps for it, and `T` its type of frame.
pub struct RoundInput<S, T> {
    pub index: usize,
    pub state: S,
    pub queue: VecDeque<Queued<T>>,
    pub has_ended: bool,
    /// The earliest that its next frame can be, if it has said so.
    pub not_before: Option<u64>,
    /// How many segments it has finished since the last flush, and whether the next is yet to begin.
    segments_done: u64,
    is_between_segments: bool,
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
    }

    /// Whether it has ended, and has nothing left.
    pub fn is_finished(&self) -> bool {
        self.has_ended && self.queue.is_empty()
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
    /// The input and the times of the last frame that could be pushed.
    last_forwarded: Option<(usize, Timing)>,
}

impl<S, T> Default for Rounds<S, T> {
    fn default() -> Self {
        Self { inputs: Vec::new(), last_forwarded: None }
    }
}

impl<S, T> Rounds<S, T> {
    pub fn add_input(&mut self, index: usize, state: S) {
        let (queue, has_ended, not_before, segments_done, is_between_segments) = Default::default();
        let input = RoundInput {
            index,
            state,
            queue,
            has_ended,
            not_before,
            segments_done,
            is_between_segments,
        };
        self.inputs.insert(self.inputs.partition_point(|other| other.index <= index), input);
    }

    /// After a seek, times may run backwards.
    pub fn restart(&mut self) {
        self.last_forwarded = None;
    }

    /// A round leaves without a live input that is late. For any other input it waits.
    pub fn poll(&mut self, live: Option<Live>) -> Next<T> {
        if !self.is_complete() {
            let since = self.inputs.iter().filter_map(|it| Some(it.queue.front()?.since)).min();
            let Some((since, Live { now, latency })) = since.zip(live) else {
                return Next::Wait(None);
            };
            let deadline = Duration::from_nanos(since.saturating_add(latency)) + LIVE_WAIT;
            let left =
                now.map_or(LIVE_WAIT, |now| deadline.saturating_sub(Duration::from_nanos(now)));
            if !left.is_zero() {
                return Next::Wait(Some(left));
            }
        }
        let heads: Vec<_> = self.inputs.iter().map(RoundInput::head).collect();
        let take =
            |place: usize| Some((self.inputs[place].index, self.inputs[place].queue.pop_front()?));
        let items: Vec<_> = members(&heads).filter_map(take).collect();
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

    /// Whether no frame that is still to come could join the next round.
    fn is_complete(&self) -> bool {
        // One that has finished a segment is waited for once another has begun the next.
        let is_behind = |input: &RoundInput<S, T>| {
            let mut running =
                self.inputs.iter().filter(|it| !it.is_between_segments && !it.has_ended);
            running.any(|other| other.segments_done >= input.segments_done)
        };
        let is_awaited = |input: &RoundInput<S, T>| {
            input.queue.is_empty()
                && !input.has_ended
                && (!input.is_between_segments || is_behind(input))
        };
        let earliest = |input: &RoundInput<S, T>| match is_awaited(input) {
            true => input.not_before.map(|pts| Some(Timing { pts: Some(pts), duration: None })),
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
