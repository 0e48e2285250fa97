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
use parking_lot::Mutex;
use pyml_catalogue::Value;
use pyml_host::{LiveStamps, Setting, Step};
use pyml_media::{Format, Pad, Timing};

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
        let hosted = &self.base.hosted;
        let live = hosted.constraints().filter(|_| self.is_live()).map(|constraints| {
            let stamps = LiveStamps::new(hosted.bus.clone(), &constraints.contract).into();
            Arc::new(Live { start: Instant::now(), stamps })
        });
        loop {
            let left =
                limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.base.pushed.emitted));
            let live = live.clone();
            let step = self.base.run(Links::One(out), move |adapter, sink| {
                let caps =
                    live.as_ref().map(|_| adapter.route()).transpose()?.and_then(|it| it.caps);
                let step = live.as_deref().zip(caps.as_deref()).map(|(live, caps)| LiveStep {
                    live,
                    format: &caps.format,
                    began: live.running_time(),
                });
                let mut sink = Paced { sink, left, step };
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

struct Live {
    start: Instant,
    stamps: Mutex<LiveStamps>,
}

impl Live {
    fn running_time(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }
}

/// One step of a live source's class.
struct LiveStep<'a> {
    live: &'a Live,
    format: &'a Format,
    began: u64,
}

/// Keeps a source to `num-buffers`, and a live one to the clock.
struct Paced<'a> {
    sink: &'a mut dyn PacketSink,
    left: u64,
    step: Option<LiveStep<'a>>,
}

impl PacketSink for Paced<'_> {
    fn send(&mut self, pad: Pad, mut packet: PipelinePacket) -> Result<(), G2gError> {
        if self.left == 0 {
            return Ok(());
        }
        if let PipelinePacket::DataFrame(frame) = &mut packet {
            self.left -= 1;
            let timing = &mut frame.timing;
            if let Some((step, pts)) = self.step.as_ref().zip(timing.pts()) {
                let early = pts.saturating_sub(step.live.running_time());
                std::thread::sleep(Duration::from_nanos(early));
            }
            timing.capture_ns = timing.pts().unwrap_or(0);
        }
        self.sink.send(pad, packet)
    }

    fn restamp(&mut self, timing: Timing, has_own_pts: bool) -> Timing {
        let Some(LiveStep { live, format, began }) = self.step else { return timing };
        let step = Step { began, ended: live.running_time() };
        live.stamps.lock().stamp(timing, has_own_pts, format, step)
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
        Box::pin(async move {
            let outcome = self.stream(out).await;
            self.base.end_if_failed(outcome, Links::One(out)).await
        })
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
