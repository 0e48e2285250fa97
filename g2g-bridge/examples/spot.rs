//! A graph built in Rust, with a Python class in the middle: a source draws a
//! moving square, `spot.py` finds it, and a sink prints the boxes.
//!
//! Run it with `cargo run -p pyml-g2g-bridge --example spot`, where `python3` has numpy.

use std::future::{Ready, ready};
use std::process::ExitCode;

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNodeRef, SourceLoop, block_on, run_graph};
use g2g_core::{
    AnalyticsMeta, AsyncElement, Caps, CapsSet, ConfigureOutcome, Frame, FrameTiming, G2gError,
    Graph, MemoryDomain, MonotonicClock, OutputSink, PipelinePacket, PropValue, SystemSlice,
};
use pyml_g2g_bridge::{PyTransform, take_failures};

const SIDE: usize = 32;
const FRAMES: u64 = 3;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut spot =
        PyTransform::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/spot.py"), "Spot");
    spot.set_property("threshold", PropValue::Int(200)).map_err(|cause| cause.to_string())?;

    let mut graph = Graph::new();
    let source = graph.add_source(GraphNodeRef::Source(Box::new(Square)));
    let transform = graph.add_transform(GraphNodeRef::Element(Box::new(spot)));
    let sink = graph.add_sink(GraphNodeRef::Element(Box::new(Print)));
    for (from, to) in [(source, transform), (transform, sink)] {
        graph.link(from, to).map_err(|cause| format!("{cause:?}"))?;
    }

    let outcome = block_on(run_graph(graph, &MonotonicClock, 4));
    let failures = take_failures();
    failures.iter().for_each(|failure| eprintln!("{failure}"));
    outcome.map_err(|error| format!("{error:?}"))?;
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives black frames with a white square that moves to the right.
struct Square;

impl SourceLoop for Square {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        let text = format!("video/x-raw,format=RGBA,width={SIDE},height={SIDE},framerate=25/1");
        let caps = CapsSet::from_gst_string(&text).and_then(|set| set.fixate());
        ready(caps.ok_or(G2gError::CapsMismatch))
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(async move {
            for number in 0..FRAMES {
                let mut pixels = vec![0; SIDE * SIDE * 4];
                for row in pixels.chunks_mut(SIDE * 4).skip(4).take(8) {
                    row[number as usize * 8 * 4..][..8 * 4].fill(255);
                }
                let memory = MemoryDomain::System(SystemSlice::from_boxed(pixels.into()));
                let timing = FrameTiming { pts_ns: number * 40_000_000, ..FrameTiming::default() };
                out.push(PipelinePacket::DataFrame(Frame::new(memory, timing, number))).await?;
            }
            out.push(PipelinePacket::Eos).await.map(|_| FRAMES)
        })
    }
}

/// Prints each box, in pixels.
struct Print;

impl AsyncElement for Print {
    type ProcessFuture<'a> = Ready<Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process(
        &mut self,
        packet: PipelinePacket,
        _: &mut dyn OutputSink,
    ) -> Self::ProcessFuture<'_> {
        if let PipelinePacket::DataFrame(frame) = packet
            && let Some(analytics) = frame.meta.get::<AnalyticsMeta>()
        {
            for found in analytics.detections() {
                let label = analytics.class_name(found.label).unwrap_or("?");
                let (x, y) = (found.bbox.x * SIDE as f32, found.bbox.y * SIDE as f32);
                println!("frame {}: {label} at {x}, {y}", frame.sequence);
            }
        }
        ready(Ok(()))
    }
}
