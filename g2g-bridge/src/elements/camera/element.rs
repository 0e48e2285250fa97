//! The camera as a source of the application's graph.

use std::future::{Ready, poll_fn, ready};
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use g2g_core::RawVideoFormat::I420;
use g2g_core::element::BoxFuture;
use g2g_core::runtime::SourceLoop;
use g2g_core::{
    BusHandle, Caps, CapsConstraint, CapsSet, Colorimetry, ConfigureOutcome, Dim, ElementMetadata,
    FrameTiming, G2gError, Interlace, LatencyReport, OutputSink, PipelinePacket, PropError,
    PropKind, PropValue, PropertySpec, Rate,
};
use pyml_companions::camera::{self, CameraUri, MAX_TIMEOUT, MIN_TIMEOUT, hide_passwords};
use pyml_host::Bus;

use super::connection::{Decoded, Decoder};
use crate::failure;
use crate::hosted::bus::ElementBus;

const PROPERTIES: &[PropertySpec] = &[
    PropertySpec::new("uri", PropKind::Str, camera::URI_BLURB),
    PropertySpec::new("timeout", PropKind::Double, camera::TIMEOUT_BLURB)
        .with_range("0.1", "3600")
        .with_default("5"),
    PropertySpec::new("num-buffers", PropKind::Int, "How many frames to give, or -1 for no end")
        .with_default("-1"),
    PropertySpec::new("is-live", PropKind::Bool, "Always true").with_default("true").read_only(),
];

pub(super) struct Camera {
    uri: String,
    timeout: f64,
    frame_limit: i64,
    bus: Arc<ElementBus>,
    /// What downstream was last told.
    sent: Option<Caps>,
}

fn video(width: Dim, height: Dim, framerate: Rate) -> Caps {
    let (interlace, colorimetry) = (Interlace::Any, Colorimetry::UNKNOWN);
    Caps::RawVideo { format: I420, width, height, framerate, interlace, colorimetry }
}

/// g2g settles every link before the first frame, and the camera may be down then.
pub(super) fn guessed_caps() -> Caps {
    video(Dim::Fixed(1280), Dim::Fixed(720), Rate::Fixed(30 << 16))
}

impl Camera {
    pub(super) fn new() -> Self {
        let bus = Arc::new(ElementBus::new("pyml_camera"));
        Self {
            uri: String::new(),
            timeout: camera::DEFAULT_TIMEOUT,
            frame_limit: -1,
            bus,
            sent: None,
        }
    }

    fn start(&self) -> pyml_media::Result<camera::Camera<Decoded>> {
        let uri = CameraUri::parse(&self.uri)?;
        let decoder = Decoder::new(&uri)?;
        camera::Camera::start(uri, self.timeout, self.bus.clone(), decoder)
    }

    async fn stream(&mut self, out: &mut dyn OutputSink) -> Result<u64, G2gError> {
        let camera = self.start().map_err(|cause| {
            self.bus.fail(&cause);
            failure::code(&cause)
        })?;
        let (began, mut count) = (Instant::now(), 0);
        while u64::try_from(self.frame_limit) != Ok(count) {
            let next = poll_fn(|context| {
                let now = began.elapsed().as_nanos() as u64;
                camera.poll(now, context.waker()).map_or(Poll::Pending, Poll::Ready)
            });
            let ((mut frame, caps), timing) = next.await;
            if self.sent.as_ref() != Some(&caps) {
                pyml_host::log!(self.bus, Debug, "the camera gives {}", caps.to_gst_string());
                self.sent = Some(caps.clone());
                out.push(PipelinePacket::CapsChanged(caps)).await?;
            }
            let (pts_ns, duration_ns) = (timing.pts.unwrap_or(0), timing.duration.unwrap_or(0));
            frame.timing = FrameTiming {
                pts_ns,
                dts_ns: pts_ns,
                capture_ns: pts_ns,
                duration_ns,
                ..frame.timing
            };
            frame.sequence = count;
            out.push(PipelinePacket::DataFrame(frame)).await?;
            count += 1;
        }
        out.push(PipelinePacket::Eos).await.map(|_| count)
    }
}

impl SourceLoop for Camera {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    fn metadata(&self) -> ElementMetadata {
        ElementMetadata::new("Camera", "Source/Video/Network", camera::DESCRIPTION, "pyml")
    }

    fn properties(&self) -> &'static [PropertySpec] {
        PROPERTIES
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        match (name, value) {
            ("uri", PropValue::Str(uri)) => self.uri = uri,
            ("timeout", PropValue::Double(seconds @ MIN_TIMEOUT..=MAX_TIMEOUT)) => {
                self.timeout = seconds
            }
            ("num-buffers", PropValue::Int(count @ -1..)) => self.frame_limit = count,
            ("uri" | "timeout" | "num-buffers" | "is-live", _) => return Err(PropError::Value),
            _ => return Err(PropError::Unknown),
        }
        Ok(())
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        match name {
            "uri" => Some(PropValue::Str(hide_passwords(&self.uri))),
            "timeout" => Some(PropValue::Double(self.timeout)),
            "num-buffers" => Some(PropValue::Int(self.frame_limit)),
            "is-live" => Some(PropValue::Bool(true)),
            _ => None,
        }
    }

    fn set_instance_name(&mut self, name: String) {
        self.bus.0.lock().names.set_instance(name);
    }

    fn set_bus(&mut self, bus: BusHandle) {
        self.bus.0.lock().bus = Some(bus);
    }

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        ready(Ok(guessed_caps()))
    }

    fn caps_constraint<'a>(
        &'a mut self,
    ) -> impl Future<Output = Result<CapsConstraint<'a>, G2gError>> + 'a {
        let side = Dim::Range { min: 2, max: 32768 };
        let rates = Rate::Range { min_q16: 1 << 16, max_q16: 1000 << 16 };
        let all = vec![guessed_caps(), video(side.clone(), side, rates)];
        ready(Ok(CapsConstraint::Produces(CapsSet::from_alternatives(all))))
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.sent = Some(caps.clone());
        Ok(ConfigureOutcome::Accepted)
    }

    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(self.stream(out))
    }

    fn latency(&self) -> LatencyReport {
        LatencyReport::live(camera::LATENCY.as_nanos() as u64, None)
    }
}
