//! What the launcher tells the user, in errors and in warnings.

use std::fmt;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) exit_status: u8,
}

/// The pipeline cannot run as it is written, or there is nothing to run it.
impl<T: fmt::Display> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self { message: cause.to_string(), exit_status: 1 }
    }
}

pub(crate) fn say(message: &str) {
    eprintln!("pyml-launch: {}", pyml_companions::without_passwords(message));
}

/// Returns a [`Failure`] made from a format string.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err(format!($($message)+).into())
    };
}
pub(crate) use refuse;
