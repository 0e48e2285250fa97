//! g2g 0.12's decoder takes its colour tags from its caps, and only the H.264 and H.265 parsers put any
//! there. Full-range video or small BT.709 video is then converted wrongly if it is VP9, or comes straight
//! from a demuxer or a camera. This reads the tags from the stream, ahead of the decoder.
//!
//! Test: `test_a_class_gets_the_colours_that_a_file_is_tagged_with` in tests/g2g/ordinary/test_colours.py.

use g2g_core::element::BoxFuture;
use g2g_core::log::Target;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ColorRange, Colorimetry, ConfigureOutcome, G2gError, Graph,
    OutputSink, PipelinePacket, Transform, VideoCodec, g2g_debug,
};
use g2g_plugins::h264parse::H264Codec;
use g2g_plugins::h265parse::H265Codec;
use g2g_plugins::nalparse::NalCodec;

use super::guessed_codec;

const FRAME_MARKER: u64 = 2;
const SYNC_CODE: u64 = 0x49_8342;

pub(crate) fn insert(graph: &mut Graph<GraphNode>) {
    for link in 0..graph.edges().len() {
        let edge = graph.edges()[link];
        let [feeder, fed] = [edge.src.node, edge.dst.node]
            .map(|it| graph.element(it).map(GraphNodeRef::log_category));
        // A `HeaderRate` follows each parser.
        if fed == Some("FfmpegVideoDec") && feeder != Some("HeaderRate") {
            graph.insert_on_edge(link, GraphNode::element(Colours::default()));
        }
    }
}

/// `None` unless it is a key frame in YUV.
fn of_vp9(frame: &[u8]) -> Option<Colorimetry> {
    let mut header = u64::from_be_bytes(*frame.first_chunk()?);
    let mut bits = |count: u32| {
        header = header.rotate_left(count);
        header & ((1 << count) - 1)
    };
    let (marker, profile) = (bits(2), bits(1) + 2 * bits(1));
    bits((profile == 3).into());
    let (repeats_or_depends, _shows_and_resilient) = (bits(2), bits(2));
    if (marker, repeats_or_depends, bits(24)) != (FRAME_MARKER, 0, SYNC_CODE) {
        return None;
    }
    // The bit depth.
    bits((profile >= 2).into());
    let space = match bits(3) {
        1 | 3 => Colorimetry::BT601,
        2 => Colorimetry::BT709,
        5 => Colorimetry::BT2020,
        7 => return None,
        _ => Colorimetry::UNKNOWN,
    };
    Some(if bits(1) == 1 { Colorimetry { range: ColorRange::Full, ..space } } else { space })
}

/// `None` unless the frame has a header.
fn colorimetry_of(codec: VideoCodec, frame: &[u8]) -> Option<Colorimetry> {
    Some(match codec {
        VideoCodec::H264 => H264Codec::extract_sps_info(frame)?.colorimetry,
        VideoCodec::H265 => H265Codec::extract_sps_info(frame)?.colorimetry,
        VideoCodec::Vp9 => of_vp9(frame)?,
        // The MP4 demuxer knows VP9 only by its tag.
        VideoCodec::Tagged(it) if it.tag.to_le_bytes() == *b"vp09" => of_vp9(frame)?,
        _ => return None,
    })
}

#[derive(Default)]
struct Colours {
    /// The input's, with any tags that were found.
    caps: Option<Caps>,
    found: Option<Colorimetry>,
}

impl Colours {
    /// Returns the caps, if the tags change them.
    fn tag(&mut self) -> Option<Caps> {
        let Caps::CompressedVideo { colorimetry, .. } = self.caps.as_mut()? else { return None };
        *colorimetry = self.found.filter(|found| found != colorimetry)?;
        g2g_debug!(Target::category("pyml"), "the stream's header says {colorimetry:?}");
        self.caps.clone()
    }
}

impl AsyncElement for Colours {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        guessed_codec::constraint(self.caps.is_some())
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.caps = Some(caps.clone());
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match (&mut packet, &self.caps) {
                // The runner sends it on.
                (PipelinePacket::Eos, _) => return Ok(()),
                (PipelinePacket::CapsChanged(caps), _) => {
                    self.tag().into_iter().for_each(|tagged| *caps = tagged);
                }
                (PipelinePacket::DataFrame(frame), Some(Caps::CompressedVideo { codec, .. })) => {
                    let bytes = frame.domain.as_system_slice().unwrap_or_default();
                    // The container's tags stand until the stream has had some of its own.
                    let counts =
                        |it: &Colorimetry| self.found.is_some() || *it != Colorimetry::UNKNOWN;
                    self.found = colorimetry_of(*codec, bytes).filter(counts).or(self.found);
                    if let Some(tagged) = self.tag() {
                        out.push(PipelinePacket::CapsChanged(tagged)).await?;
                    }
                }
                _ => {}
            }
            out.push(packet).await.map(drop)
        })
    }

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }

    fn log_category(&self) -> &'static str {
        "pyml-colours"
    }
}
