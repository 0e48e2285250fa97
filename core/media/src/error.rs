//! The one error type of the core.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Which part of hosting failed. Backends map this to their own error codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// No usable Python, or no runtime library to go with it.
    Interpreter,
    /// The module or class could not be found, imported or understood.
    Load,
    /// A property is unknown, of the wrong type or out of range.
    Property,
    /// The stream's format is not one that the class takes or gives.
    Caps,
    /// A hook raised, or returned something unusable.
    Hook,
    /// A frame could not be mapped or copied.
    Memory,
    /// A file could not be read or written.
    Io,
    /// The interpreter is shutting down. The stream should end quietly.
    Exiting,
}

/// A failure, worded for the person who runs the pipeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    traceback: Option<String>,
    exception: Exception,
}

/// The exception behind an error, for a program that is to have it raised again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exception {
    #[serde(skip)]
    pub object: Option<Arc<dyn Any + Send + Sync>>,
    /// From a worker in another process.
    pub pickled: Option<Vec<u8>>,
}

/// The message and the traceback tell errors apart.
impl PartialEq for Exception {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Exception {}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (traceback, exception) = Default::default();
        Self(Box::new(Details { kind, message: message.into(), traceback, exception }))
    }

    #[must_use]
    pub fn with_traceback(mut self, traceback: String) -> Self {
        self.0.traceback = Some(traceback);
        self
    }

    #[must_use]
    pub fn with_exception(mut self, exception: Exception) -> Self {
        self.0.exception = exception;
        self
    }

    /// For an error that is kept, and must not keep the frame of its hook.
    #[must_use]
    pub fn without_exception(self) -> Self {
        self.with_exception(Exception::default())
    }

    pub fn exception(&self) -> &Exception {
        &self.0.exception
    }

    /// The same error, with its consequence put first.
    #[must_use]
    pub fn after(&self, consequence: impl fmt::Display) -> Self {
        let mut error = self.clone();
        error.0.message = format!("{consequence}: {self}");
        error
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Python's own report, when an exception was the cause.
    pub fn traceback(&self) -> Option<&str> {
        self.0.traceback.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from the name of an [`ErrorKind`] and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
