//! Which detections raise an alert, and what the alert says.

mod rules;
mod secrets;
mod watch;

pub use self::rules::Rules;
pub use self::secrets::{ADDRESS_PROPERTIES, without_secrets};
pub use self::watch::{Watch, blob};

/// The blob in which a frame carries its alerts.
pub const BLOB: &str = "alert";
