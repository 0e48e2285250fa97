//! What `post_lookouts` tells a graph's elements.

use std::future::{Ready, ready};

use g2g_core::pacing::VIDEO_SINK_MAX_LATENESS_NS;
use g2g_core::runtime::{GraphNode, GraphNodeRef, SourceLoop};
use g2g_core::{
    AsyncElement, Caps, CapsSet, ConfigureOutcome, G2gError, Graph, LatencyReport, OutputSink,
    PipelinePacket, PropError, PropValue,
};
use pyml_g2g_bridge::{PyTransform, post_lookouts};

struct Source {
    is_live: bool,
}

impl SourceLoop for Source {
    type RunFuture<'a> = Ready<Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        ready(Ok(CapsSet::from_gst_string("video/x-raw").unwrap().alternatives()[0].clone()))
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn latency(&self) -> LatencyReport {
        if self.is_live { LatencyReport::live(0, None) } else { LatencyReport::ZERO }
    }

    fn run<'a>(&'a mut self, _: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        ready(Ok(0))
    }
}

/// A display if it has a `max-lateness`.
struct Sink(Option<PropValue>);

impl AsyncElement for Sink {
    type ProcessFuture<'a> = Ready<Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        _: PipelinePacket,
        _: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        ready(Ok(()))
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        self.0.clone().filter(|_| name == "max-lateness")
    }

    fn set_property(&mut self, _: &str, value: PropValue) -> Result<(), PropError> {
        self.0 = Some(value);
        Ok(())
    }
}

/// Whether the class passes reports of lateness upstream, and the sink's `max-lateness` afterwards.
fn survey(is_live: bool, max_lateness: Option<u64>) -> (bool, Option<PropValue>) {
    let mut graph = Graph::new();
    let source = graph.add_source(GraphNode::source(Source { is_live }));
    let class = graph.add_transform(GraphNode::element(PyTransform::new("unused", "")));
    let sink = graph.add_sink(GraphNode::element(Sink(max_lateness.map(PropValue::Uint))));
    graph.link(source, class).unwrap();
    graph.link(class, sink).unwrap();
    post_lookouts(&mut graph);
    match [class, sink].map(|node| graph.element(node)) {
        [Some(GraphNodeRef::Element(class)), Some(GraphNodeRef::Element(sink))] => {
            (class.relays_qos(), sink.get_property("max-lateness"))
        }
        _ => panic!("both are elements"),
    }
}

#[test]
fn a_display_shows_what_a_slow_class_makes_of_a_live_stream() {
    let usual = Some(VIDEO_SINK_MAX_LATENESS_NS);
    assert_eq!(survey(true, usual).1, Some(PropValue::Uint(u64::MAX)));
    assert_eq!(survey(true, Some(7)).1, Some(PropValue::Uint(7)));
    assert_eq!(survey(false, usual).1, usual.map(PropValue::Uint));
}

#[test]
fn a_file_loses_frames_only_for_a_display() {
    let sheds =
        [(false, None), (false, Some(1)), (true, None)].map(|(live, sink)| survey(live, sink).0);
    assert_eq!(sheds, [false, true, true]);
}
