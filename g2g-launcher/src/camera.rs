//! Lends `pyml_camera` g2g's sources and decoders, and a runtime for each connection.

use g2g_core::Graph;
use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, parse_launch};
use pyml_g2g_bridge::CameraSupport;
use pyml_launch::respell_for_g2g;

pub(crate) const SUPPORT: CameraSupport = CameraSupport { parse, block_on };

/// No class is in such a pipeline, so the catalogue is not read.
fn parse(pipeline: &str) -> Result<Graph<GraphNode>, String> {
    let registry = g2g_plugins::registry::default_registry();
    let respelt = respell_for_g2g(pipeline, &Default::default())?;
    let graph = parse_launch(&registry, &respelt).map_err(|cause| cause.to_string())?;
    crate::compat::complete(graph, &registry)
}

fn block_on(future: BoxFuture<'_, ()>) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(future);
    // A look-up of the camera's name may never end.
    runtime.shutdown_background();
    Ok(())
}
