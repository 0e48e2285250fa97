//! Makes a graph of a pipeline's text, and readies it for a run.

use std::sync::Once;

use g2g_core::Graph;
use g2g_core::runtime::{GraphNode, Registry, parse_launch};
use pyml_g2g_bridge::{follow_boxes, post_lookouts, take_failures};
use pyml_launch::respell_for_g2g;

use crate::{advice, camera, compat, gaps};

/// How many packets wait between two elements.
pub(crate) const LINK_CAPACITY: usize = 4;

/// Gives g2g and the bridge what they keep for the whole process.
pub(crate) fn set_up() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        g2g_core::log::init_from_env();
        g2g_core::log::set_sink(Box::new(compat::logged_secrets::RedactingSink));
        pyml_g2g_bridge::set_clip_parser(|line| {
            build(&respell_for_g2g(line, &Default::default())?)
        });
        pyml_g2g_bridge::set_camera_support(camera::SUPPORT);
        #[cfg(feature = "desktop")]
        compat::ffmpeg_log::show_only_errors();
    });
}

pub(crate) fn registry() -> Registry {
    let mut registry = g2g_plugins::registry::default_registry();
    pyml_g2g_bridge::register(&mut registry);
    registry
}

pub(crate) fn build(pipeline: &str) -> Result<Graph<GraphNode>, String> {
    pyml_media::limits::check_pipeline([pipeline.as_bytes()])?;
    let registry = registry();
    let graph = parse_launch(&registry, pipeline)
        .map_err(|error| advice::explain(&registry, pipeline, &error))
        .and_then(|graph| compat::complete(graph, &registry));
    hosted_failure().map_or(graph, Err)
}

/// Tells the hosted elements of what lies around them.
pub(crate) fn prepare(graph: &mut Graph<GraphNode>) {
    gaps::ask_for(graph);
    follow_boxes(graph);
    post_lookouts(graph);
}

/// Names the elements that have failed since the last call. They have logged why.
pub(crate) fn hosted_failure() -> Option<String> {
    let failures = take_failures();
    let is_logged = g2g_core::log::default_level() != g2g_core::log::LogLevel::Off;
    let reasons = failures.iter().map(|failure| match is_logged {
        true => format!("{} failed", failure.element),
        false => failure.to_string(),
    });
    (!failures.is_empty()).then(|| reasons.collect::<Vec<_>>().join("; "))
}
