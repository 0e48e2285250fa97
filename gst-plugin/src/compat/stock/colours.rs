//! `qtdemux` in GStreamer 1.22 calls all tagged H.264 and H.265 limited range, and 1.28 does so for
//! MOV. 1.22 also ignores the range of VP9 that names no matrix. Decoders believe it, so full-range
//! video, as many phones record, loses its shadows and highlights. This takes the range from the
//! stream's own header.
//! GStreamer guesses the tags of raw video that names no matrix, as that of many cameras does, from its
//! height. It ignores the range, and guesses again after a crop or a rotation. This sets the first guess.
//! Test: `test_a_class_gets_the_colours_that_a_file_is_tagged_with` in tests/g2g/ordinary/test_colours.py.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst::{PadProbeData, PadProbeReturn, PadProbeType};
use gst_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoInfo,
    VideoTransferFunction,
};

use super::movie::Movie;
use crate::log::CAT;

const FULL: VideoColorRange = VideoColorRange::Range0_255;

pub(super) fn correct_demuxer(demuxer: &gst::Element) {
    demuxer.connect_pad_added(|_, src| retag(src, of_encoded));
}

/// Returns what reads the header.
pub(super) fn correct_vp9(demuxer: &gst::Element) -> impl Fn(&Movie) + use<> {
    let is_full = Arc::<AtomicBool>::default();
    let found = is_full.clone();
    demuxer.connect_pad_added(move |_, src| {
        if is_full.load(Relaxed) {
            retag(src, of_full_range_vp9);
        }
    });
    move |movie| found.store(movie.has_full_range_vp9(), Relaxed)
}

pub(super) fn correct_decoder(decoder: &gst::Element) {
    decoder.static_pad("src").iter().for_each(|src| retag(src, of_raw));
}

/// For the input of an element that changes the height and converts no colours.
pub(super) fn keep_guess(sink: &gst::Pad) {
    let weak = sink.downgrade();
    retag(sink, move |caps| {
        let guess = guessed(caps)?;
        let mut tagged = caps.to_owned();
        tagged.make_mut().set("colorimetry", guess.to_string());
        // A caps filter downstream may give the video other tags.
        (!weak.upgrade()?.query_caps(Some(&tagged)).is_empty()).then_some(guess)
    });
}

/// `real` gives `None` for tags that are right.
fn retag(
    pad: &gst::Pad,
    real: impl Fn(&gst::CapsRef) -> Option<VideoColorimetry> + Send + Sync + 'static,
) {
    pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        if let Some(gst::EventView::Caps(event)) = info.event().map(|it| it.view())
            && let Some(real) = real(event.caps())
        {
            let mut caps = event.caps_owned();
            // The bindings crash as they print tags that are all unknown. Without a matrix, the
            // decoder takes every tag from the stream.
            match (real.range(), real.matrix()) {
                (VideoColorRange::Unknown, VideoColorMatrix::Unknown) => {
                    caps = without_colour_tags(&caps);
                }
                _ => caps.make_mut().set("colorimetry", real.to_string()),
            }
            gst::debug!(CAT, obj = pad, "corrected the colorimetry: {caps}");
            info.data = Some(PadProbeData::Event(gst::event::Caps::new(&caps)));
        }
        PadProbeReturn::Ok
    });
}

/// A pad's current caps have the tags from before their correction, so comparisons must ignore those.
pub(crate) fn without_colour_tags(caps: &gst::CapsRef) -> gst::Caps {
    let mut caps = caps.to_owned();
    caps.make_mut().iter_mut().for_each(|it| it.remove_field("colorimetry"));
    caps
}

fn colorimetry(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    caps.structure(0)?.get::<&str>("colorimetry").ok()?.parse().ok()
}

fn with_range(range: VideoColorRange, rest: VideoColorimetry) -> VideoColorimetry {
    VideoColorimetry::new(range, rest.matrix(), rest.transfer(), rest.primaries())
}

/// The tags that GStreamer assumes for YUV that names no matrix.
fn guessed(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    let is_guessed =
        colorimetry(caps).is_none_or(|said| said.matrix() == VideoColorMatrix::Unknown);
    Some(VideoInfo::from_caps(caps).ok().filter(|it| is_guessed && it.is_yuv())?.colorimetry())
}

/// Video with no tags at all stays so, since a caps filter may give it some.
fn of_raw(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    let (said, guess) = (colorimetry(caps)?, guessed(caps)?);
    Some(if said.range() == FULL { with_range(FULL, guess) } else { guess })
}

fn of_full_range_vp9(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    let is_untagged = caps.structure(0)?.has_name("video/x-vp9") && colorimetry(caps).is_none();
    let (transfer, primaries) = (VideoTransferFunction::Unknown, VideoColorPrimaries::Unknown);
    is_untagged.then(|| VideoColorimetry::new(FULL, VideoColorMatrix::Unknown, transfer, primaries))
}

fn of_encoded(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    let said = colorimetry(caps).filter(|said| said.range() != FULL)?;
    let is_partial = said.matrix() == VideoColorMatrix::Unknown
        || said.transfer() == VideoTransferFunction::Unknown
        || said.primaries() == VideoColorPrimaries::Unknown;
    match colorimetry(&*parsed(&without_colour_tags(caps))?).map(|it| it.range()) {
        Some(FULL) => Some(with_range(FULL, said)),
        // The parser gives the range only with whole tags. A decoder reads an unknown one by itself.
        None | Some(VideoColorRange::Unknown) if is_partial => {
            Some(with_range(VideoColorRange::Unknown, said))
        }
        _ => None,
    }
}

/// What the codec's parser makes of the headers in `caps`.
fn parsed(caps: &gst::Caps) -> Option<gst::Caps> {
    let (factory, delimiter): (_, &[u8]) = match caps.structure(0)?.name().as_str() {
        "video/x-h264" => ("h264parse", b"\0\0\0\x02\x09\x10"),
        "video/x-h265" => ("h265parse", b"\0\0\0\x03\x46\x01\x10"),
        _ => return None,
    };
    let parser = gst::ElementFactory::make(factory).build().ok()?;
    let (input, output) = (parser.static_pad("sink")?, parser.static_pad("src")?);
    // The parser gives caps only if it is linked and, on 1.28, has had an access unit.
    let peer = gst::Pad::builder(gst::PadDirection::Sink);
    let peer = peer.chain_function(|_, _, _| Ok(gst::FlowSuccess::Ok)).build();
    output.link(&peer).ok()?;
    peer.set_active(true).ok()?;
    parser.set_state(gst::State::Paused).ok()?;
    input.send_event(gst::event::StreamStart::new("headers"));
    input.send_event(gst::event::Caps::new(caps));
    input.send_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
    // Whatever it makes of a unit with no frame, the caps come first.
    let _ = input.chain(gst::Buffer::from_slice(delimiter));
    let found = output.current_caps();
    parser.set_state(gst::State::Null).ok()?;
    found
}
