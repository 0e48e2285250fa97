//! Corrects GStreamer's own elements, in a pipeline that has one of ours.

mod colours;
mod jpeg_range;
mod movie;
mod rotation;
mod short_tracks;
mod trimmed_mp4;
mod trimmed_stream;

use gst::prelude::*;

pub(crate) use self::colours::without_colour_tags;
use crate::topology::{Mark, pipeline_of};

/// Corrects each element that is or will be in the pipeline of `element`.
pub(crate) fn watch(element: &gst::Element) {
    static WATCHED: Mark = Mark::new("pyml-watches-stock-elements");
    let Ok(pipeline) = pipeline_of(element).downcast::<gst::Bin>() else { return };
    if WATCHED.set(&pipeline) {
        pipeline.connect_deep_element_added(|_, _, element| correct(element));
        pipeline.iterate_recurse().into_iter().flatten().for_each(|element| correct(&element));
    }
}

fn correct(element: &gst::Element) {
    static CORRECTED: Mark = Mark::new("pyml-corrects-stock-element");
    let Some(factory) = element.factory() else { return };
    match (factory.name().as_str(), element.static_pad("sink")) {
        ("qtdemux", Some(sink)) if CORRECTED.set(element) => {
            let read_rotation = rotation::correct_mp4(element);
            let read_range = colours::correct_vp9(element);
            let lengthen_edits = trimmed_stream::correct(element);
            let lengthen = (gst::version() < (1, 28, 0, 0)).then(|| trimmed_mp4::correct(element));
            movie::edit(&sink, move |pad, movie| {
                read_rotation(movie);
                read_range(movie);
                lengthen_edits(pad, movie);
                let added = lengthen.as_ref().map_or(0, |lengthen| lengthen(pad, movie));
                short_tracks::lengthen(pad, movie, added);
            });
            colours::correct_demuxer(element);
        }
        // Its demuxers are in pipelines of their own.
        ("splitmuxsrc", _) if CORRECTED.set(element) => colours::correct_demuxer(element),
        ("matroskademux", Some(sink)) if CORRECTED.set(element) => {
            rotation::correct_matroska(element, &sink);
        }
        ("videocrop" | "videoflip", Some(sink)) if CORRECTED.set(element) => {
            colours::keep_guess(&sink);
        }
        ("jpegenc", Some(sink)) if CORRECTED.set(element) => jpeg_range::correct(&sink),
        _ if element.is::<gst_video::VideoDecoder>() && CORRECTED.set(element) => {
            colours::correct_decoder(element);
        }
        _ => {}
    }
}
