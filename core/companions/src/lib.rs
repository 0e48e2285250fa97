//! What the companion elements share between backends: the record format and the alert rules.

pub mod alerts;
pub mod records;
