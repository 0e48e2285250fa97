//! The GStreamer plugin `pyml`: Python classes as elements.

mod application;
mod caps;
mod compat;
mod elements;
mod log;
mod memory;
mod meta;
mod progress_tracer;
mod registry;
mod report;
mod stats_tracer;
mod subtype;
mod topology;

use gst::glib;
use pyml_catalogue::Role;

use crate::registry::element_class::ElementClass;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    for role in [Role::Transform, Role::Sink, Role::Source, Role::Aggregator] {
        ElementClass::generic(role).register(plugin)?;
    }
    stats_tracer::register(plugin)?;
    progress_tracer::register(plugin)?;
    compat::gst_launch::sigterm::register(plugin)?;
    registry::register(&mut plugin.clone())
}

gst::plugin_define!(
    pyml,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "MPL",
    "gst-pyml",
    "gst-pyml",
    "gst-pyml"
);
