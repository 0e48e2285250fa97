//! A running camera: a thread that keeps it connected, and the frames that wait to be pushed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pyml_catalogue::Value;
use pyml_host::runtime::{Field, Message};
use pyml_host::{Bus, log};
use pyml_media::{Result, Timing, error};

use super::policy::{Failure, Policy, State};
use super::timeline::Timeline;
use super::uri::CameraUri;

/// A frame that downstream has not taken after this long is dropped, as are more than so many.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const MOST_WAITING: usize = 64;
/// A recording whose next frame is further off than this has jumped.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a recording's first frame lasts, if it does not say.
const USUAL_FRAME: Duration = Duration::from_millis(40);

/// What a backend does for a camera.
pub trait Connector: Send + 'static {
    type Frame: Send + 'static;
    /// Dropping it closes the connection.
    type Connection;

    /// Starts to connect and decode, and does not wait for that.
    fn connect(&self, feed: Feed<Self::Frame>) -> Result<Self::Connection, Failure>;
}

struct Waiting<F> {
    frame: F,
    timing: Timing,
    arrival: Instant,
    attempt: u64,
}

/// The latest frame of a recording.
#[derive(Clone, Copy)]
struct Pace {
    due: Instant,
    pts: u64,
    duration: Duration,
}

struct Inner<F> {
    policy: Policy,
    /// The number of the connection whose frames count.
    attempt: u64,
    failure: Option<Failure>,
    pace: Option<Pace>,
    /// When a file that is played again is to give its first frame.
    repeats_at: Option<Instant>,
    waiting: VecDeque<Waiting<F>>,
    has_dropped: bool,
    timeline: Timeline,
    /// The connection that the timeline follows.
    stamped_attempt: u64,
    waker: Option<Waker>,
    is_stopped: bool,
}

struct Shared<F> {
    uri: CameraUri,
    timeout: Duration,
    bus: Arc<dyn Bus>,
    epoch: Instant,
    inner: Mutex<Inner<F>>,
    changed: Condvar,
}

impl<F> Shared<F> {
    fn announce(&self, state: State, reason: Option<&str>) {
        let uri = self.uri.shown();
        log!(self.bus, Debug, "{uri} is {}", state.name());
        let fields = [("state", Some(state.name())), ("uri", Some(&*uri)), ("reason", reason)];
        let field = |(name, text): (&str, Option<&str>)| {
            Some((name.into(), Field::Value(Value::Str(text?.into()))))
        };
        let fields = fields.into_iter().filter_map(field).collect();
        self.bus.post(Message { name: "pyml-camera".into(), fields });
        if let Some(reason) = reason {
            self.bus.warn(&error!(Io, "{uri} gives no video: {reason}; trying again"));
        }
    }

    fn reason(&self, failure: &Failure, was_connected: bool) -> String {
        match failure {
            Failure::Unauthorized if self.uri.credentials.is_none() => {
                "unauthorized: it needs a user name and a password".into()
            }
            Failure::Unauthorized => "unauthorized: the user name or the password is wrong".into(),
            Failure::Stalled => format!("no frame came for {} s", self.timeout.as_secs_f64()),
            Failure::Ended => "the stream ended".into(),
            // Neither framework says that a certificate is the cause.
            Failure::Other(text) if self.uri.uses_tls() && !was_connected => {
                let advice = "if the camera is up, this machine may not trust its certificate";
                format!("{}; {advice}", self.uri.hide_in(text))
            }
            Failure::Other(text) => self.uri.hide_in(text),
        }
    }

    /// Waits until the connection fails. `None` means that the camera is stopped.
    fn watch(&self) -> Option<Failure> {
        let mut inner = self.inner.lock();
        while !inner.is_stopped {
            let deadline = self.epoch + inner.policy.deadline();
            if inner.failure.is_some() || deadline <= Instant::now() {
                return inner.failure.take().or(Some(Failure::Stalled));
            }
            self.changed.wait_until(&mut inner, deadline);
        }
        None
    }
}

fn keep_connected<C: Connector>(shared: &Arc<Shared<C::Frame>>, connector: &C) {
    shared.announce(State::Connecting, None);
    loop {
        let mut inner = shared.inner.lock();
        inner.policy.begin(shared.epoch.elapsed());
        let feed = Feed { shared: shared.clone(), attempt: inner.attempt };
        drop(inner);
        let connection = connector.connect(feed.clone()).map_err(|failure| feed.fail(failure));
        let Some(failure) = shared.watch() else { return };

        let mut inner = shared.inner.lock();
        (inner.attempt, inner.failure) = (inner.attempt + 1, None);
        let is_at_end = failure == Failure::Ended && shared.uri.scheme == "file";
        inner.repeats_at = inner.pace.take().filter(|_| is_at_end).map(|it| it.due + it.duration);
        if inner.repeats_at.is_some() {
            drop(inner);
            log!(shared.bus, Debug, "playing the file again");
            continue;
        }
        let was_connected = inner.policy.is_connected();
        let (state, wait) = inner.policy.fail(&failure);
        drop(inner);
        shared.changed.notify_all();
        let (reason, next) = (shared.reason(&failure, was_connected), Instant::now() + wait);
        log!(shared.bus, Debug, "connecting again in {wait:?}: {reason}");
        state.into_iter().for_each(|state| shared.announce(state, Some(&reason)));
        drop(connection);

        let mut inner = shared.inner.lock();
        shared.changed.wait_while_until(&mut inner, |inner| !inner.is_stopped, next);
        if inner.is_stopped {
            return;
        }
    }
}

/// Where one connection reports, from any thread. Once that is given up, it is ignored.
pub struct Feed<F> {
    shared: Arc<Shared<F>>,
    attempt: u64,
}

impl<F> Clone for Feed<F> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), attempt: self.attempt }
    }
}

impl<F> Feed<F> {
    pub fn uri(&self) -> &CameraUri {
        &self.shared.uri
    }

    pub fn timeout(&self) -> Duration {
        self.shared.timeout
    }

    fn is_current(&self, inner: &Inner<F>) -> bool {
        inner.attempt == self.attempt && !inner.is_stopped
    }

    fn update<T>(&self, change: impl FnOnce(&mut Inner<F>) -> T) -> Option<T> {
        let mut inner = self.shared.inner.lock();
        self.is_current(&inner).then(|| change(&mut inner))
    }

    /// See [`Policy::data`].
    pub fn data(&self) {
        self.update(|inner| inner.policy.data(self.shared.epoch.elapsed()));
    }

    /// See [`Policy::await_key_frame`].
    pub fn await_key_frame(&self) {
        self.update(|inner| inner.policy.await_key_frame());
    }

    /// The first failure is the one that is reported.
    pub fn fail(&self, failure: Failure) {
        self.update(|inner| _ = inner.failure.get_or_insert(failure));
        self.shared.changed.notify_all();
    }

    /// Takes a decoded frame, with the camera's own times. It waits only for a recording.
    pub fn frame(&self, frame: F, timing: Timing) {
        let shared = &self.shared;
        if let Some(pts) = timing.pts.filter(|_| shared.uri.is_recording()) {
            self.pace(pts, timing.duration.map(Duration::from_nanos));
        }
        let arrival = Instant::now();
        if let Some(state) =
            self.update(|inner| inner.policy.frame(arrival - shared.epoch)).flatten()
        {
            // The deadline may now be nearer.
            shared.changed.notify_all();
            shared.announce(state, None);
        }
        let queued = self.update(|inner| {
            inner.waiting.push_back(Waiting { frame, timing, arrival, attempt: self.attempt });
            let old = inner.waiting.partition_point(|it| arrival - it.arrival > LONGEST_WAIT);
            let dropped = old.max(inner.waiting.len().saturating_sub(MOST_WAITING));
            inner.waiting.drain(..dropped);
            let is_first = dropped > 0 && !std::mem::replace(&mut inner.has_dropped, true);
            (inner.waker.take(), dropped, is_first)
        });
        let Some((waker, dropped, is_first)) = queued else { return };
        waker.into_iter().for_each(Waker::wake);
        if dropped > 0 {
            log!(shared.bus, Frame, "dropping {dropped} frames that downstream has not taken");
        }
        if is_first {
            shared.bus.warn(&error!(Io, "dropping frames, since downstream does not keep up"));
        }
    }

    fn pace(&self, pts: u64, duration: Option<Duration>) {
        let (mut inner, now) = (self.shared.inner.lock(), Instant::now());
        let is_usual = |time: &Duration| *time < LONGEST_PAUSE;
        let step = inner.pace.and_then(|last| pts.checked_sub(last.pts));
        let step = step.map(Duration::from_nanos).filter(is_usual);
        let due = inner.pace.map_or(inner.repeats_at, |last| Some(last.due + step?));
        let due = due.filter(|due| now - *due < LONGEST_WAIT).unwrap_or(now);
        if self.is_current(&inner) {
            let mut known = duration.filter(is_usual).into_iter().chain(step);
            let duration = known.find(|it| !it.is_zero()).unwrap_or(USUAL_FRAME);
            inner.pace = Some(Pace { due, pts, duration });
            self.shared.changed.wait_while_until(&mut inner, |inner| self.is_current(inner), due);
        }
    }
}

/// Dropping it closes the connection.
pub struct Camera<F> {
    shared: Arc<Shared<F>>,
    thread: Option<JoinHandle<()>>,
}

impl<F: Send + 'static> Camera<F> {
    /// `timeout` is in seconds.
    pub fn start(
        uri: CameraUri,
        timeout: f64,
        bus: Arc<dyn Bus>,
        connector: impl Connector<Frame = F>,
    ) -> Result<Self> {
        let timeout = Duration::from_secs_f64(timeout);
        let inner = Mutex::new(Inner {
            policy: Policy::new(timeout),
            attempt: 0,
            failure: None,
            pace: None,
            repeats_at: None,
            waiting: VecDeque::new(),
            has_dropped: false,
            timeline: Timeline::default(),
            stamped_attempt: 0,
            waker: None,
            is_stopped: false,
        });
        let (epoch, changed) = (Instant::now(), Condvar::new());
        let shared = Arc::new(Shared { uri, timeout, bus, epoch, inner, changed });
        let theirs = shared.clone();
        let thread = thread::Builder::new()
            .name("pyml-camera".into())
            .spawn(move || keep_connected(&theirs, &connector))
            .map_err(|cause| error!(Io, "cannot start the camera's thread: {cause}"))?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// The next frame, in running time, which is `now`. If there is none, the next wakes `waker`.
    pub fn poll(&self, now: u64, waker: &Waker) -> Option<(F, Timing)> {
        let mut inner = self.shared.inner.lock();
        let Some(Waiting { frame, timing, arrival, attempt }) = inner.waiting.pop_front() else {
            inner.waker = Some(waker.clone());
            return None;
        };
        if std::mem::replace(&mut inner.stamped_attempt, attempt) != attempt {
            inner.timeline.restart();
        }
        let arrival = now.saturating_sub(arrival.elapsed().as_nanos() as u64);
        let stamped = inner.timeline.stamp(timing, arrival);
        drop(inner);
        log!(self.shared.bus, Frame, "the camera's {:?} becomes {:?}", timing.pts, stamped.pts);
        Some((frame, stamped))
    }

    /// Wakes whoever waits for a frame.
    pub fn wake(&self) {
        let waker = self.shared.inner.lock().waker.take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<F> Drop for Camera<F> {
    fn drop(&mut self) {
        self.shared.inner.lock().is_stopped = true;
        self.shared.changed.notify_all();
        // A panic there has been printed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
