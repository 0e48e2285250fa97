//! An element's links downstream, and what they say of lateness.

use g2g_core::{G2gError, MultiOutputSink, OutputSink, PipelinePacket, PushOutcome, Reconfigure};
use pyml_host::Driver;
use pyml_media::{Pad, Timing};

use super::backend::G2g;
use crate::compat::orientation_offer;
use crate::compat::spin_lock::yielding_to_wakers;

/// The way downstream for code that cannot await. It blocks while a link is full.
pub(crate) trait PacketSink {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError>;

    /// Says that the job ends at once, so that nobody need be woken for its last packets.
    fn expect_end(&mut self) {}

    /// The times with which a class's output leaves. Only a live source changes them.
    fn restamp(&mut self, timing: Timing, _has_own_pts: bool) -> Timing {
        timing
    }
}

pub(crate) enum Links<'a> {
    One(&'a mut dyn OutputSink),
    Two { sink: &'a mut dyn MultiOutputSink, src: usize, text_src: usize },
}

impl Links<'_> {
    /// Ends the stream on each link that is still open.
    pub(crate) async fn end(self) {
        match self {
            Self::One(sink) => _ = sink.push(PipelinePacket::Eos).await,
            Self::Two { sink, src, text_src } => {
                for port in [src, text_src] {
                    _ = sink.push_to(port, PipelinePacket::Eos).await;
                }
            }
        }
    }
}

/// Holds the packets of a job that must not wait for a link.
impl PacketSink for Vec<(Pad, PipelinePacket)> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        self.push((pad, packet));
        Ok(())
    }
}

/// What an element has learnt from its pushes.
#[derive(Debug, Default)]
pub(crate) struct PushState {
    /// How many frames have left on `src`.
    pub(crate) emitted: u64,
    /// Whether the [offer to rotate](orientation_offer) can still come.
    pub(crate) awaits_offer: bool,
}

pub(crate) struct Ports<'a, 't> {
    pub(crate) links: Links<'a>,
    pub(crate) state: &'t mut PushState,
    pub(crate) driver: &'t Driver<G2g>,
}

impl Ports<'_, '_> {
    pub(crate) async fn push(
        &mut self,
        pad: Pad,
        mut packet: PipelinePacket,
    ) -> Result<(), G2gError> {
        let mut spare =
            orientation_offer::spare(&packet, self.state.awaits_offer, self.state.emitted);
        self.state.emitted +=
            u64::from(pad == Pad::Src && matches!(packet, PipelinePacket::DataFrame(_)));
        loop {
            let outcome = match &mut self.links {
                Links::One(sink) => sink.push(packet).await?,
                Links::Two { sink, src, text_src } => {
                    sink.push_to(if pad == Pad::Src { *src } else { *text_src }, packet).await?
                }
            };
            match outcome {
                PushOutcome::Reconfigure(Reconfigure::AbsorbOrientation(_)) if spare.is_some() => {
                    self.state.awaits_offer = false;
                    packet = spare.take().expect("just checked");
                    continue;
                }
                PushOutcome::Qos(report) => {
                    self.driver.report_qos(report.running_time_ns, report.jitter_ns)
                }
                _ => {}
            }
            return Ok(());
        }
    }
}

impl PacketSink for Ports<'_, '_> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        g2g_core::runtime::block_on(yielding_to_wakers(self.push(pad, packet)))
    }
}
