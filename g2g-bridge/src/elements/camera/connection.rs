//! One connection to a camera. It is a graph of its own, on a thread of its own,
//! so that its errors and its end never reach the application's.

use std::future::{Ready, poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef, run_graph};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, Frame, G2gError, Graph, HardwareError,
    NodeId, OutputSink, PipelinePacket, PropValue,
};
use parking_lot::Mutex;
use pyml_companions::camera::{CameraUri, Connector, Failure, Feed};
use pyml_media::{Result, error};

use crate::clip_encoder::MonotonicClock;
use crate::compat::network::source_errors;
use crate::memory::input;

pub(super) type Decoded = (Frame, Caps);

const LINK_CAPACITY: usize = 2;
const SINK: &str = "pyml-out";

/// What `pyml_camera` needs of the application, since this crate links no source and no runtime.
#[derive(Clone, Copy)]
pub struct CameraSupport {
    /// Makes a graph of a pipeline in gst-launch spelling, or says why it cannot.
    pub parse: fn(&str) -> Result<Graph<GraphNode>, String>,
    /// Runs a future on the calling thread, with the Tokio runtime that g2g's network sources need.
    pub block_on: fn(BoxFuture<'_, ()>) -> std::io::Result<()>,
}

static SUPPORT: Mutex<Option<CameraSupport>> = Mutex::new(None);

/// Must be called before a `pyml_camera` runs.
pub fn set_camera_support(support: CameraSupport) {
    *SUPPORT.lock() = Some(support);
}

pub(super) struct Decoder {
    support: CameraSupport,
    pipeline: String,
}

impl Decoder {
    pub(super) fn new(uri: &CameraUri) -> Result<Self> {
        let support = (*SUPPORT.lock())
            .ok_or_else(|| error!(Load, "the application must call set_camera_support first"))?;
        let escape = |c: char| match c.is_ascii_whitespace() || "\"'\\!".contains(c) {
            true => format!("%{:02X}", c as u8),
            false => c.into(),
        };
        let escaped: String = uri.whole.chars().map(escape).collect();
        let source = match &*uri.scheme {
            "rtsp" | "rtspt" => "rtspsrc ! ffmpegdec".into(),
            "rtspu" => "rtspsrc protocols=udp ! ffmpegdec".into(),
            "http" | "https" if !uri.is_recording() => {
                format!("souphttpsrc location={escaped} ! multipartdemux ! jpegdec")
            }
            "http" | "https" | "file" => format!("uridecodebin uri={escaped}"),
            other => {
                let known = "rtsp, rtspt, rtspu, http, https and file";
                return Err(error!(
                    Property,
                    "g2g's camera reads {known} URIs, and not {other}://"
                ));
            }
        };
        Ok(Self { support, pipeline: format!("{source} ! videoconvert ! fakesink name={SINK}") })
    }
}

#[derive(Default)]
struct Stop {
    is_wanted: bool,
    waker: Option<Waker>,
}

pub(super) struct Connection {
    stop: Arc<Mutex<Stop>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let stop = std::mem::replace(&mut *self.stop.lock(), Stop { is_wanted: true, waker: None });
        stop.waker.into_iter().for_each(Waker::wake);
        // A panic there has been printed, and has counted as a stall.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Connector for Decoder {
    type Frame = Decoded;
    type Connection = Connection;

    fn connect(&self, feed: Feed<Decoded>) -> Result<Connection, Failure> {
        let (support, pipeline) = (self.support, self.pipeline.clone());
        let stop = Arc::<Mutex<Stop>>::default();
        let theirs = stop.clone();
        let thread = thread::Builder::new().name("pyml-decoder".into()).spawn(move || {
            source_errors::collect_on_this_thread();
            let run = Box::pin(async { feed.fail(play(support, &pipeline, &feed, &theirs).await) });
            if let Err(cause) = (support.block_on)(run) {
                feed.fail(Failure::Other(cause.to_string()));
            }
        });
        let thread = thread.map_err(|cause| Failure::Other(cause.to_string()))?;
        Ok(Connection { stop, thread: Some(thread) })
    }
}

async fn play(
    support: CameraSupport,
    pipeline: &str,
    feed: &Feed<Decoded>,
    stop: &Arc<Mutex<Stop>>,
) -> Failure {
    let mut graph = match (support.parse)(pipeline) {
        Ok(graph) => graph,
        Err(cause) => return Failure::Other(cause),
    };
    let is_rtsp = feed.uri().scheme.starts_with("rtsp");
    if is_rtsp {
        set_up_rtsp(&mut graph, feed);
    }
    if let Some(sink) = graph.node_by_name(SINK).and_then(|node| graph.element_mut(node)) {
        let (feed, stop) = (feed.clone(), stop.clone());
        *sink = GraphNodeRef::Element(Box::new(FeedSink { feed, stop, caps: None, is_rtsp }));
    }
    let mut running = pin!(run_graph(graph, &MonotonicClock, LINK_CAPACITY));
    let outcome = poll_fn(|context| {
        let mut stop = stop.lock();
        if stop.is_wanted {
            return Poll::Ready(Err(G2gError::Shutdown));
        }
        stop.waker = Some(context.waker().clone());
        drop(stop);
        running.as_mut().poll(context)
    });
    match (outcome.await, source_errors::take()) {
        (Ok(_), _) => Failure::Ended,
        (Err(G2gError::CapsMismatch), _) => {
            Failure::Other("its URI or its codec is not one that g2g reads".into())
        }
        (Err(G2gError::Hardware(HardwareError::Http(status))), _) => {
            Failure::from_text(&format!("the server answered {status}"))
        }
        (Err(_), Some(text)) => Failure::from_text(&text),
        (Err(G2gError::FileNotFound), _) => Failure::Other("there is no such file".into()),
        (Err(cause), _) => Failure::Other(format!("the connection failed ({cause:?})")),
    }
}

fn set_up_rtsp(graph: &mut Graph<GraphNode>, feed: &Feed<Decoded>) {
    let uri = feed.uri();
    let mut properties = vec![
        ("location", PropValue::Str(uri.address.replacen(&uri.scheme, "rtsp", 1))),
        ("stall-timeout", PropValue::Uint(feed.timeout().as_millis() as u64)),
    ];
    if let Some((user, password)) = uri.credentials.clone() {
        properties
            .extend([("user-id", PropValue::Str(user)), ("user-pw", PropValue::Str(password))]);
    }
    for node in (0..graph.node_count() as u32).map(NodeId) {
        if let Some(GraphNodeRef::Source(source)) = graph.element_mut(node) {
            for (name, value) in properties.drain(..) {
                source.set_property(name, value).expect("rtspsrc has it");
            }
        }
    }
}

struct FeedSink {
    feed: Feed<Decoded>,
    stop: Arc<Mutex<Stop>>,
    caps: Option<Caps>,
    is_rtsp: bool,
}

impl AsyncElement for FeedSink {
    type ProcessFuture<'a> = Ready<Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_sink(&self) -> CapsConstraint<'_> {
        CapsConstraint::AcceptsAny
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        // The camera has answered. `rtspsrc` passes nothing on until a key frame.
        if self.caps.replace(caps.clone()).is_none() && self.is_rtsp {
            self.feed.await_key_frame();
        }
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        _: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        match (packet, &self.caps) {
            // A graph that reads a file may never yield.
            _ if self.stop.lock().is_wanted => return ready(Err(G2gError::Shutdown)),
            (PipelinePacket::CapsChanged(caps), _) => self.caps = Some(caps),
            (PipelinePacket::DataFrame(frame), Some(caps)) => {
                let timing = input::timing(&frame.timing);
                self.feed.frame((frame, caps.clone()), timing);
            }
            _ => {}
        }
        ready(Ok(()))
    }
}
