//! The core's parsers, on known hard cases and on seeded mutations of good input.

mod caps;
mod mutations;
mod rules;
mod source;
mod values;
