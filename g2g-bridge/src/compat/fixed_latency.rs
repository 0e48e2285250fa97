//! g2g 0.12 asks a filter for its latency once, before the first frame. A display would then drop
//! every frame of a live stream that a slow class has made late, so it is told to show them.
//!
//! Test: `a_display_shows_what_a_slow_class_makes_of_a_live_stream` in g2g-bridge/tests/survey.rs.

use g2g_core::pacing::VIDEO_SINK_MAX_LATENESS_NS;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId, PropValue};

const PROPERTY: &str = "max-lateness";

/// Leaves a display alone whose limit the user has changed.
pub(crate) fn show_late_frames(graph: &mut Graph<GraphNode>, display: NodeId) {
    if let Some(GraphNodeRef::Element(sink)) = graph.element_mut(display)
        && sink.get_property(PROPERTY) == Some(PropValue::Uint(VIDEO_SINK_MAX_LATENESS_NS))
    {
        // It has just given a value of this type.
        let _ = sink.set_property(PROPERTY, PropValue::Uint(u64::MAX));
    }
}
