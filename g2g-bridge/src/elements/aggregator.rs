//! An element with several inputs, whose frames reach the class in rounds.

use std::sync::Arc;
use std::time::Duration;

use g2g_core::element::BoxFuture;
use g2g_core::{
    AllocationParams, Caps, CapsConstraint, CapsSet, ConfigureOutcome, DomainSet, Frame, G2gError,
    LatencyReport, MultiInputElement, OutputSink, PipelinePacket, Segment,
};
use pyml_catalogue::Value;
use pyml_host::rounds::{LIVE_WAIT, Next, Queued, Round};

use super::base::Base;
use super::base::adapter::Adapter;
use super::base::links::Links;
use super::fan_in::{FanIn, TICK_NANOSECONDS};
use crate::caps::stream::StreamCaps;
use crate::hosted::Hosted;
use crate::hosted::property_specs::Extra;
use crate::memory::input::{self, InputFrame};

pub(crate) struct Aggregator {
    base: Base,
    inputs: FanIn<Waiting>,
    /// Of each input.
    caps: Vec<Option<Arc<StreamCaps>>>,
    /// Whether downstream knows that the output is in running time.
    has_sent_segment: bool,
}

/// A frame that waits for its round.
struct Waiting {
    frame: Frame,
    segment: Segment,
    caps: Arc<StreamCaps>,
    index: usize,
}

/// The frame with its running time as its timestamp, and the segment that keeps its stream time.
fn in_running_time(queued: Queued<Waiting>) -> (InputFrame, pyml_media::Segment) {
    let (Waiting { mut frame, segment, caps, index }, running_time) =
        (queued.item, queued.timing.pts);
    let own = input::segment(&segment);
    let stream_time = frame.timing.pts().and_then(|pts| own.stream_time(pts));
    frame.timing.pts_ns = running_time.unwrap_or(frame.timing.pts_ns);
    (InputFrame::new(frame, caps, index), own.with_stream_time(running_time, stream_time))
}

impl Aggregator {
    pub(crate) fn new(hosted: Arc<Hosted>, inputs: usize) -> Self {
        let (base, caps) = (Base::new(hosted), vec![None; inputs]);
        Self { base, inputs: FanIn::new(inputs), caps, has_sent_segment: false }
    }

    fn base(&self) -> &Base {
        &self.base
    }

    fn is_live(&self) -> bool {
        self.base.hosted.extra(Extra::LiveInputs) == Value::Bool(true)
    }

    fn first_input(&self) -> Option<&StreamCaps> {
        self.caps.first()?.as_deref()
    }

    fn next_round(&mut self) -> Option<Round<Waiting>> {
        let (is_live, driver) = (self.is_live(), self.base.driver()?);
        loop {
            match self.inputs.next(is_live, |rounds, live| {
                driver.poll_rounds(rounds, live, |waiting| &waiting.caps.format)
            }) {
                Next::Round(round) => return Some(round),
                Next::Dropped(inputs) => inputs.into_iter().for_each(|it| driver.drop_unseen(it)),
                Next::Finished | Next::Wait(_) => return None,
            }
        }
    }

    async fn handle(
        &mut self,
        index: usize,
        packet: PipelinePacket,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        let is_frame = matches!(packet, PipelinePacket::DataFrame(_));
        let is_end = matches!(packet, PipelinePacket::Eos);
        match packet {
            PipelinePacket::DataFrame(frame) => {
                let caps = self.caps[index].clone().ok_or(G2gError::NotConfigured)?;
                let waiting = |frame, segment| Waiting { frame, segment, caps, index };
                self.inputs.queue(index, frame, self.is_live(), waiting);
            }
            PipelinePacket::CapsChanged(caps) => _ = self.configure_pipeline(index, &caps)?,
            other if self.inputs.follow(index, &other) => {
                self.has_sent_segment = false;
                self.base.run(Links::One(out), Adapter::flush).await?;
            }
            _ => {}
        }
        let (is_live, mut has_run) = (self.is_live(), false);
        while let Some(round) = self.next_round() {
            has_run = true;
            let needs_segment = !std::mem::replace(&mut self.has_sent_segment, true);
            self.base
                .run(Links::One(out), move |adapter, sink| {
                    adapter.has_ticks = is_live;
                    if needs_segment {
                        adapter.pass(PipelinePacket::Segment(Segment::default()), sink)?;
                    }
                    let frames = round.items.into_iter().map(in_running_time).collect();
                    adapter.push_round(frames, round.may_forward, sink)
                })
                .await?;
        }
        if is_end && self.inputs.has_ended() {
            return self.base.run(Links::One(out), Adapter::drain).await;
        }
        let is_ahead = is_frame && !has_run && !is_live;
        let pause = if is_ahead { self.inputs.pause(index) } else { Duration::ZERO };
        // Workers' results may have become ready meanwhile.
        if pause > Duration::ZERO || (self.base.has_workers() && !has_run) {
            self.base
                .run(Links::One(out), move |_, _| {
                    std::thread::sleep(pause);
                    Ok(())
                })
                .await?;
        }
        Ok(())
    }
}

impl MultiInputElement for Aggregator {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    common_methods!();

    fn input_count(&self) -> usize {
        self.caps.len()
    }

    fn intercept_caps(&self, _: usize, upstream: &Caps) -> Result<Caps, G2gError> {
        self.base.intercept(upstream)
    }

    fn caps_constraint_as_input(&self, _: usize) -> CapsConstraint<'_> {
        let constraints = self.base.hosted.constraints();
        constraints.map_or(CapsConstraint::AcceptsAny, |constraints| {
            CapsConstraint::Accepts(constraints.inputs())
        })
    }

    fn output_follows_input(&self) -> Option<usize> {
        self.base
            .hosted
            .constraints()
            .is_none_or(|constraints| !constraints.converts())
            .then_some(0)
    }

    fn caps_constraint_for_output(&self) -> Result<CapsConstraint<'_>, G2gError> {
        Ok(CapsConstraint::Produces(match self.base.hosted.constraints() {
            Some(constraints) if constraints.converts() => {
                constraints.offers(self.first_input().map(|it| &it.caps))
            }
            _ => CapsSet::one(self.first_input().ok_or(G2gError::NotConfigured)?.caps.clone()),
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
        let stream = self.base.admit(caps)?;
        let mut adapter = self.base.adapter()?;
        if index == 0 {
            adapter.set_input(&stream);
        }
        // The runner may send caps of its own choice after this.
        adapter.downstream.sent = None;
        drop(adapter);
        self.caps[index] = Some(stream);
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        index: usize,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            let outcome = self.handle(index, packet, out).await;
            self.base.end_if_failed(outcome, Links::One(out)).await
        })
    }

    fn tick_interval_ns(&self) -> Option<u64> {
        (self.is_live() || self.base.hosted.is_to_have_workers(false)).then_some(TICK_NANOSECONDS)
    }

    fn latency(&self) -> LatencyReport {
        let held = self.base.latency(self.first_input());
        match self.is_live() {
            true => LatencyReport::buffered(held.min_ns + LIVE_WAIT.as_nanos() as u64, None),
            false => held,
        }
    }

    /// g2g cannot be told that the output's memory follows an input's, so there is one kind.
    fn input_domains(&self) -> DomainSet {
        self.base
            .hosted
            .constraints()
            .map_or(DomainSet::ALL, |constraints| DomainSet::only(constraints.memory()))
    }

    fn output_domains(&self) -> DomainSet {
        DomainSet::only(self.base.output_memory())
    }

    fn propose_allocation_for_input(&self, _: usize, caps: &Caps) -> Option<AllocationParams> {
        self.base.proposal(caps)
    }
}
