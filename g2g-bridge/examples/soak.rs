//! The g2g application of `./dev soak`: numbered frames go through hosted classes,
//! while the source seeks and another thread changes properties.
//!
//! Its arguments are seconds, a module, and each element's settings.

use std::future::{Ready, ready};
use std::thread;
use std::time::{Duration, Instant};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, RunBuilder, SourceLoop, ThreadSpawner, block_on};
use g2g_core::{
    AsyncElement, Caps, CapsSet, ConfigureOutcome, Frame, FrameTiming, G2gError, Graph,
    MemoryDomain, MonotonicClock, OutputSink, PipelinePacket, PropValue, Segment, SystemSlice,
};
use pyml_g2g_bridge::{InlineSpawner, PyTransform, post_lookouts, take_failures};

const CAPS: &str = "video/x-raw,format=RGBA,width=160,height=120,framerate=100/1";
const FRAME: Duration = Duration::from_millis(10);

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [seconds, module, stages @ ..] = &arguments[..] else { panic!("too few arguments") };
    let length = Duration::from_secs_f64(seconds.parse().expect("a number of seconds"));
    g2g_core::log::init_from_env();

    let mut graph = Graph::new();
    let mut last = graph.add_source(GraphNode::source(Seeker(length)));
    for (number, stage) in stages.iter().enumerate() {
        let mut element = PyTransform::new(module, "");
        for (name, value) in stage.split(' ').filter_map(|setting| setting.split_once('=')) {
            element.set_property(name, PropValue::Str(value.into())).expect("a good setting");
        }
        let node = graph.add_transform(GraphNode::element(element));
        graph.set_node_name(node, format!("e{number}"));
        graph.link(std::mem::replace(&mut last, node), node).expect("a free pad");
    }
    let check = Check { visits: stages.len() as u8, expected: 0, frames: 0, seeks: 0 };
    let sink = graph.add_sink(GraphNode::element(check));
    graph.link(last, sink).expect("a free pad");
    post_lookouts(&mut graph);

    let spawner = InlineSpawner(ThreadSpawner);
    let (mutator, run) = RunBuilder::new(graph, &MonotonicClock, 4).run_threaded_mutable(&spawner);
    let count = stages.len() as i64;
    let changer = thread::spawn(move || {
        let set = |level: &i64| {
            thread::sleep(20 * FRAME);
            let name = format!("e{}", level % count);
            block_on(mutator.set_property(&name, "level", PropValue::Int(*level))).is_ok()
        };
        (1..).take_while(set).count()
    });
    let outcome = block_on(run);
    assert_eq!((take_failures(), outcome.err()), (vec![], None));
    assert!(changer.join().expect("it does not panic") > 0, "no property was changed");
}

/// Numbers its frames, and seeks after runs of every length up to a second or so.
struct Seeker(Duration);

impl SourceLoop for Seeker {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        ready(
            CapsSet::from_gst_string(CAPS)
                .and_then(|set| set.fixate())
                .ok_or(G2gError::CapsMismatch),
        )
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(async move {
            let (end, mut sent) = (Instant::now() + self.0, 0);
            for round in (1..).take_while(|round| *round < 3 || Instant::now() < end) {
                let first: u64 = round * 7919 % 100_000;
                out.push(PipelinePacket::Flush).await?;
                let start = first * FRAME.as_nanos() as u64;
                out.push(PipelinePacket::Segment(Segment { start, ..Segment::default() })).await?;
                for number in first..=first + round * 37 % 131 {
                    thread::sleep(FRAME);
                    let mut pixels = vec![0; 160 * 120 * 4];
                    pixels[..8].copy_from_slice(&number.to_le_bytes());
                    let memory = MemoryDomain::System(SystemSlice::from_boxed(pixels.into()));
                    let pts_ns = number * FRAME.as_nanos() as u64;
                    let timing = FrameTiming { pts_ns, ..FrameTiming::default() };
                    out.push(PipelinePacket::DataFrame(Frame::new(memory, timing, sent))).await?;
                    sent += 1;
                }
            }
            out.push(PipelinePacket::Eos).await.map(|_| sent)
        })
    }
}

/// Panics at a frame that is out of its place, or that has missed a class.
struct Check {
    visits: u8,
    expected: u64,
    frames: u64,
    seeks: u64,
}

impl AsyncElement for Check {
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
        match packet {
            PipelinePacket::Flush => self.seeks += 1,
            PipelinePacket::Segment(segment) => {
                self.expected = segment.start / FRAME.as_nanos() as u64
            }
            PipelinePacket::DataFrame(frame) => {
                let pixels = frame.domain.as_system_slice().expect("system memory");
                assert_eq!(
                    (&pixels[..8], pixels[8]),
                    (&self.expected.to_le_bytes()[..], self.visits)
                );
                (self.expected, self.frames) = (self.expected + 1, self.frames + 1);
            }
            PipelinePacket::Eos => println!("{} frames and {} seeks", self.frames, self.seeks),
            _ => {}
        }
        ready(Ok(()))
    }
}
