//! When a connection is given up, when the next is tried, and what the application is told.

use std::time::Duration;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// Cameras lock an account whose password is tried too often.
const UNAUTHORIZED_RETRY: Duration = Duration::from_secs(30);
/// How long data may come without a frame that can be decoded.
const KEY_FRAME_WAIT: Duration = Duration::from_secs(60);

/// Why a connection has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    Unauthorized,
    Stalled,
    Ended,
    Other(String),
}

impl Failure {
    /// From an error's text, which is all that some sources give.
    pub fn from_text(text: &str) -> Self {
        let is_refusal = |word: &str| ["401", "403", "Unauthorized", "Forbidden"].contains(&word);
        match text
            .split(' ')
            .map(|word| word.trim_matches(['(', ')', ':', ',', '.']))
            .any(is_refusal)
        {
            true => Self::Unauthorized,
            false => Self::Other(text.into()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Connecting,
    Connected,
    Disconnected,
    Unauthorized,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Connected => "connected",
            Self::Disconnected => "disconnected",
            Self::Unauthorized => "unauthorized",
        }
    }
}

/// Its times are since any fixed moment.
pub struct Policy {
    timeout: Duration,
    state: State,
    retry: Duration,
    began: Duration,
    deadline: Duration,
}

impl Policy {
    pub fn new(timeout: Duration) -> Self {
        let (began, deadline) = Default::default();
        Self { timeout, state: State::Connecting, retry: FIRST_RETRY, began, deadline }
    }

    /// When the connection counts as stalled.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    pub(super) fn is_connected(&self) -> bool {
        self.state == State::Connected
    }

    pub fn begin(&mut self, now: Duration) {
        (self.began, self.deadline) = (now, now + self.timeout);
    }

    /// Encoded data has come. Key frames may be further apart than the timeout.
    pub fn data(&mut self, now: Duration) {
        if !self.is_connected() {
            self.deadline = (now + self.timeout).min(self.key_frame_deadline());
        }
    }

    /// The camera plays, and its source will itself report if no data comes.
    pub fn await_key_frame(&mut self) {
        if !self.is_connected() {
            self.deadline = self.key_frame_deadline();
        }
    }

    /// Returns the state, if that is new.
    pub fn frame(&mut self, now: Duration) -> Option<State> {
        (self.deadline, self.retry) = (now + self.timeout, FIRST_RETRY);
        self.enter(State::Connected)
    }

    /// Returns the state if that is new, and how long to wait before the next attempt.
    pub fn fail(&mut self, failure: &Failure) -> (Option<State>, Duration) {
        if *failure == Failure::Unauthorized {
            return (self.enter(State::Unauthorized), UNAUTHORIZED_RETRY);
        }
        let wait = self.retry;
        self.retry = (wait * 2).min(LONGEST_RETRY);
        (self.enter(State::Disconnected), wait)
    }

    fn key_frame_deadline(&self) -> Duration {
        self.began + KEY_FRAME_WAIT.max(self.timeout)
    }

    fn enter(&mut self, state: State) -> Option<State> {
        (std::mem::replace(&mut self.state, state) != state).then_some(state)
    }
}
