//! What a pipeline's threads tell one another: messages, warnings, its failure and its stage.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_catalogue::Value;
use pyml_media::limits::UNREAD_MESSAGE_BYTES;
use pyml_media::{Error, ErrorKind};

use super::frames::FrameQueue;
use super::framework::Listener;
use crate::runtime::{Field, Message};

/// Further warnings are lost until the program has taken these.
const MOST_WARNINGS: usize = 100;

/// A message, and the name of the element that posted it.
pub type Posted = (String, Message);

#[derive(Default)]
pub(super) struct State {
    pub(super) has_played: bool,
    /// Every sink has had the end of its stream.
    pub(super) has_ended: bool,
    /// No loop has frames left to take, or a seek to make.
    pub(super) may_end: bool,
    pub(super) should_stop: bool,
    /// The program will not wait for files to be finished.
    pub(super) should_abort: bool,
    pub(super) has_failed: bool,
    pub(super) has_hook_failed: bool,
    /// The elements have stopped, or a hook that cannot be interrupted keeps them from it.
    pub(super) is_over: bool,
    pub(super) is_stuck: bool,
    /// These three are what the program has yet to take.
    pub(super) failure: Option<Error>,
    pub(super) warnings: Vec<Error>,
    pub(super) messages: VecDeque<Posted>,
    message_bytes: usize,
    has_lost_messages: bool,
}

impl State {
    pub(super) fn take_messages(&mut self) -> VecDeque<Posted> {
        self.message_bytes = 0;
        std::mem::take(&mut self.messages)
    }
}

#[derive(Default)]
pub(super) struct Events {
    pub(super) frames: FrameQueue,
    state: Mutex<State>,
    changed: Condvar,
    /// Only those who wait for messages are woken by them.
    posted: Condvar,
}

impl Events {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        self.posted.notify_all();
        result
    }

    /// Returns whether `is_done` came true within the limit.
    pub(super) fn wait(&self, limit: Duration, is_done: impl Fn(&State) -> bool) -> bool {
        let mut state = self.state.lock();
        !self.changed.wait_while_for(&mut state, |state| !is_done(state), limit).timed_out()
    }

    pub(super) fn wait_for_message(&self, limit: Duration) {
        let is_idle = |state: &mut State| state.messages.is_empty() && !state.is_over;
        self.posted.wait_while_for(&mut self.state.lock(), is_idle, limit);
    }

    /// A flush has reached the loop, so any end was that of the stream before the seek.
    pub(super) fn resume(&self) {
        self.update(|state| state.has_ended = false);
        self.frames.flush();
    }
}

fn blame(element: &str, cause: &Error) -> Error {
    if element.is_empty() { cause.clone() } else { cause.after(element) }
}

/// About what fields take in memory.
fn size(fields: &[(String, Field)]) -> usize {
    fn of(field: &Field) -> usize {
        size_of::<Field>()
            + match field {
                Field::Value(Value::Str(text)) => text.len(),
                Field::Bytes(bytes) => bytes.len(),
                Field::List(items) => items.iter().map(of).sum(),
                Field::Map(fields) => size(fields),
                _ => 0,
            }
    }
    size_of::<Posted>() + fields.iter().map(|(name, field)| name.len() + of(field)).sum::<usize>()
}

impl Listener for Events {
    fn post(&self, element: &str, message: Message) {
        let mut state = self.state.lock();
        state.message_bytes += size(&message.fields);
        state.messages.push_back((element.into(), message));
        while let Err(excess) = UNREAD_MESSAGE_BYTES.check(state.message_bytes)
            && state.messages.len() > 1
        {
            let oldest = state.messages.pop_front();
            state.message_bytes -= oldest.map_or(0, |(_, message)| size(&message.fields));
            if !std::mem::replace(&mut state.has_lost_messages, true) {
                let text = format!("dropping the oldest messages, since {excess}");
                state.warnings.push(Error::new(ErrorKind::Memory, text));
            }
        }
        drop(state);
        self.posted.notify_all();
    }

    fn warn(&self, element: &str, cause: &Error) {
        let warnings = &mut self.state.lock().warnings;
        if warnings.len() < MOST_WARNINGS {
            warnings.push(blame(element, cause).without_exception());
        }
    }

    fn fail(&self, element: &str, cause: &Error) {
        self.update(|state| {
            if cause.kind() != ErrorKind::Exiting && !std::mem::replace(&mut state.has_failed, true)
            {
                state.has_hook_failed = cause.kind() == ErrorKind::Hook;
                state.failure = Some(blame(element, cause));
            }
        });
    }

    fn end(&self) {
        self.update(|state| state.has_ended = true);
        self.frames.end();
    }
}
