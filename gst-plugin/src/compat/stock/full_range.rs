//! `qtdemux` in GStreamer 1.22 calls all tagged H.264 and H.265 limited range, and 1.28 does so for
//! MOV. Decoders believe it, so full-range video, as many phones record, loses its shadows and highlights.
//! This takes the range from the stream's own header.
//! Test: `test_a_class_gets_the_colours_that_a_file_is_tagged_with` in tests/g2g/ordinary/test_colours.py.

use gst::prelude::*;
use gst::{PadProbeData, PadProbeReturn, PadProbeType};
use gst_video::{VideoColorRange, VideoColorimetry};

use crate::log::CAT;

pub(super) fn cover(demuxer: &gst::Element) {
    demuxer.connect_pad_added(|_, src| {
        src.add_probe(PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
            if let Some(gst::EventView::Caps(event)) = info.event().map(|it| it.view())
                && let Some(caps) = corrected(event.caps())
            {
                gst::debug!(CAT, obj = pad, "the video has the full range");
                info.data = Some(PadProbeData::Event(gst::event::Caps::new(&caps)));
            }
            PadProbeReturn::Ok
        });
    });
}

fn colorimetry(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    caps.structure(0)?.get::<&str>("colorimetry").ok()?.parse().ok()
}

/// `None` if they are right.
fn corrected(caps: &gst::CapsRef) -> Option<gst::Caps> {
    let said = colorimetry(caps).filter(|it| it.range() != VideoColorRange::Range0_255)?;
    let mut caps = caps.to_owned();
    caps.make_mut().structure_mut(0)?.remove_field("colorimetry");
    let range = colorimetry(&*parsed(&caps)?)?.range();
    let real = VideoColorimetry::new(range, said.matrix(), said.transfer(), said.primaries());
    caps.make_mut().set("colorimetry", real.to_string());
    (range == VideoColorRange::Range0_255).then_some(caps)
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
    // Whatever it makes of a unit with no picture, the caps come first.
    let _ = input.chain(gst::Buffer::from_slice(delimiter));
    let found = output.current_caps();
    parser.set_state(gst::State::Null).ok()?;
    found
}
