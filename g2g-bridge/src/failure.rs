//! Keeps the causes that g2g's errors have no room for.

use std::collections::VecDeque;
use std::fmt;

use g2g_core::{G2gError, HardwareError};
use parking_lot::Mutex;
use pyml_media::{Error, ErrorKind};

/// How many failures wait for an application that never asks.
const KEPT: usize = 64;

static FAILURES: Mutex<VecDeque<Failure>> = Mutex::new(VecDeque::new());

/// Why a hosted element failed. It displays as the message, then any traceback.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// The element's instance name, or its factory's if it has none yet.
    pub element: String,
    /// The cause. [`Error::traceback`] is Python's own report.
    pub error: Error,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.element, Report(&self.error))
    }
}

impl std::error::Error for Failure {}

/// The failures of this process's hosted elements since the last call, oldest first.
///
/// Call it after a run that succeeded too. A `stop` hook runs when its element
/// is dropped, which is too late for the runner to hear of an error.
///
/// ```
/// use g2g_core::{AsyncElement, CapsSet};
/// use pyml_g2g_bridge::{PyTransform, take_failures};
///
/// let text = "video/x-raw,format=RGBA,width=2,height=2,framerate=30/1";
/// let caps = CapsSet::from_gst_string(text).unwrap().fixate().unwrap();
/// assert!(PyTransform::new("no_such_module", "Blur").configure_pipeline(&caps).is_err());
/// assert!(take_failures()[0].to_string().contains("no_such_module"));
/// ```
pub fn take_failures() -> Vec<Failure> {
    FAILURES.lock().drain(..).collect()
}

pub(crate) fn record(failure: Failure) {
    let mut failures = FAILURES.lock();
    if failures.len() == KEPT {
        failures.pop_front();
    }
    failures.push_back(failure);
}

/// An error's message, and its traceback below.
pub(crate) struct Report<'a>(pub(crate) &'a Error);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)?;
        self.0.traceback().map_or(Ok(()), |traceback| write!(f, "\n{}", traceback.trim_end()))
    }
}

/// The nearest that g2g has to an error.
pub(crate) fn code(error: &Error) -> G2gError {
    match error.kind() {
        ErrorKind::Property => G2gError::NotConfigured,
        ErrorKind::Caps => G2gError::CapsMismatch,
        ErrorKind::Memory => G2gError::UnsupportedDomain,
        ErrorKind::Exiting => G2gError::Shutdown,
        ErrorKind::Interpreter | ErrorKind::Load | ErrorKind::Hook | ErrorKind::Io => {
            G2gError::Hardware(HardwareError::Other)
        }
    }
}
