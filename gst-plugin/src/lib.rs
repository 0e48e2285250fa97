//! The GStreamer plugin `pyml`: Python classes as elements.

mod batch;
mod blueprint;
mod buffers;
mod characters;
mod child;
mod claim;
mod companions;
mod cuda;
mod draw;
mod gather;
mod gst_launch;
mod gst_python;
mod hosting;
mod lent;
mod message;
mod meta;
mod named;
mod negotiation;
mod params;
mod report;
mod sink;
mod source;
mod stats;
mod stream;
mod transform;
mod turns;

use gst::glib;
use pyml_host::Role;

use crate::blueprint::Blueprint;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    for role in [Role::Transform, Role::Sink, Role::Source, Role::Aggregator] {
        Blueprint::generic(role).register(plugin)?;
    }
    stats::register(plugin)?;
    named::register(&mut plugin.clone())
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
