//! An element's links downstream, and what they say of lateness.

use g2g_core::{G2gError, MultiOutputSink, OutputSink, PipelinePacket, PushOutcome, Reconfigure};
use pyml_media::Pad;

/// Within how many frames a display's offer to turn pictures has come, if it is going to.
const OFFER_WINDOW: u64 = 32;

/// The way downstream for code that cannot await. It blocks while a link is full.
pub(crate) trait PacketSink {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError>;

    /// Says that the job ends at once, so that nobody need be woken for its last packets.
    fn expect_end(&mut self) {}
}

pub(crate) enum Links<'a> {
    One(&'a mut dyn OutputSink),
    Two { sink: &'a mut dyn MultiOutputSink, src: usize, text_src: usize },
}

impl Links<'_> {
    pub(crate) fn reborrow(&mut self) -> Links<'_> {
        match self {
            Self::One(sink) => Links::One(&mut **sink),
            Self::Two { sink, src, text_src } => {
                Links::Two { sink: &mut **sink, src: *src, text_src: *text_src }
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
    /// The running time before which frames would reach the sink too late.
    pub(crate) earliest: Option<u64>,
    /// Whether that offer can still come. g2g drops the packet whose push it answers.
    pub(crate) awaits_offer: bool,
}

pub(crate) struct Ports<'a, 't> {
    pub(crate) links: Links<'a>,
    pub(crate) tally: &'t mut PushState,
}

impl Ports<'_, '_> {
    pub(crate) async fn push(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        let spare = match &packet {
            PipelinePacket::Segment(segment) => Some(PipelinePacket::Segment(*segment)),
            PipelinePacket::CapsChanged(caps) => Some(PipelinePacket::CapsChanged(caps.clone())),
            PipelinePacket::DataFrame(frame) if pad == Pad::Src => {
                self.tally.emitted += 1;
                let is_at_risk = self.tally.awaits_offer && self.tally.emitted <= OFFER_WINDOW;
                let is_at_risk = is_at_risk && frame.domain.kind().is_system();
                is_at_risk.then(|| PipelinePacket::DataFrame(frame.share()))
            }
            _ => None,
        };
        match (self.push_once(pad, packet).await?, spare) {
            (PushOutcome::Reconfigure(Reconfigure::AbsorbOrientation(_)), Some(spare)) => {
                self.tally.awaits_offer = false;
                self.push_once(pad, spare).await?;
            }
            (PushOutcome::Qos(report), _) => {
                // The next frame takes as long as this one did, so aim as far ahead again.
                let late = u64::try_from(report.jitter_ns).ok().filter(|late| *late > 0);
                self.tally.earliest =
                    late.map(|late| report.running_time_ns.saturating_add(2 * late));
            }
            _ => {}
        }
        Ok(())
    }

    async fn push_once(
        &mut self,
        pad: Pad,
        packet: PipelinePacket,
    ) -> Result<PushOutcome, G2gError> {
        match (&mut self.links, pad) {
            (Links::One(sink), _) => sink.push(packet).await,
            (Links::Two { sink, src, .. }, Pad::Src) => sink.push_to(*src, packet).await,
            (Links::Two { sink, text_src, .. }, Pad::TextSrc) => {
                sink.push_to(*text_src, packet).await
            }
        }
    }
}

impl PacketSink for Ports<'_, '_> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        g2g_core::runtime::block_on(self.push(pad, packet))
    }
}
