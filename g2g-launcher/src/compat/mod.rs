//! Work-arounds for faults in other programs, one to a file.

mod decoder_colours;
pub(crate) mod demuxer_gate;
#[cfg(feature = "desktop")]
pub(crate) mod ffmpeg_log;
mod guessed_codec;
pub(crate) mod logged_secrets;
#[cfg(feature = "desktop")]
mod pipewire;
pub(crate) mod spin_lock;
#[cfg(feature = "desktop")]
mod vp8_threads;
pub(crate) mod wayland_display;

use g2g_core::Graph;
use g2g_core::runtime::{GraphNode, Registry};

/// Adds to a parsed graph what it needs to behave as on GStreamer.
pub(crate) fn complete(
    mut graph: Graph<GraphNode>,
    registry: &Registry,
) -> Result<Graph<GraphNode>, String> {
    pyml_g2g_bridge::complete_graph(&mut graph, registry).map_err(|error| error.to_string())?;
    decoder_colours::insert(&mut graph);
    Ok(graph)
}
