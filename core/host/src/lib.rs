//! Hosts a Python class as a pipeline element, for any media framework.
//!
//! A backend wraps a [`Host`]. It lends each [`Frame`], and takes what comes
//! back through an [`Outlet`]. This crate has no Python symbols: it opens
//! libpython and the library that calls it when a class is first needed.

pub mod alignment;
mod crew;
mod host;
pub mod loader;
pub mod remote;
pub mod runtime;
mod settings;
pub mod stats;
mod timeline;
pub mod watchdog;

pub use crew::{Parcel, Target, Ticket};
pub use host::{Bus, Host};
pub use settings::Setting;
pub use settings::contract::{Contract, TEXT_CAPS};
pub use settings::plan::{Executor, Plan};
pub use stats::Stats;
