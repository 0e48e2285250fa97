//! The part of an element that outlasts its runs: class, properties, statistics and failure.

mod cancellation;
mod config;
mod reload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use pyml_catalogue::{Entry, Role};
use pyml_media::{Error, ErrorKind, Result};

use self::cancellation::Cancellation;
use self::config::Config;
use self::reload::Edits;
use crate::{Bus, Contract, Setting, Stats, log};

/// A backend sets properties here, calls [`prepare`](Self::prepare), and negotiates from the
/// contract. Properties may be set and read from any thread at any time.
pub struct Host {
    pub(crate) role: Role,
    /// The class of a named element.
    entry: Option<Arc<Entry>>,
    pub(crate) bus: Arc<dyn Bus>,
    stats: Arc<Stats>,
    /// Never held while calling Python, so a thread with the GIL may wait for it.
    pub(crate) config: Mutex<Config>,
    /// Counts the changes to `config`, so that a frame need not take its lock.
    pub(crate) version: AtomicU64,
    has_only_on: AtomicBool,
    /// 0 unless `interval` or `when-busy` may skip frames.
    interval: AtomicU64,
    feeds_only_displays: AtomicBool,
    /// Whether the class is known to, as of the start of a run that drops failures.
    keeps_state: AtomicBool,
    has_warned_of_lost_boxes: AtomicBool,
    edits: Edits,
    pub(crate) cancellation: Cancellation,
    /// The error that ended the stream. The class is not called again until a seek or a new run.
    failure: Mutex<Option<Error>>,
    has_failed: AtomicBool,
}

impl Host {
    /// A host for the class of `entry`, or else for the one that `module` and `class` name.
    pub fn new(role: Role, entry: Option<Arc<Entry>>, bus: Arc<dyn Bus>) -> Arc<Self> {
        Arc::new(Self {
            role,
            config: Mutex::new(Config::new(entry.as_deref())),
            entry,
            bus,
            stats: Arc::default(),
            version: AtomicU64::new(0),
            has_only_on: AtomicBool::new(false),
            interval: AtomicU64::new(0),
            feeds_only_displays: AtomicBool::new(role != Role::Sink),
            keeps_state: AtomicBool::new(false),
            has_warned_of_lost_boxes: AtomicBool::new(false),
            edits: Edits::default(),
            cancellation: Cancellation::default(),
            failure: Mutex::new(None),
            has_failed: AtomicBool::new(false),
        })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether the class is a companion.
    pub fn is_builtin(&self) -> bool {
        self.entry.as_deref().is_some_and(Entry::is_builtin)
    }

    /// Of the present run, or else of the last.
    pub fn stats(&self) -> &Arc<Stats> {
        &self.stats
    }

    /// Makes the checks, and fixes the settings for a run.
    pub fn prepare(&self) -> Result<Arc<Contract>> {
        let contract = self.check()?;
        if contract.plan.reloads {
            self.watch_edits()?;
        }
        if contract.plan.drops_failures {
            let (values, _) = self.config.lock().values.since(0);
            let keeps_state = self.class()?.keeps_state(&values) == Some(true);
            self.keeps_state.store(keeps_state, Ordering::Relaxed);
        }
        self.fix_interval(&contract.plan);
        self.stats.reset();
        self.cancellation.end_flush();
        self.clear_failure();
        self.config.lock().contract = Some(contract.clone());
        Ok(contract)
    }

    pub(crate) fn keeps_state(&self) -> bool {
        self.keeps_state.load(Ordering::Relaxed)
    }

    /// Says whether every end downstream is a display. A filter takes it to be so until it is told.
    pub fn set_feeds_only_displays(&self, only_displays: bool) {
        if self.feeds_only_displays.swap(only_displays, Ordering::Relaxed) != only_displays {
            log!(self.bus, Debug, "every end downstream is a display: {only_displays}");
        }
    }

    /// Whether frames of such a stream may be dropped for lateness, here or by an element upstream.
    /// A file loses none that anything but a display would have had.
    pub fn allows_late_drops(&self, is_live: bool) -> bool {
        // A companion's `qos` is off so that it drops nothing itself.
        let is_wanted = || self.role == Role::Sink || self.is_builtin() || self.flag(Setting::Qos);
        is_live || (self.feeds_only_displays.load(Ordering::Relaxed) && is_wanted())
    }

    /// Lets the settings change again.
    pub fn finish(&self) {
        self.config.lock().contract = None;
    }

    /// Ends the stream with an error. Only the first is reported, and none when Python is exiting.
    pub fn fail(&self, cause: &Error) {
        if cause.kind() == ErrorKind::Exiting {
            return;
        }
        self.failure.lock().get_or_insert_with(|| cause.clone());
        if !self.has_failed.swap(true, Ordering::AcqRel) {
            self.bus.fail(cause);
        }
    }

    /// The error that has ended the stream, if one has.
    #[inline]
    pub fn failure(&self) -> Option<Error> {
        self.has_failed.load(Ordering::Acquire).then(|| self.failure.lock().clone())?
    }

    pub(crate) fn clear_failure(&self) {
        self.has_failed.store(false, Ordering::Release);
        *self.failure.lock() = None;
    }
}
