//! Takes frames to the host, and what comes of them downstream. It runs where the hooks do.

mod batched;
mod queued;

use std::sync::Arc;

use g2g_core::{Caps, Frame, FrameMetaSet, FrameTiming, G2gError, PipelinePacket, Segment};
use pyml_catalogue::Role;
use pyml_host::Host;
use pyml_media::{Analytics, Pad};

use self::batched::Batch;
pub(crate) use self::queued::Pending;
use super::downstream::{CallOutlet, Downstream};
use super::links::PacketSink;
use crate::caps::negotiation::Constraints;
use crate::caps::stream::{StreamCaps, is_on_device};
use crate::hosted::Hosted;
use crate::memory::input::{self, InputMemory};
use crate::meta;

type Flow = Result<(), G2gError>;

/// A frame for a hook, and the input that it came from.
pub(crate) struct Arrival {
    pub(crate) frame: Frame,
    pub(crate) stream: Arc<StreamCaps>,
    pub(crate) index: usize,
    pub(crate) discont: bool,
}

pub(crate) struct Station {
    hosted: Arc<Hosted>,
    constraints: Arc<Constraints>,
    pub(crate) downstream: Downstream,
    /// The stream of the latest frame that could go on.
    input: Option<Arc<StreamCaps>>,
    /// The solver's choice of output caps for that input.
    solved: Option<Caps>,
    /// What the class's results must be, once that has been worked out.
    output: Option<Arc<StreamCaps>>,
    /// Present if the input is batches.
    batch: Option<Batch>,
    /// The streams inside the latest batch.
    batched: Vec<Arc<StreamCaps>>,
    /// Whether the latest frame was in CUDA memory.
    was_on_device: bool,
}

impl Station {
    pub(crate) fn new(hosted: Arc<Hosted>, constraints: Arc<Constraints>) -> Self {
        let downstream = Downstream::default();
        Self {
            hosted,
            constraints,
            downstream,
            input: None,
            solved: None,
            output: None,
            batch: None,
            batched: vec![],
            was_on_device: false,
        }
    }

    pub(crate) fn set_input(&mut self, input: &Arc<StreamCaps>) {
        if !self.input.as_ref().is_some_and(|known| Arc::ptr_eq(known, input)) {
            (self.input, self.solved, self.output) = (Some(input.clone()), None, None);
            if let Caps::Batch { streams } = &input.caps {
                self.batch = Some(Batch::new(streams));
            }
        }
    }

    pub(crate) fn set_solved_output(&mut self, caps: &Caps) {
        (self.solved, self.output) = (Some(caps.clone()), None);
    }

    /// The stream of the class's results. `None` for a sink.
    pub(crate) fn output(&mut self) -> Result<Option<Arc<StreamCaps>>, G2gError> {
        if self.output.is_none() && self.hosted.element_class.role != Role::Sink {
            let chosen = self.constraints.choose_output(self.input.as_ref(), self.solved.as_ref());
            self.output = Some(chosen.map_err(|cause| self.hosted.fail(&cause))?);
        }
        Ok(self.output.clone())
    }

    /// Passes a change of caps on. One whose size the class may choose waits for the next frame.
    pub(crate) fn announce(&mut self, way: &mut dyn PacketSink) -> Flow {
        self.downstream.sent = None;
        if let Some(batch) = &self.batch {
            return self.downstream.announce(&batch.caps(), way);
        }
        let output = self.output()?;
        let resizes = self.constraints.contract.resizes;
        match output.filter(|output| !resizes || output.format.video().is_none()) {
            Some(output) => self.downstream.announce(&output.caps, way),
            None => Ok(()),
        }
    }

    /// Sends a segment or a flush down both pads.
    fn mirror(&self, packet: impl Fn() -> PipelinePacket, way: &mut dyn PacketSink) -> Flow {
        if self.downstream.has_text_src {
            way.send(Pad::TextSrc, packet())?;
        }
        way.send(Pad::Src, packet())
    }

    pub(crate) fn pass_segment(&mut self, segment: Segment, way: &mut dyn PacketSink) -> Flow {
        self.downstream.segment = segment;
        self.mirror(|| PipelinePacket::Segment(segment), way)
    }

    pub(crate) fn flush(&mut self, way: &mut dyn PacketSink) -> Flow {
        self.hosted.host.flush().map_err(|cause| self.hosted.fail(&cause))?;
        self.mirror(|| PipelinePacket::Flush, way)
    }

    pub(crate) fn drain(&mut self, way: &mut dyn PacketSink) -> Flow {
        if self.batch.is_some() {
            return self.drain_batches(way);
        }
        self.drain_stream(way)
    }

    fn drain_stream(&mut self, way: &mut dyn PacketSink) -> Flow {
        let output = self.output()?;
        self.call(way, output, None, self.was_on_device, |host, outlet| host.drain(outlet))
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub(crate) fn produce(&mut self, way: &mut dyn PacketSink) -> Result<bool, G2gError> {
        let output = self.output()?;
        self.call(way, output, None, false, |host, outlet| host.produce(outlet))
    }

    /// Results leave in the memory that g2g was told of.
    fn gives_on_device(&self, input_on_device: bool) -> bool {
        if self.constraints.converts() {
            self.constraints.contract.wants_cuda
        } else {
            input_on_device
        }
    }

    fn call<T>(
        &mut self,
        way: &mut dyn PacketSink,
        output: Option<Arc<StreamCaps>>,
        input: Option<(FrameTiming, &FrameMetaSet)>,
        on_device: bool,
        hook: impl FnOnce(&Host, &mut CallOutlet) -> pyml_media::Result<T>,
    ) -> Result<T, G2gError> {
        self.was_on_device = on_device;
        let on_device = self.gives_on_device(on_device);
        let Self { hosted, downstream, .. } = self;
        let stream = output.as_deref();
        let mut outlet =
            CallOutlet { downstream, hosted, way, stream, on_device, input, flow: Ok(()) };
        let outcome = hook(&hosted.host, &mut outlet).map_err(|cause| hosted.fail(&cause))?;
        outlet.flow.map(|()| outcome)
    }

    /// Makes one call with `lead` and the frames of any `others`, and sends on what comes of it.
    pub(crate) fn process(
        &mut self,
        mut lead: Arrival,
        others: &mut [Arrival],
        may_go_on: bool,
        way: &mut dyn PacketSink,
    ) -> Flow {
        if matches!(lead.stream.caps, Caps::Batch { .. }) {
            let pending = self.submit_batch(lead)?;
            return self.collect(pending, way);
        }
        self.set_input(&lead.stream);
        let goes_on = may_go_on && self.hosted.element_class.role != Role::Sink;
        let lead_stream = lead.stream.clone();
        let (mut lent, facts) = self.lend(&mut lead, goes_on);
        let (meta, before) = (lent.meta, facts.analytics.clone());
        let (timing, on_device, stale) = (facts.timing, is_on_device(lent.memory), facts.stale);
        self.constraints
            .check_memory(&lead_stream, on_device)
            .map_err(|cause| self.hosted.fail(&cause))?;
        let mut others: Vec<_> = others.iter_mut().map(|other| self.lend(other, false)).collect();
        let output = self.output()?;
        let (forward, after) =
            self.call(way, output, Some((timing, meta)), on_device, |host, outlet| {
                let mut process = |frames: &mut [pyml_media::Frame]| {
                    Ok((host.process(frames, outlet)?, frames[0].analytics.take()))
                };
                let first = facts.frame(&mut lent);
                if others.is_empty() {
                    return process(&mut [first]);
                }
                let rest = others.iter_mut().map(|(lent, facts)| facts.clone().frame(lent));
                process(&mut [first].into_iter().chain(rest).collect::<Vec<_>>())
            })?;
        if !forward || !goes_on {
            return Ok(());
        }
        if let Some(cause) = lent.lost {
            return Err(self.hosted.fail(&cause));
        }
        self.forward(lead.frame, &lead.stream, (stale == 0).then_some(before), after, way)
    }

    /// Sends an input on. Its metas are written unless they are known to have `carried` these analytics.
    fn forward(
        &mut self,
        mut frame: Frame,
        stream: &StreamCaps,
        carried: Option<Option<Arc<Analytics>>>,
        analytics: Option<Arc<Analytics>>,
        way: &mut dyn PacketSink,
    ) -> Flow {
        let address = |analytics: &Option<Arc<Analytics>>| analytics.as_ref().map(Arc::as_ptr);
        if carried.as_ref().map(address) != Some(address(&analytics)) {
            self.downstream.labels.write(&mut frame.meta, analytics);
        }
        way.expect_end();
        self.downstream.push(frame, &stream.caps, way)
    }

    fn lend<'a>(&self, arrival: &'a mut Arrival, goes_on: bool) -> (InputMemory<'a>, Facts<'a>) {
        let Arrival { frame: Frame { domain, timing, meta, .. }, stream, index, discont } = arrival;
        let format = stream.format_in(is_on_device(domain));
        let (analytics, stale) = meta::read(meta, format.geometry());
        self.hosted.note_stale(stale);
        let facts =
            Facts { format, timing: *timing, index: *index, discont: *discont, analytics, stale };
        (InputMemory { memory: domain, meta, format, goes_on, lost: None }, facts)
    }
}

/// All of a frame but its memory.
#[derive(Clone)]
struct Facts<'a> {
    format: &'a Arc<pyml_media::Format>,
    timing: FrameTiming,
    index: usize,
    discont: bool,
    analytics: Option<Arc<Analytics>>,
    stale: usize,
}

impl<'a> Facts<'a> {
    fn frame(self, buffer: &'a mut dyn pyml_media::Buffer) -> pyml_media::Frame<'a> {
        let Self { format, discont, analytics, index: stream, .. } = self;
        let timing = input::timing(&self.timing);
        pyml_media::Frame { buffer, format, timing, discont, stream, analytics }
    }
}
