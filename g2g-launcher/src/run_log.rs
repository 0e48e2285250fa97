//! What g2g logs of one run, which is all that tells where it failed and why.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use g2g_core::log::{LogLevel, LogRecord};
use g2g_core::runtime::GraphNode;
use g2g_core::{G2gError, Graph};
use parking_lot::Mutex;
use pyml_host::application::Listener;
use pyml_media::error;

use crate::errors;
use crate::names::Names;

/// How many lines are kept for an error's message.
const MOST_COMPLAINTS: usize = 12;

static OF_PROCESS: OnceLock<Arc<RunLog>> = OnceLock::new();

thread_local! {
    static OF_THREAD: RefCell<Option<Arc<RunLog>>> = const { RefCell::new(None) };
}

pub(crate) struct RunLog {
    names: Names,
    /// The element that the runner last blamed.
    blamed: Mutex<Option<String>>,
    /// A program gets warnings there, and errors with its exception, in place of on stderr.
    listener: Option<Arc<dyn Listener>>,
    complaints: Mutex<Vec<String>>,
}

impl RunLog {
    pub(crate) fn new(graph: &Graph<GraphNode>, listener: Option<Arc<dyn Listener>>) -> Arc<Self> {
        let (blamed, complaints) = Default::default();
        Arc::new(Self { names: Names::of(graph), blamed, listener, complaints })
    }

    /// For a process that has one run.
    pub(crate) fn use_everywhere(self: Arc<Self>) {
        OF_PROCESS.get_or_init(|| self);
    }

    /// It gets what this thread logs during `work`.
    pub(crate) fn during<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = OF_THREAD.replace(Some(self.clone()));
        let outcome = work();
        OF_THREAD.set(outer);
        outcome
    }

    pub(crate) fn with_current<T>(work: impl FnOnce(&Self) -> T) -> Option<T> {
        let own = OF_THREAD.try_with(|own| own.borrow().clone()).ok().flatten();
        own.as_ref().or(OF_PROCESS.get()).map(|log| work(log))
    }

    /// Takes in the `line` of a record. Returns what is to be printed of it.
    pub(crate) fn read(&self, record: &LogRecord, mut line: String) -> Option<String> {
        // The runner's line has only a code for the cause.
        if let Some((name, _)) =
            line.strip_prefix("pipeline error in ").and_then(|it| it.split_once(": "))
        {
            *self.blamed.lock() = Some(self.names.of_instance(name));
            return None;
        }
        let is_about_caps = record.category == "caps";
        if is_about_caps {
            line = self.names.in_caps_report(&line);
        }
        match (&self.listener, record.level) {
            (Some(listener), LogLevel::Warn) if !is_about_caps => {
                listener.warn(&record.category.to_lowercase(), &error!(Io, "{line}"));
            }
            (Some(_), LogLevel::Warn | LogLevel::Error) => {
                let mut complaints = self.complaints.lock();
                if complaints.len() < MOST_COMPLAINTS && !complaints.contains(&line) {
                    complaints.push(line);
                }
            }
            _ => return Some(line),
        }
        None
    }

    /// The error that ended the run.
    pub(crate) fn explain(&self, error: &G2gError) -> String {
        let place = self.blamed.lock().take().map_or(String::new(), |name| format!(" in {name}"));
        self.with_complaints(format!("pipeline error{place}: {}", errors::in_words(error)))
    }

    pub(crate) fn with_complaints(&self, error: String) -> String {
        self.complaints.lock().iter().fold(error, |text, line| format!("{text}\n  {line}"))
    }
}
