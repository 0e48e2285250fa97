//! Puts a class's results into batches like those that `streammux` makes.

use g2g_core::{
    BatchMeta, BatchStream, Caps, Frame, G2gError, MemoryDomain, PipelinePacket, SystemSlice,
};
use pyml_host::Pad;

use crate::ports::Way;

/// The streams on a link that carries batches.
pub(crate) struct Batch {
    inputs: Vec<Caps>,
    /// The caps of each stream's latest result. A demuxer reads only these, not a slot's own.
    outputs: Vec<Caps>,
    /// The stream that the class saw last.
    latest: usize,
}

impl Batch {
    pub(crate) fn new(streams: &[Caps]) -> Self {
        Self { inputs: streams.into(), outputs: streams.into(), latest: 0 }
    }

    pub(crate) fn caps(&self) -> Caps {
        Caps::Batch { streams: self.outputs.clone() }
    }

    pub(crate) fn latest_input(&self) -> Option<&Caps> {
        self.inputs.get(self.latest)
    }

    /// Takes note of a slot that the class has been through.
    pub(crate) fn note(&mut self, slot: &BatchStream) {
        self.latest = slot.index;
        if let Some(output) = self.outputs.get_mut(slot.index).filter(|_| slot.frame.is_some()) {
            output.clone_from(&slot.caps);
        }
    }
}

/// Puts the result for one stream of a batch in that stream's place.
pub(crate) struct Caught<'a> {
    pub(crate) slot: &'a mut BatchStream,
    pub(crate) text: &'a mut dyn Way,
}

impl Way for Caught<'_> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        match (pad, packet) {
            (Pad::Src, PipelinePacket::CapsChanged(caps)) => self.slot.caps = caps,
            (Pad::Src, PipelinePacket::DataFrame(_)) if self.slot.frame.is_some() => {
                g2g_core::g2g_error!(
                    g2g_core::log::Target::category("pyml"),
                    "a class gave several results for one frame of a batch, which has room for one"
                );
                return Err(G2gError::CapsMismatch);
            }
            (Pad::Src, PipelinePacket::DataFrame(frame)) => self.slot.frame = Some(frame),
            (pad, packet) => self.text.send(pad, packet)?,
        }
        Ok(())
    }
}

/// Gives each result that has no batch to go back into one of its own, on the latest stream.
pub(crate) struct Alone<'a> {
    pub(crate) batch: &'a mut Batch,
    pub(crate) way: &'a mut dyn Way,
}

impl Way for Alone<'_> {
    fn send(&mut self, pad: Pad, packet: PipelinePacket) -> Result<(), G2gError> {
        let index = self.batch.latest;
        let output = self.batch.outputs.get_mut(index).ok_or(G2gError::CapsMismatch)?;
        let packet = match (pad, packet) {
            (Pad::Src, PipelinePacket::CapsChanged(caps)) => {
                *output = caps;
                PipelinePacket::CapsChanged(self.batch.caps())
            }
            (Pad::Src, PipelinePacket::DataFrame(frame)) => {
                let nothing = MemoryDomain::System(SystemSlice::from_boxed(Box::default()));
                let mut carrier = Frame::new(nothing, frame.timing, frame.sequence);
                let slot = BatchStream { index, caps: output.clone(), frame: Some(frame) };
                carrier.meta.attach(BatchMeta { streams: vec![slot] });
                PipelinePacket::DataFrame(carrier)
            }
            (_, packet) => packet,
        };
        self.way.send(pad, packet)
    }
}
