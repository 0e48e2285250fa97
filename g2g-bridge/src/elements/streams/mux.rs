//! Makes a batch of each round of its inputs' frames.

use g2g_core::element::BoxFuture;
use g2g_core::{
    BatchMeta, BatchStream, Caps, CapsConstraint, ConfigureOutcome, DomainSet, ElementMetadata,
    Frame, FrameTiming, G2gError, LatencyReport, MemoryDomainKind, MultiInputElement, OutputSink,
    PipelinePacket, PropError, PropValue,
};
use pyml_host::rounds::{LIVE_WAIT, Next, Round, Rounds};

use crate::elements::fan_in::{FanIn, LIVE_INPUTS_PROPERTY, TICK_NANOSECONDS};
use crate::memory::output::system;
use crate::memory::stream_segment::StreamSegment;

pub(super) struct StreamMux {
    inputs: FanIn<BatchStream>,
    /// Of each input's next frame.
    caps: Vec<Option<Caps>>,
    /// Of each stream's latest frame to have left.
    sent: Vec<Caps>,
    is_live: bool,
    batches: u64,
}

impl StreamMux {
    pub(super) fn new(inputs: usize) -> Self {
        let caps = vec![None; inputs];
        Self {
            inputs: FanIn::of_streams(inputs),
            caps,
            sent: Vec::new(),
            is_live: false,
            batches: 0,
        }
    }

    fn streams(&self) -> Result<Vec<Caps>, G2gError> {
        self.caps.iter().cloned().collect::<Option<_>>().ok_or(G2gError::NotConfigured)
    }

    async fn handle(
        &mut self,
        index: usize,
        packet: PipelinePacket,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        let mut is_ahead = matches!(packet, PipelinePacket::DataFrame(_)) && !self.is_live;
        match packet {
            PipelinePacket::DataFrame(frame) => {
                let caps = self.caps[index].clone().ok_or(G2gError::NotConfigured)?;
                self.inputs.queue(index, frame, self.is_live, |mut frame, segment| {
                    // A `tee` of batches then copies no pixels.
                    frame.domain.make_shareable();
                    frame.meta.attach(StreamSegment(g2g_core::Segment { position: 0, ..segment }));
                    BatchStream { index, caps, frame: Some(frame) }
                });
            }
            PipelinePacket::CapsChanged(caps) => _ = self.configure_pipeline(index, &caps)?,
            other if self.inputs.follow(index, &other) => _ = out.push(other).await?,
            _ => {}
        }
        while let Next::Round(round) = self.inputs.next(self.is_live, Rounds::poll) {
            is_ahead = false;
            self.push(round, out).await?;
        }
        if is_ahead {
            std::thread::sleep(self.inputs.pause(index));
        }
        Ok(())
    }

    /// A batch has the running time of its earliest frame.
    async fn push(
        &mut self,
        round: Round<BatchStream>,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        let earliest = round.items.iter().map(|queued| queued.timing).min_by_key(|it| it.pts);
        let earliest = earliest.unwrap_or_default();
        let streams: Vec<_> = round.items.into_iter().map(|queued| queued.item).collect();
        if self.sent.is_empty() || streams.iter().any(|it| it.caps != self.sent[it.index]) {
            if self.sent.is_empty() {
                self.sent = self.streams()?;
            }
            streams.iter().for_each(|it| self.sent[it.index].clone_from(&it.caps));
            out.push(PipelinePacket::CapsChanged(Caps::Batch { streams: self.sent.clone() }))
                .await?;
        }
        let timing = FrameTiming {
            pts_ns: earliest.pts.unwrap_or(FrameTiming::PTS_NONE),
            duration_ns: earliest.duration.unwrap_or(0),
            ..FrameTiming::default()
        };
        let mut carrier = Frame::new(system(Box::default()), timing, self.batches);
        carrier.meta.attach(BatchMeta { streams });
        self.batches += 1;
        out.push(PipelinePacket::DataFrame(carrier)).await.map(drop)
    }
}

impl MultiInputElement for StreamMux {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn metadata(&self) -> ElementMetadata {
        let description = "Makes batches of several streams' frames, for one model to work on";
        ElementMetadata::new("Stream muxer", "Muxer/Video", description, "pyml")
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        match (name, value) {
            (LIVE_INPUTS_PROPERTY, PropValue::Bool(is_live)) => self.is_live = is_live,
            _ => return Err(PropError::Unknown),
        }
        Ok(())
    }

    /// It has the property so that the classes ahead of it report the frames that they drop.
    fn get_property(&self, name: &str) -> Option<PropValue> {
        (name == crate::compat::gap::GAPS_PROPERTY).then_some(PropValue::Bool(false))
    }

    fn input_count(&self) -> usize {
        self.caps.len()
    }

    fn output_batches_inputs(&self) -> bool {
        true
    }

    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        let is_video = matches!(upstream, Caps::RawVideo { .. });
        is_video.then(|| upstream.clone()).ok_or(G2gError::CapsMismatch)
    }

    fn caps_constraint_as_input(&self, _: usize) -> CapsConstraint<'_> {
        CapsConstraint::AcceptsAny
    }

    fn configure_pipeline(
        &mut self,
        index: usize,
        caps: &Caps,
    ) -> Result<ConfigureOutcome, G2gError> {
        self.caps[index] = Some(self.intercept_caps(index, caps)?);
        Ok(ConfigureOutcome::Accepted)
    }

    fn output_caps(&self) -> Result<Caps, G2gError> {
        Ok(Caps::Batch { streams: self.streams()? })
    }

    /// g2g takes it that a demuxer gives system memory.
    fn input_domains(&self) -> DomainSet {
        DomainSet::only(MemoryDomainKind::System)
    }

    fn tick_interval_ns(&self) -> Option<u64> {
        self.is_live.then_some(TICK_NANOSECONDS)
    }

    fn latency(&self) -> LatencyReport {
        match self.is_live {
            true => LatencyReport::buffered(LIVE_WAIT.as_nanos() as u64, None),
            false => LatencyReport::ZERO,
        }
    }

    fn process<'a>(
        &'a mut self,
        index: usize,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(self.handle(index, packet, out))
    }
}
