//! g2g 0.12's `httpsrc` cannot call its bytes a plain MP4, an AVI or an audio file, so their
//! demuxers and parsers refuse it. This calls them what the next element takes.
//!
//! Test: `test_a_pipeline_gives_the_same_on_both_backends[http]` in tests/g2g/ordinary.

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, AudioFormat, ByteStreamEncoding, Caps, CapsConstraint, CapsSet, ChannelLayout,
    ConfigureOutcome, G2gError, Graph, OutputSink, PipelinePacket, Transform,
};

pub(crate) fn relabel(graph: &mut Graph<GraphNode>) {
    for link in 0..graph.edges().len() {
        let edge = graph.edges()[link];
        let [source, next] = [edge.src, edge.dst]
            .map(|pad| graph.element(pad.node).map_or("", GraphNodeRef::log_category));
        let bytes = |encoding| Caps::ByteStream { encoding };
        let audio = |format| Caps::Audio {
            format,
            channels: 0,
            sample_rate: 0,
            channel_layout: ChannelLayout::UNSPECIFIED,
        };
        let caps = match next {
            _ if source != "HttpSrc" => continue,
            "Mp4Demux" => bytes(ByteStreamEncoding::Mp4),
            "AviDemux" => bytes(ByteStreamEncoding::Avi),
            "WavParse" => bytes(ByteStreamEncoding::Wav),
            "MpegAudioParse" => audio(AudioFormat::Mp3),
            "FlacParse" => audio(AudioFormat::Flac),
            _ => continue,
        };
        graph.insert_on_edge(link, GraphNode::element(ContentType(caps)));
    }
}

struct ContentType(Caps);

impl AsyncElement for ContentType {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::DerivedOutput(Box::new(|_| CapsSet::one(self.0.clone())))
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match packet {
                // The runner sends the end on.
                PipelinePacket::Eos | PipelinePacket::CapsChanged(_) => Ok(()),
                packet => out.push(packet).await.map(drop),
            }
        })
    }
}
