//! Where frames wait for the program's loop.
//!
//! A file waits for room. The queue is short, unless the loop is so quick that waking a thread for
//! each frame would be most of its work. A live stream's frames give way to newer ones.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_media::{Analytics, Format, MediaTimes, Owner, Timing, View};

const FEWEST_FRAMES: usize = 2;
const MOST_FRAMES: usize = 64;
/// A longer queue would leave the processor's cache.
const MOST_BYTES: usize = 8 << 20;
/// The queue grows while the loop takes less than this for half of it.
const QUICK: Duration = Duration::from_micros(500);
/// Nanoseconds by which a container's times may be off.
const ROUNDING: u64 = 1_000_000;

pub struct LoopFrame {
    /// Read-only, and valid as long as `owner`.
    pub view: View,
    pub owner: Owner,
    pub format: Arc<Format>,
    pub timing: Timing,
    pub times: MediaTimes,
    pub stream: usize,
    pub analytics: Option<Arc<Analytics>>,
    /// For live video, when it begins to give way. Until then it may be one of a burst.
    pub(super) expiry: Option<Instant>,
}

impl LoopFrame {
    /// Whether it is from before a seek's `start`. Of a video frame that spans that time, GStreamer
    /// passes on the rest, and g2g nothing.
    fn precedes(&self, start: u64) -> bool {
        let (Some(time), duration) = (self.times.stream_time, self.timing.duration) else {
            return false;
        };
        let Some(video) = self.format.video() else {
            return time.saturating_add(duration.unwrap_or(1)) <= start;
        };
        let is_cut =
            duration.zip(video.time_of(1)).is_some_and(|(own, usual)| own + ROUNDING < usual);
        time.saturating_add(ROUNDING) < start || (time == start && start > 0 && is_cut)
    }
}

#[derive(Default)]
struct State {
    frames: VecDeque<LoopFrame>,
    /// Beyond the fewest.
    extra_room: usize,
    /// Frames are discarded until so many flushes have come.
    awaited_flushes: usize,
    /// A decoder begins at a key frame, and the loop at this stream time.
    start: Option<u64>,
    has_ended: bool,
    /// Set once the pipeline is stopping, which nothing may hold up.
    never_waits: bool,
    is_closed: bool,
    drops: u64,
    waker: Option<Waker>,
}

impl State {
    fn is_ready(&self) -> bool {
        !self.frames.is_empty() || self.is_over()
    }

    fn is_over(&self) -> bool {
        self.is_closed || (self.has_ended && self.awaited_flushes == 0)
    }

    /// Takes out the frames that newer ones have replaced, to be freed without the lock.
    fn take_stale(&mut self) -> Vec<LoopFrame> {
        let mut stale = Vec::new();
        if self.frames.len() < 2 || self.frames.iter().all(|frame| frame.expiry.is_none()) {
            return stale;
        }
        let (now, mut streams) = (Instant::now(), Vec::new());
        for place in (0..self.frames.len()).rev() {
            let LoopFrame { stream, expiry, .. } = self.frames[place];
            if !streams.contains(&stream) {
                streams.push(stream);
            } else if expiry.is_some_and(|expiry| expiry <= now) {
                stale.extend(self.frames.remove(place));
            }
        }
        self.drops += stale.len() as u64;
        stale
    }
}

#[derive(Default)]
pub(super) struct FrameQueue {
    state: Mutex<State>,
    ready: Condvar,
    room: Condvar,
}

impl FrameQueue {
    fn wake_loop(&self, mut state: MutexGuard<State>) {
        let waker = state.waker.take();
        drop(state);
        self.ready.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }

    /// Makes a change that both sides must hear of. What it returns is freed without the lock.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) {
        let mut state = self.state.lock();
        let discarded = change(&mut state);
        self.wake_loop(state);
        self.room.notify_all();
        drop(discarded);
    }

    pub(super) fn put(&self, frame: LoopFrame, is_live: bool) {
        let mut state = self.state.lock();
        let refuses = |state: &State| state.is_closed || state.awaited_flushes > 0;
        let most = (MOST_BYTES / frame.view.bytes().max(1)).clamp(FEWEST_FRAMES, MOST_FRAMES);
        let room = if is_live { MOST_FRAMES } else { most.min(FEWEST_FRAMES + state.extra_room) };
        if state.frames.len() >= room && frame.expiry.is_none() {
            let began = Instant::now();
            let is_full =
                |it: &mut State| it.frames.len() >= room && !it.never_waits && !refuses(it);
            self.room.wait_while(&mut state, is_full);
            state.extra_room = match began.elapsed() < QUICK {
                true => 2 * room - FEWEST_FRAMES,
                false => (room / 2).saturating_sub(FEWEST_FRAMES),
            };
        }
        let is_early = state.start.is_some_and(|start| frame.precedes(start));
        let is_excess = state.never_waits && state.frames.len() >= 2 * MOST_FRAMES;
        if refuses(&state) || is_early || is_excess {
            return drop(state);
        }
        state.frames.push_back(frame);
        let stale = state.take_stale();
        self.wake_loop(state);
        drop(stale);
    }

    /// `Err` says whether the frames are over. It never waits for long.
    #[inline]
    pub(super) fn take(&self) -> Result<LoopFrame, bool> {
        let mut state = self.state.lock();
        let is_live = state.frames.front().is_some_and(|frame| frame.expiry.is_some());
        let stale = if is_live { state.take_stale() } else { Vec::new() };
        let frame = state.frames.pop_front().ok_or_else(|| state.is_over());
        let has_room = state.frames.len() <= (FEWEST_FRAMES + state.extra_room) / 2;
        drop((state, stale));
        if has_room {
            self.room.notify_one();
        }
        frame
    }

    /// Waits until `take` has a frame or the end.
    pub(super) fn wait(&self, limit: Duration) {
        self.ready.wait_while_for(&mut self.state.lock(), |state| !state.is_ready(), limit);
    }

    /// Has `waker` woken once `take` has a frame or the end.
    pub(super) fn wake_when_ready(&self, waker: Waker) {
        let mut state = self.state.lock();
        let replaced = state.waker.replace(waker);
        if state.is_ready() {
            self.wake_loop(state)
        } else {
            drop(state)
        }
        replaced.into_iter().for_each(Waker::wake);
    }

    /// A seek to `position` begins. If the stream `is_running`, a flush is to come.
    pub(super) fn begin_seek(&self, position: u64, is_running: bool) {
        self.update(|state| {
            state.awaited_flushes += usize::from(is_running);
            state.start = Some(position);
            std::mem::take(&mut state.frames)
        });
    }

    pub(super) fn give_up_seek(&self) {
        self.update(|it| {
            (it.awaited_flushes, it.start) = (it.awaited_flushes.saturating_sub(1), None)
        });
    }

    pub(super) fn flush(&self) {
        self.update(|state| {
            (state.awaited_flushes, state.has_ended) =
                (state.awaited_flushes.saturating_sub(1), false);
            std::mem::take(&mut state.frames)
        });
    }

    /// The stream has ended, unless a seek comes.
    pub(super) fn end(&self) {
        self.update(|state| state.has_ended = true);
    }

    /// The pipeline has failed. The frames ahead of the failure still reach the loop.
    pub(super) fn stop_waiting(&self) {
        self.update(|state| state.never_waits = true);
    }

    /// No more frames come. The loop gets those that wait, if it `keeps` them.
    pub(super) fn close(&self, keeps: bool) {
        self.update(|state| {
            state.is_closed = true;
            (!keeps).then(|| std::mem::take(&mut state.frames))
        });
    }

    /// How many frames of live streams have given way.
    pub(super) fn drops(&self) -> u64 {
        self.state.lock().drops
    }
}
