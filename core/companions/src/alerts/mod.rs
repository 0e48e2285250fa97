//! `alert`: which detections raise an alert, what the alert says, and how it reaches a server.

mod conditions;
mod delivery;
mod element;
mod evaluator;
mod rules;
mod secrets;

pub(crate) use self::element::DEFINITION;
pub use self::evaluator::{Cooldowns, blob};
pub use self::rules::Rules;
pub use self::secrets::{ADDRESS_PROPERTIES, without_secrets};

/// The blob in which a frame carries its alerts.
pub const BLOB: &str = "alert";
