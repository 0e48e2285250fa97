//! What a pipeline needs of a backend.
//!
//! Each side is in a library of its own, with its own copy of `parking_lot`, so one lock must not
//! be used by both. Whatever has a lock crosses only as one of these traits.

use std::cell::RefCell;
use std::sync::Arc;

use pyml_catalogue::Value;
use pyml_media::caps::{RAW_AUDIO, RAW_VIDEO};
use pyml_media::{Error, Result};

use crate::line::Line;
use crate::progress::Progress;
use crate::runtime::Message;
use crate::{Host, Setting, watchdog};

/// A backend library's `pyml_framework`, which may be called again and again.
pub type FrameworkEntry = fn() -> Result<&'static dyn Framework>;

/// What leaves an element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    /// It is a sink.
    Nothing,
    Video,
    Audio,
    Other,
    /// What it is given, or what cannot be told yet.
    Any,
}

impl Gives {
    /// For caps whose structures have these names.
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut kinds = names.into_iter().map(|name| match name {
            RAW_VIDEO => Self::Video,
            RAW_AUDIO => Self::Audio,
            "ANY" => Self::Any,
            _ => Self::Other,
        });
        let first = kinds.next().unwrap_or(Self::Any);
        if kinds.all(|kind| kind == first) { first } else { Self::Any }
    }
}

pub trait Framework: Sync {
    /// What the elements of each factory give. An unknown one's is [`Gives::Any`].
    fn outputs(&self) -> Box<dyn Fn(&str) -> Gives>;

    fn build(&self, line: Line, listener: Arc<dyn Listener>) -> Result<Box<dyn Graph>>;
}

/// A pipeline that a framework has built. Any thread may call it.
pub trait Graph: Send + Sync {
    /// The elements that host a class or a companion, with their names.
    fn hosted(&self) -> Vec<(String, Arc<dyn Hosted>)>;

    /// Called once.
    fn play(&self) -> Result<()>;

    /// Fails if it cannot seek. It may wait until that is known.
    fn check_seek(&self) -> Result<()>;

    /// Flushes, and goes on from so many nanoseconds. It may come before `play`.
    fn seek(&self, position: u64) -> Result<()>;

    /// Sets a property that no host has, from its text.
    fn set(&self, element: &str, property: &str, value: &str) -> Result<()>;

    fn progress(&self) -> Progress;

    /// Has every source end its stream, so that files are finished. It may wait for a hook.
    /// Does nothing and returns `false` while a demuxer has yet to give anything, and would take that amiss.
    fn end_streams(&self) -> bool;

    /// Says that no seek is to come, for a framework whose run would wait for one at its end.
    fn allow_end(&self) {}

    /// Stops every element, and returns once they have.
    fn stop(&self);
}

/// Hears what a graph's elements have to say, from any thread.
pub trait Listener: Send + Sync {
    fn post(&self, element: &str, message: Message);
    /// The name is empty if no one element is the cause.
    fn warn(&self, element: &str, cause: &Error);
    fn fail(&self, element: &str, cause: &Error);
    /// Every sink has had the end of its stream.
    fn end(&self);
}

thread_local! {
    static LISTENER: RefCell<Option<Arc<dyn Listener>>> = const { RefCell::new(None) };
}

/// The elements that `build` makes on this thread report to `listener`, in place of their
/// framework's bus, which would lose an exception and the types of a message's fields.
pub fn with_listener<T>(listener: Arc<dyn Listener>, build: impl FnOnce() -> T) -> T {
    let outer = LISTENER.replace(Some(listener));
    let built = build();
    LISTENER.set(outer);
    built
}

/// For an element that is being made.
pub fn current_listener() -> Option<Arc<dyn Listener>> {
    LISTENER.with_borrow(Clone::clone)
}

/// A [`Host`], for another library.
pub trait Hosted: Send + Sync {
    fn stats(&self) -> Message;

    /// Sets a property of the class, or else of the host.
    fn set(&self, property: &str, value: &str) -> Result<()>;

    /// See [`Host::cancel`].
    fn cancel(&self);

    /// Interrupts its hooks that are running. Returns the name of the class, if there was one.
    fn interrupt(&self) -> Option<String>;
}

impl Hosted for Host {
    fn stats(&self) -> Message {
        self.stats().report()
    }

    fn set(&self, property: &str, value: &str) -> Result<()> {
        let (name, value) = (property.replace('_', "-"), Value::Str(value.into()));
        let properties = self.properties()?;
        match Setting::of(self.role, true).find(|it| it.name_beside(&properties) == name) {
            Some(setting) => self.set_setting(setting, &setting.spec().check(&value)?),
            // A value that the host itself refuses would keep it from starting.
            None => self.set_property(&name, &self.find_property(&name)?.1.check(&value)?),
        }
    }

    fn cancel(&self) {
        self.cancel();
    }

    fn interrupt(&self) -> Option<String> {
        watchdog::interrupt_hooks_of(self)
    }
}
