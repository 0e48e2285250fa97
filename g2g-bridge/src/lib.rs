//! Python classes as elements of [glass2glass](g2g_core).
//!
//! [`register`] adds `pyelement`, `pysink`, `pysrc`, `pyaggregator` every
//! class of the catalogue and the companions to a registry, for use in pipeline lines:
//!
//! ```
//! let mut registry = g2g_core::runtime::Registry::new();
//! pyml_g2g_bridge::register(&mut registry);
//! assert!(registry.knows_element("pyelement"));
//! ```
//!
//! [`PyTransform`] is the same element for a graph that is built in code.
//!
//! g2g's errors carry no text. The cause of each, with Python's traceback, goes
//! to g2g's log and to [`take_failures`].
//!
//! Each element calls its class on a worker thread of its own, unless the
//! threaded runner is given an [`InlineSpawner`]. A graph that uses `workers` or
//! `max-batch` should go through [`post_lookouts`], and one in which boxes pass g2g's
//! own filters through [`follow_boxes`].
//!
//! # Features
//!
//! `linked-python`, which is on by default, links libpython through pyo3.
//! Without it, the program must live one folder below an installed `pyml`
//! package, and opens the chosen interpreter's libpython at run time.

mod caps;
mod clip_encoder;
mod compat;
mod elements;
mod failure;
mod follow;
mod graph;
mod hosted;
mod memory;
mod meta;
mod pass_through;
mod registry;
mod survey;

pub use clip_encoder::set_clip_parser;
pub use compat::gap::GAPS_PROPERTY;
pub use compat::network::source_errors::is_reported_by_camera;
pub use elements::base::executor::InlineSpawner;
pub use elements::camera::{CameraSupport, set_camera_support};
pub use elements::{FRAME_LIMIT_PROPERTY, LIVE_INPUTS_PROPERTY, PyTransform};
pub use failure::{Failure, take_failures};
pub use follow::follow_boxes;
pub use graph::complete_graph;
pub use hosted::message::set_fallback_bus;
pub use hosted::without_python;
pub use pyml_media::{Error, ErrorKind};
pub use registry::{inspect_class, register};
pub use survey::{host_at, post_lookouts};
