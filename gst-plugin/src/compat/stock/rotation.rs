//! `matroskademux` in GStreamer 1.22 to 1.28 ignores a track's rotation, so a phone's portrait clip that
//! was copied into Matroska is left sideways. 1.22's `qtdemux` knows no `flip-rotate-90`. This adds the tag.
//! Test: `test_a_clip_reaches_a_class_upright` in tests/g2g/ordinary/test_rotation.py.

use std::sync::Arc;

use gst::prelude::*;
use gst::{PadProbeData, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;
use pyml_media::container::matroska::RotationFinder;

use super::movie::Movie;
use crate::log::CAT;

/// Returns what reads the header.
pub(super) fn correct_mp4(demuxer: &gst::Element) -> impl Fn(&Movie) + use<> {
    let tag = Arc::<Mutex<Option<&str>>>::default();
    let found = tag.clone();
    add_tag(demuxer, move || *tag.lock());
    move |movie| *found.lock() = movie.rotation_tag()
}

pub(super) fn correct_matroska(demuxer: &gst::Element, sink: &gst::Pad) {
    let finder = Arc::<Mutex<RotationFinder>>::default();
    let fed = finder.clone();
    sink.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
        let is_pulled = info.mask.contains(PadProbeType::PULL);
        let starts_file = match info.event() {
            Some(event) => event.type_() == gst::EventType::StreamStart,
            None => is_pulled && info.offset == 0,
        };
        if starts_file {
            *fed.lock() = RotationFinder::default();
        }
        // The demuxer's first pull from a file is as long as the finder reads.
        if let Some(buffer) = info.buffer().filter(|_| starts_file || !is_pulled) {
            buffer.map_readable().iter().for_each(|bytes| fed.lock().take(bytes));
        }
        PadProbeReturn::Ok
    });
    add_tag(demuxer, move || finder.lock().tag());
}

fn add_tag(
    demuxer: &gst::Element,
    find: impl Fn() -> Option<&'static str> + Send + Sync + 'static,
) {
    demuxer.connect_pad_added(move |_, src| {
        let Some(tag) = find().filter(|_| src.name() == "video_0") else { return };
        gst::debug!(CAT, obj = src, "the video needs {tag}");
        src.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(gst::EventView::Tag(event)) = info.event().map(|it| it.view())
                && event.tag().scope() == gst::TagScope::Stream
            {
                let mut list = event.tag().to_owned();
                list.make_mut().add::<gst::tags::ImageOrientation>(&tag, gst::TagMergeMode::Keep);
                info.data = Some(PadProbeData::Event(gst::event::Tag::new(list)));
            }
            PadProbeReturn::Ok
        });
    });
}
