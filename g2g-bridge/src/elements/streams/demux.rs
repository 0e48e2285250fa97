//! Puts each frame of a batch back on its own stream.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll};

use g2g_core::element::BoxFuture;
use g2g_core::{
    BatchMeta, BatchStream, Caps, CapsConstraint, ConfigureOutcome, ElementMetadata, G2gError,
    MultiOutputElement, MultiOutputSink, PipelinePacket, PropError, PropKind, PropValue,
    PropertySpec, PushOutcome, Segment,
};

use crate::compat::file_throttle;
use crate::memory::stream_segment::StreamSegment;

const MAX_QUEUE_SIZE: &str = "max-queue-size";
pub(super) const PROPERTIES: &[PropertySpec] = &[PropertySpec::new(
    MAX_QUEUE_SIZE,
    PropKind::Int,
    "How many frames may wait for each output. A full queue holds all streams back",
)
.with_range("1", "1000")
.with_default("10")];

pub(super) struct StreamDemux {
    outputs: Vec<Output>,
    max_queue_size: usize,
}

/// It has a queue, so that one sink's wait is not the others'.
#[derive(Default)]
struct Output {
    /// The latest to have been queued.
    caps: Option<Caps>,
    segment: Option<Segment>,
    /// What found the link full. The link takes the first out of its slot.
    queue: VecDeque<Option<PipelinePacket>>,
}

impl StreamDemux {
    pub(super) fn new(outputs: usize) -> Self {
        Self { outputs: (0..outputs).map(|_| Output::default()).collect(), max_queue_size: 10 }
    }

    /// `push` drives a packet towards an output.
    pub(super) async fn handle(
        &mut self,
        packet: PipelinePacket,
        mut push: impl FnMut(
            &mut Context,
            usize,
            &mut Option<PipelinePacket>,
        ) -> Poll<Result<PushOutcome, G2gError>>,
    ) -> Result<(), G2gError> {
        let most = match packet {
            PipelinePacket::DataFrame(mut carrier) => {
                let batch = carrier.meta.get_mut::<BatchMeta>().ok_or(G2gError::CapsMismatch)?;
                std::mem::take(&mut batch.streams).into_iter().for_each(|slot| self.queue(slot));
                self.max_queue_size
            }
            PipelinePacket::Flush => {
                for output in &mut self.outputs {
                    output.segment = None;
                    output.queue.push_back(Some(PipelinePacket::Flush));
                }
                0
            }
            // Each frame brings its stream's caps and segment, and the runner ends the outputs.
            _ => 0,
        };
        poll_fn(|context| {
            for (index, Output { queue, .. }) in self.outputs.iter_mut().enumerate() {
                while let Some(first) = queue.front_mut()
                    && push(context, index, first)?.is_ready()
                {
                    queue.pop_front();
                }
            }
            let has_room = self.outputs.iter().all(|output| output.queue.len() <= most);
            if has_room { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }

    /// A stream with no output is dropped.
    fn queue(&mut self, BatchStream { index, caps, frame }: BatchStream) {
        let Some((mut frame, output)) = frame.zip(self.outputs.get_mut(index)) else { return };
        file_throttle::take_permit(&mut frame.meta);
        if output.caps.as_ref() != Some(&caps) {
            output.caps = Some(caps.clone());
            output.queue.push_back(Some(PipelinePacket::CapsChanged(caps)));
        }
        // What a class gives from `drain` has no segment, and continues the last.
        let segment = frame.meta.get::<StreamSegment>().map(|own| own.0);
        if let Some(new) = segment.filter(|_| segment != output.segment) {
            output.segment = segment;
            output.queue.push_back(Some(PipelinePacket::Segment(new)));
        }
        output.queue.push_back(Some(PipelinePacket::DataFrame(frame)));
    }
}

impl MultiOutputElement for StreamDemux {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn metadata(&self) -> ElementMetadata {
        let description = "Puts each frame of a batch back on its own stream, with its results";
        ElementMetadata::new("Stream demuxer", "Demuxer/Video", description, "pyml")
    }

    fn properties(&self) -> &'static [PropertySpec] {
        PROPERTIES
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        match (name, value) {
            (MAX_QUEUE_SIZE, PropValue::Int(size @ 1..=1000)) => {
                self.max_queue_size = size as usize
            }
            (MAX_QUEUE_SIZE, _) => return Err(PropError::Value),
            _ => return Err(PropError::Unknown),
        }
        Ok(())
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        (name == MAX_QUEUE_SIZE).then_some(PropValue::Int(self.max_queue_size as i64))
    }

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        let is_batch = matches!(upstream, Caps::Batch { .. });
        is_batch.then(|| upstream.clone()).ok_or(G2gError::CapsMismatch)
    }

    fn caps_constraint_as_input(&self) -> CapsConstraint<'_> {
        CapsConstraint::AcceptsAny
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        let Caps::Batch { streams } = caps else { return Err(G2gError::CapsMismatch) };
        for (output, caps) in self.outputs.iter_mut().zip(streams) {
            output.caps.get_or_insert_with(|| caps.clone());
        }
        Ok(ConfigureOutcome::Accepted)
    }

    fn ports_unbatch(&self) -> bool {
        true
    }

    fn port_output_caps(&self, port: usize) -> Option<Caps> {
        self.outputs.get(port)?.caps.clone()
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn MultiOutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(self.handle(packet, |context, port, slot| out.poll_push_to(context, port, slot)))
    }
}
