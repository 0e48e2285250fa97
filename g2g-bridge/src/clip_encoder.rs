//! Holds and encodes the frames of `alertrecorder`'s clips.

use std::any::Any;
use std::future::{Ready, ready};
use std::path::Path;
use std::sync::Arc;

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef, SourceLoop, block_on, run_graph};
use g2g_core::{
    Caps, ConfigureOutcome, Frame, FrameTiming, G2gError, Graph, HardwareError, MemoryDomain,
    NodeId, OutputSink, PipelineClock, PipelinePacket, PropValue,
};
use parking_lot::Mutex;
use pyml_companions::{ClipEncoder, ClipFrame, KeptImage};
use pyml_host::{Clock, SystemClock};

use crate::caps::stream::StreamCaps;
use crate::follow::effect::geometry;
use crate::memory::input::InputFrame;

/// Makes a graph of a pipeline in gst-launch spelling, or says why it cannot.
type Parser = fn(&str) -> Result<Graph<GraphNode>, String>;

static PARSER: Mutex<Option<Parser>> = Mutex::new(None);

/// How many packets wait between two elements of a clip's pipeline.
const LINK_CAPACITY: usize = 2;
const TRIAL_CAPS: &str = "video/x-raw,format=I420,width=320,height=240,framerate=30/1";

/// Gives `alertrecorder` its encoders, which this crate does not link.
///
/// `parser` gets a pipeline from `appsrc` to `filesink`, with the element's `encoder` between
/// them. It is usually `parse_launch` with g2g's default registry.
pub fn set_clip_parser(parser: Parser) {
    *PARSER.lock() = Some(parser);
}

pub(crate) struct G2gClipEncoder;

struct Image {
    memory: MemoryDomain,
    caps: Arc<StreamCaps>,
}

fn image(frame: &ClipFrame) -> &Image {
    frame.kept.image.downcast_ref().expect("made by `keep`")
}

/// The graph, its source and its sink.
fn parse(description: &str, caps: &str) -> Result<(Graph<GraphNode>, [NodeId; 2]), String> {
    let parser = (*PARSER.lock()).ok_or("the application must call set_clip_parser first")?;
    let graph = parser(&format!(
        "appsrc name=pyml-in caps={caps} ! videoconvert ! {description} \
         ! filesink name=pyml-out location=/dev/null"
    ))?;
    match ["pyml-in", "pyml-out"].map(|name| graph.node_by_name(name)) {
        [Some(source), Some(sink)] => Ok((graph, [source, sink])),
        _ => Err("it is no chain".into()),
    }
}

impl ClipEncoder for G2gClipEncoder {
    fn check(&self, description: &str) -> Result<(), String> {
        parse(description, TRIAL_CAPS).map(drop)
    }

    fn keep(&self, frame: &pyml_media::Frame) -> pyml_media::Result<KeptImage> {
        let input: &InputFrame = (frame.buffer as &dyn Any).downcast_ref().expect("our own frame");
        let memory = input.keep()?;
        let bytes = memory.as_system_slice().map_or(0, <[u8]>::len);
        Ok(KeptImage { image: Arc::new(Image { memory, caps: input.caps.clone() }), bytes })
    }

    fn write(
        &self,
        description: &str,
        path: &Path,
        frames: Box<dyn Iterator<Item = ClipFrame> + Send>,
    ) -> Result<(), String> {
        let mut frames = frames.peekable();
        let caps = image(frames.peek().ok_or("it has no frames")?).caps.caps.clone();
        let spelt = caps.to_gst_string();
        // g2g's encoders take only even sides.
        let size = geometry(&caps).map(|it| it.size).unwrap_or_default();
        let [width, height] = [size.width, size.height].map(|side| side.next_multiple_of(2));
        let scaler =
            format!("videoscale ! video/x-raw,width={width},height={height} ! videoconvert ! ");
        let scaler = if [width, height] == [size.width, size.height] { "" } else { &scaler };
        let (mut graph, [source, sink]) = parse(&[scaler, description].concat(), &spelt)?;
        let Some(GraphNodeRef::Element(sink)) = graph.element_mut(sink) else {
            return Err("it is no chain".into());
        };
        let location = PropValue::Str(path.to_string_lossy().into());
        sink.set_property("location", location).map_err(|cause| format!("{cause:?}"))?;
        *graph.element_mut(source).ok_or("it is no chain")? =
            GraphNodeRef::Source(Box::new(ClipSource { caps, frames: Box::new(frames) }));
        block_on(run_graph(graph, &MonotonicClock, LINK_CAPACITY)).map(drop).map_err(|cause| {
            match cause {
                G2gError::CapsMismatch | G2gError::FixationFailed => {
                    format!("the encoder does not take {spelt}")
                }
                G2gError::Hardware(HardwareError::Io(code)) if code != 0 => {
                    std::io::Error::from_raw_os_error(code.abs()).to_string()
                }
                other => format!("the encoder stopped ({other:?})"),
            }
        })
    }
}

pub(crate) struct MonotonicClock;

impl PipelineClock for MonotonicClock {
    fn now_ns(&self) -> u64 {
        SystemClock.now()
    }
}

struct ClipSource {
    caps: Caps,
    frames: Box<dyn Iterator<Item = ClipFrame> + Send>,
}

impl SourceLoop for ClipSource {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        ready(Ok(self.caps.clone()))
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    /// The graph has its thread to itself, so waiting for a frame holds up nothing else.
    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(async move {
            let mut count = 0;
            for frame in &mut self.frames {
                let timing = FrameTiming {
                    pts_ns: frame.time,
                    dts_ns: frame.time,
                    duration_ns: frame.duration.unwrap_or(0),
                    ..FrameTiming::default()
                };
                let frame = Frame::new(image(&frame).memory.share(), timing, count);
                out.push(PipelinePacket::DataFrame(frame)).await?;
                count += 1;
            }
            out.push(PipelinePacket::Eos).await.map(|_| count)
        })
    }
}
