//! A pipeline in the process of a Python program: all of `pyml.Pipeline` that needs neither
//! Python nor a framework.
//!
//! A line has its names [bound](binding), and is [completed](completion) with converters and the
//! sink of the program's loop. A [`Framework`] makes a [`Graph`] of it, which a [`Pipeline`] runs.

mod binding;
pub mod classes;
mod completion;
mod events;
mod frames;
mod framework;
mod library;
mod loop_sink;
mod pipeline;

pub use self::binding::Bindings;
pub use self::completion::LoopFormat;
pub use self::events::Posted;
pub use self::frames::LoopFrame;
pub use self::framework::{
    Framework, FrameworkEntry, Gives, Graph, Hosted, Listener, current_listener, with_listener,
};
pub use self::library::{g2g_library, g2g_load_error, open_framework};
pub use self::pipeline::{Next, Pipeline, finish_time_after_failure};
