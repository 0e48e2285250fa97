//! An element with several inputs, whose frames reach the class in rounds.

use std::sync::Arc;

use g2g_core::element::BoxFuture;
use g2g_core::{
    AllocationParams, Caps, CapsConstraint, CapsSet, ConfigureOutcome, DomainSet, G2gError,
    LatencyReport, MultiInputElement, OutputSink, PipelinePacket, Segment,
};
use pyml_catalogue::Value;
use pyml_media::Pad;

use super::Shell;
use super::base::links::Links;
use super::rounds::{PATIENCE, Rounds};
use crate::hosted::Hosted;
use crate::hosted::property_specs::Extra;

/// The property that tells a hosted element with several inputs that they are
/// live, which g2g does not. When it is true, and the run has a ticker, a round
/// goes on without an input that is late.
pub const LIVE_INPUTS_PROPERTY: &str = "host-live-inputs";

pub(crate) struct Aggregator {
    shell: Shell,
    rounds: Rounds,
    /// Whether downstream knows that the output is in running time.
    has_sent_segment: bool,
}

impl Aggregator {
    pub(crate) fn new(hosted: Arc<Hosted>, inputs: usize) -> Self {
        Self { shell: Shell::new(hosted), rounds: Rounds::new(inputs), has_sent_segment: false }
    }

    fn shell(&self) -> &Shell {
        &self.shell
    }

    fn is_live(&self) -> bool {
        self.shell.hosted.extra(Extra::LiveInputs) == Value::Bool(true)
    }

    fn first_input(&self) -> Option<&Caps> {
        Some(&self.rounds.lanes.first()?.stream.as_ref()?.caps)
    }

    async fn handle(
        &mut self,
        index: usize,
        packet: PipelinePacket,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        let lane = &mut self.rounds.lanes[index];
        let is_frame = matches!(packet, PipelinePacket::DataFrame(_));
        let is_end = matches!(packet, PipelinePacket::Eos);
        match packet {
            PipelinePacket::DataFrame(frame) => {
                let stream = lane.stream.clone().ok_or(G2gError::NotConfigured)?;
                self.rounds.add(index, frame, stream);
            }
            PipelinePacket::CapsChanged(caps) => _ = self.configure_pipeline(index, &caps)?,
            PipelinePacket::Segment(segment) => lane.segment = Some(segment),
            PipelinePacket::Eos => lane.ended = true,
            PipelinePacket::Flush if self.rounds.flush(index) => {
                self.has_sent_segment = false;
                self.shell.flush(Links::One(out)).await?;
            }
            _ => {}
        }
        let has_run = self.run_rounds(out).await?;
        self.shell.collect(Links::One(out)).await?;
        if is_end && self.rounds.lanes.iter().all(|lane| lane.ended) {
            return self.shell.run(Links::One(out), |station, way| station.drain(way)).await;
        }
        if let Some(pause) = self.rounds.pause(index).filter(|_| is_frame && !has_run) {
            let wait = move |_: &mut _, _: &mut dyn super::base::links::PacketSink| {
                std::thread::sleep(pause);
                Ok(())
            };
            self.shell.run(Links::One(out), wait).await?;
        }
        Ok(())
    }

    /// Returns whether any round was ready.
    async fn run_rounds(&mut self, out: &mut dyn OutputSink) -> Result<bool, G2gError> {
        let mut has_run = false;
        loop {
            let mut round = self.rounds.take();
            if round.is_empty() {
                return Ok(has_run);
            }
            has_run = true;
            let goes_on = self.rounds.admits(&round[0]);
            if !std::mem::replace(&mut self.has_sent_segment, true) {
                let segment = PipelinePacket::Segment(Segment::default());
                self.shell.run(Links::One(out), |_, way| way.send(Pad::Src, segment)).await?;
            }
            self.shell.feed(Links::One(out), round.remove(0), round, goes_on).await?;
        }
    }
}

impl MultiInputElement for Aggregator {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    common_methods!();

    fn input_count(&self) -> usize {
        self.rounds.lanes.len()
    }

    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        self.shell.intercept(upstream)
    }

    fn caps_constraint_as_input(&self, _: usize) -> CapsConstraint<'_> {
        let constraints = self.shell.hosted.constraints();
        constraints.map_or(CapsConstraint::AcceptsAny, |constraints| {
            CapsConstraint::Accepts(constraints.inputs())
        })
    }

    fn output_follows_input(&self) -> Option<usize> {
        self.shell
            .hosted
            .constraints()
            .is_none_or(|constraints| !constraints.converts())
            .then_some(0)
    }

    fn caps_constraint_for_output(&self) -> Result<CapsConstraint<'_>, G2gError> {
        Ok(CapsConstraint::Produces(match self.shell.hosted.constraints() {
            Some(constraints) if constraints.converts() => constraints.offers(self.first_input()),
            _ => CapsSet::one(self.first_input().ok_or(G2gError::NotConfigured)?.clone()),
        }))
    }

    fn output_caps(&self) -> Result<Caps, G2gError> {
        match self.caps_constraint_for_output()? {
            CapsConstraint::Produces(offers) => offers.fixate().ok_or(G2gError::FixationFailed),
            _ => Err(G2gError::NotConfigured),
        }
    }

    fn configure_pipeline(
        &mut self,
        index: usize,
        caps: &Caps,
    ) -> Result<ConfigureOutcome, G2gError> {
        let stream = self.shell.admit(caps)?;
        let mut station = self.shell.station()?;
        if index == 0 {
            station.set_input(&stream);
        }
        // The runner may send caps of its own choice after this.
        station.downstream.sent = None;
        drop(station);
        self.rounds.is_live = self.is_live();
        self.rounds.lanes[index].stream = Some(stream);
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        index: usize,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(self.handle(index, packet, out))
    }

    fn tick_interval_ns(&self) -> Option<u64> {
        (self.is_live() || self.shell.hosted.has_crew()).then_some(PATIENCE.as_nanos() as u64 / 5)
    }

    fn latency(&self) -> LatencyReport {
        let held =
            self.shell.latency(self.rounds.lanes.first().and_then(|lane| lane.stream.as_deref()));
        match self.is_live() {
            true => LatencyReport::buffered(held.min_ns + PATIENCE.as_nanos() as u64, None),
            false => held,
        }
    }

    /// g2g cannot be told that the output's memory follows an input's, so there is one kind.
    fn input_domains(&self) -> DomainSet {
        self.shell
            .hosted
            .constraints()
            .map_or(DomainSet::ALL, |constraints| DomainSet::only(constraints.memory()))
    }

    fn output_domains(&self) -> DomainSet {
        DomainSet::only(self.shell.output_memory())
    }

    fn propose_allocation_for_input(&self, _: usize, caps: &Caps) -> Option<AllocationParams> {
        self.shell.proposal(caps)
    }
}
