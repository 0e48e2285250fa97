//! What the launcher tells the user, in errors and in warnings.

use std::fmt;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The launcher's own arguments make no sense.
    Usage(String),
    /// The pipeline cannot run as it is written, or there is nothing to run it.
    Refusal(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Usage(message) | Self::Refusal(message)) = self;
        f.write_str(message)
    }
}

impl From<pyml_media::Error> for Failure {
    fn from(error: pyml_media::Error) -> Self {
        Self::Refusal(error.to_string())
    }
}

pub(crate) fn say(message: &str) {
    eprintln!("pyml-launch: {message}");
}

/// Returns a [`Failure::Refusal`] made from a format string.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::failure::Failure::Refusal(format!($($message)+)))
    };
}
pub(crate) use refuse;
