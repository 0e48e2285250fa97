//! An element with no input, whose class makes the frames.

use std::future::{Ready, poll_fn, ready};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::SourceLoop;
use g2g_core::{
    BusHandle, Caps, CapsConstraint, CapsSet, ConfigureOutcome, G2gError, LatencyReport,
    MemoryDomainKind, OutputSink, PipelinePacket,
};
use pyml_catalogue::Value;
use pyml_host::Setting;
use pyml_media::Pad;

use super::Base;
use super::base::links::{Links, PacketSink};
use crate::hosted::Hosted;
use crate::hosted::property_specs::Extra;

/// The property that limits a hosted source's frames. One whose run was given
/// up drains and ends the stream when it is run again with this at 0.
pub const FRAME_LIMIT_PROPERTY: &str = "host-num-buffers";

pub(crate) struct Source {
    base: Base,
}

impl Source {
    pub(crate) fn new(hosted: Arc<Hosted>) -> Self {
        Self { base: Base::new(hosted) }
    }

    fn base(&self) -> &Base {
        &self.base
    }

    fn offers(&self) -> Result<CapsSet, G2gError> {
        Ok(self.base.hosted.start()?.offers(None))
    }

    fn is_live(&self) -> bool {
        self.base.hosted.constraints().is_some() && self.base.hosted.host.flag(Setting::IsLive)
    }

    async fn stream(&mut self, out: &mut dyn OutputSink) -> Result<u64, G2gError> {
        let limit = match self.base.hosted.extra(Extra::NumBuffers) {
            Value::Int(count) => u64::try_from(count).ok(),
            _ => None,
        };
        let live_since = self.is_live().then(Instant::now);
        loop {
            let left =
                limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.base.pushed.emitted));
            let step = self.base.run(Links::One(out), move |adapter, sink| {
                let mut sink = Paced { sink, left, live_since };
                let has_more = left > 0 && adapter.produce(&mut sink)?;
                if !has_more {
                    adapter.drain(&mut sink)?;
                }
                Ok(has_more)
            });
            if !step.await? {
                break;
            }
            yield_now().await;
        }
        out.push(PipelinePacket::Eos).await?;
        Ok(self.base.pushed.emitted)
    }
}

/// Lets the runner end the source, which it can only do while the source waits.
async fn yield_now() {
    let mut has_yielded = false;
    let poll = poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    poll.await;
}

/// Keeps a source to `num-buffers`, and a live one to the clock.
struct Paced<'a> {
    sink: &'a mut dyn PacketSink,
    left: u64,
    live_since: Option<Instant>,
}

impl PacketSink for Paced<'_> {
    fn send(&mut self, pad: Pad, mut packet: PipelinePacket) -> Result<(), G2gError> {
        if self.left == 0 {
            return Ok(());
        }
        if let PipelinePacket::DataFrame(frame) = &mut packet {
            self.left -= 1;
            let timing = &mut frame.timing;
            if let Some((start, pts)) = self.live_since.zip(timing.pts()) {
                // A stream with no rate is stamped on arrival.
                if pts == 0 && timing.duration_ns == 0 {
                    timing.pts_ns = start.elapsed().as_nanos() as u64;
                }
                std::thread::sleep(Duration::from_nanos(pts).saturating_sub(start.elapsed()));
            }
            timing.capture_ns = timing.pts().unwrap_or(0);
        }
        self.sink.send(pad, packet)
    }
}

impl SourceLoop for Source {
    type RunFuture<'a> = BoxFuture<'a, Result<u64, G2gError>>;
    type CapsFuture<'a> = Ready<Result<Caps, G2gError>>;

    common_methods!();

    fn intercept_caps(&mut self) -> Self::CapsFuture<'_> {
        ready(self.offers().and_then(|offers| offers.fixate().ok_or(G2gError::FixationFailed)))
    }

    fn caps_constraint<'a>(
        &'a mut self,
    ) -> impl Future<Output = Result<CapsConstraint<'a>, G2gError>> + 'a {
        ready(self.offers().map(CapsConstraint::Produces))
    }

    fn configured_output_caps(&self) -> Option<Caps> {
        self.base.hosted.constraints()?.offers(None).fixate()
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.base.check_memory(caps)?;
        let mut adapter = self.base.adapter()?;
        adapter.set_solved_output(caps);
        adapter.downstream.sent = Some(caps.clone());
        adapter.route().map(|_| ConfigureOutcome::Accepted)
    }

    fn run<'a>(&'a mut self, out: &'a mut dyn OutputSink) -> Self::RunFuture<'a> {
        Box::pin(self.stream(out))
    }

    fn latency(&self) -> LatencyReport {
        if self.is_live() { LatencyReport::live(0, None) } else { LatencyReport::ZERO }
    }

    fn output_memory(&self) -> MemoryDomainKind {
        self.base.output_memory()
    }

    fn set_bus(&mut self, bus: BusHandle) {
        self.base.hosted.bus.0.lock().bus = Some(bus);
    }
}
