//! Hosts a Python class as a pipeline element, for any media framework.
//!
//! A [`Host`] has an element's class and properties. For each run, a backend makes a [`Driver`],
//! gives it frames and events, and takes its outputs through an [`Outlet`]. This crate has no
//! Python symbols: it opens libpython and the library that calls it when a class is first needed.

pub mod application;
mod bus;
mod clock;
mod driver;
mod host;
pub mod line;
mod live_stamps;
pub mod loader;
mod objects;
pub mod progress;
pub mod remote;
pub mod runtime;
mod settings;
pub mod stats;
pub mod watchdog;
mod workers;

pub use bus::{Bus, Level};
pub use clock::{Clock, SystemClock};
pub use driver::backend::{Backend, Flow, Input, Late, NoOutlet, Outlet, Output, Slot};
pub use driver::{Driver, rounds};
pub use host::Host;
pub use live_stamps::{LiveStamps, Step};
pub use runtime::Target;
pub use settings::contract::{Contract, TEXT_CAPS};
pub use settings::output_caps::DEFAULT_CAPS;
pub use settings::plan::{Executor, Plan};
pub use settings::{Setting, table};
pub use stats::Stats;
