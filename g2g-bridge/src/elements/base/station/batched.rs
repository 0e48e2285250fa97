//! A station between `streammux` and `streamdemux`: one call for each batch, whose results make the next.

use std::sync::Arc;

use g2g_core::{
    BatchMeta, BatchStream, Caps, Frame, FrameTiming, G2gError, MemoryDomain, PipelinePacket,
    SystemSlice,
};
use pyml_host::Ticket;
use pyml_media::Pad;

use super::queued::Loan;
use super::{Arrival, Flow, Pending, Station};
use crate::caps::stream::StreamCaps;
use crate::elements::base::links::PacketSink;

/// The streams on a link that carries batches.
pub(super) struct Batch {
    inputs: Vec<Caps>,
    /// The caps of each stream's latest result. A demuxer reads only these, not a slot's own.
    outputs: Vec<Caps>,
    /// The stream that the class saw last.
    latest: usize,
}

impl Batch {
    pub(super) fn new(streams: &[Caps]) -> Self {
        Self { inputs: streams.into(), outputs: streams.into(), latest: 0 }
    }

    pub(super) fn caps(&self) -> Caps {
        Caps::Batch { streams: self.outputs.clone() }
    }
}

impl Station {
    pub(super) fn submit_batch(&mut self, mut carrier: Arrival) -> Result<Pending, G2gError> {
        let batch = carrier.frame.meta.get_mut::<BatchMeta>().ok_or(G2gError::CapsMismatch)?;
        let (mut loans, mut jobs) = (Vec::new(), Vec::new());
        for BatchStream { index, caps, frame } in std::mem::take(&mut batch.streams) {
            let Some(frame) = frame else { continue };
            let stream = self.batched_stream(&caps)?;
            let (loan, parcel, target) =
                self.loan(Arrival { frame, stream, index, discont: carrier.discont }, true)?;
            loans.push((index, loan));
            jobs.push((parcel, target));
        }
        let tickets = self.hosted.host.submit_each(jobs).map_err(|it| self.hosted.fail(&it))?;
        let loans = loans.into_iter().zip(tickets).map(|((index, loan), it)| (index, loan, it));
        Ok(Pending::Batch(carrier.frame.timing, loans.collect()))
    }

    pub(super) fn collect_batch(
        &mut self,
        timing: FrameTiming,
        loans: Vec<(usize, Loan, Ticket)>,
        way: &mut dyn PacketSink,
    ) -> Flow {
        let mut slots = Vec::new();
        for (index, loan, ticket) in loans {
            self.batch.iter_mut().for_each(|batch| batch.latest = index);
            let caught = Caught { index, caps: loan.input.caps.clone(), slots: &mut slots, way };
            self.catch(caught, |station, way| station.redeem(loan, ticket, way))?;
        }
        self.send_batches(slots, Some(timing), way)
    }

    /// What the class gives up goes to the stream that it saw last.
    pub(super) fn drain_batches(&mut self, way: &mut dyn PacketSink) -> Flow {
        let latest = |batch: &Batch| Some((batch.latest, batch.inputs.get(batch.latest)?.clone()));
        let (index, caps) = self.batch.as_ref().and_then(latest).ok_or(G2gError::CapsMismatch)?;
        let stream = self.batched_stream(&caps)?;
        self.set_input(&stream);
        let mut slots = Vec::new();
        self.catch(Caught { index, caps, slots: &mut slots, way }, Self::drain_stream)?;
        self.send_batches(slots, None, way)
    }

    /// Does `work` as if the link had the caught stream alone.
    fn catch(
        &mut self,
        mut caught: Caught,
        work: impl FnOnce(&mut Self, &mut dyn PacketSink) -> Flow,
    ) -> Flow {
        let sent = self.downstream.sent.replace(caught.caps.clone());
        let flow = work(self, &mut caught);
        self.downstream.sent = sent;
        flow
    }

    /// A batch has room for one frame of each stream, so further results make further batches.
    fn send_batches(
        &mut self,
        slots: Vec<BatchStream>,
        timing: Option<FrameTiming>,
        way: &mut dyn PacketSink,
    ) -> Flow {
        let mut slots = slots.into_iter().peekable();
        while let Some(first) = slots.next() {
            let timing = timing.or(first.frame.as_ref().map(|frame| frame.timing));
            let mut streams = vec![first];
            while let Some(slot) = slots.next_if(|it| streams.iter().all(|s| s.index != it.index)) {
                streams.push(slot);
            }
            let batch = self.batch.as_mut().ok_or(G2gError::NotConfigured)?;
            for slot in &streams {
                batch
                    .outputs
                    .get_mut(slot.index)
                    .ok_or(G2gError::CapsMismatch)?
                    .clone_from(&slot.caps);
            }
            let nothing = MemoryDomain::System(SystemSlice::from_boxed(Box::default()));
            let mut carrier = Frame::new(nothing, timing.unwrap_or_default(), 0);
            carrier.meta.attach(BatchMeta { streams });
            self.downstream.push(carrier, &batch.caps(), way)?;
        }
        Ok(())
    }

    fn batched_stream(&mut self, caps: &Caps) -> Result<Arc<StreamCaps>, G2gError> {
        if let Some(known) = self.batched.iter().find(|known| known.caps == *caps) {
            return Ok(known.clone());
        }
        let stream = self.constraints.admit(caps).map_err(|cause| self.hosted.fail(&cause))?;
        self.batched.push(stream.clone());
        Ok(stream)
    }
}

/// Takes the results for one stream's frame.
struct Caught<'a> {
    index: usize,
    caps: Caps,
    slots: &'a mut Vec<BatchStream>,
    /// For all else.
    way: &'a mut dyn PacketSink,
}

impl PacketSink for Caught<'_> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Flow {
        match (pad, packet) {
            (Pad::Src, PipelinePacket::CapsChanged(caps)) => self.caps = caps,
            (Pad::Src, PipelinePacket::DataFrame(frame)) => {
                let (index, caps) = (self.index, self.caps.clone());
                self.slots.push(BatchStream { index, caps, frame: Some(frame) });
            }
            (pad, packet) => self.way.send(pad, packet)?,
        }
        Ok(())
    }
}
