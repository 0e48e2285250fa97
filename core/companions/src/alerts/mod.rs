//! Which detections raise an alert, and what the alert says.

mod evaluator;
mod rules;
mod secrets;

pub use self::evaluator::{RuleEvaluator, blob};
pub use self::rules::Rules;
pub use self::secrets::{ADDRESS_PROPERTIES, without_secrets};

/// The blob in which a frame carries its alerts.
pub const BLOB: &str = "alert";
