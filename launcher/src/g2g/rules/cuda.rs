//! NVDEC's frames, which g2g cannot scale or convert while they are on the GPU.

use std::collections::BTreeSet;

use pyml_host::Setting;
use pyml_media::caps::Structure;

use super::links::{Direction, is_passthrough};
use crate::failure::{Failure, say};
use crate::g2g::pipeline::{Element, Pipeline, Position};

const DECODERS: [&str; 2] = ["nvdec", "nvh264dec"];
const CONVERTERS: [&str; 3] = ["cudaconvert", "cudascale", "cudaconvertscale"];
const DOWNLOADER: &str = "cudadownload";
pub(crate) const DECODED_FORMAT: &str = "NV12";

/// Gives the decoder's frames, as they are, to the classes behind it that take device frames.
pub(crate) fn keep_decoded_frames(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in on_device(pipeline) {
        let element = &mut pipeline[place];
        if element.entry.as_ref().is_some_and(|entry| entry.description.class.device_frames) {
            element.set_setting_unless_given(Setting::CudaFrames, "true");
            element.set_setting_unless_given(Setting::Format, DECODED_FORMAT);
        }
    }
    while let Some(place) = on_device(pipeline).into_iter().rfind(|at| converts(&pipeline[*at])) {
        if let Some(filter) = pipeline[place].filtered() {
            apply_after_download(pipeline, place, &filter);
        }
        pipeline.remove(place);
    }
    Ok(())
}

/// The elements that are given a decoder's frames in CUDA memory.
pub(crate) fn on_device(pipeline: &Pipeline) -> BTreeSet<Position> {
    let is_decoder = |at: &Position| DECODERS.contains(&&*pipeline[*at].factory);
    let decoders = pipeline.places().into_iter().filter(is_decoder);
    decoders.flat_map(|at| pipeline.reach(at, Direction::Downstream, stays_on_device)).collect()
}

fn stays_on_device(element: &Element) -> bool {
    let keeps_them = element.contract().is_some_and(|own| own.takes_cuda() && own.output.is_none());
    converts(element) || is_passthrough(element) || keeps_them
}

fn converts(element: &Element) -> bool {
    CONVERTERS.contains(&&*element.factory)
        || element.filtered().is_some_and(|filter| filter.in_cuda_memory())
}

/// Honours a filter in system memory if the frames go straight there, or else says that it cannot.
fn apply_after_download(pipeline: &mut Pipeline, place: Position, filter: &Structure) {
    let passes = |element: &Element| converts(element) || is_passthrough(element);
    let mut consumers = pipeline.reach(place, Direction::Downstream, passes);
    consumers.retain(|consumer| !passes(&pipeline[*consumer]));
    match consumers[..] {
        [download] if pipeline[download].factory == DOWNLOADER && download > place => {
            pipeline
                .insert_after(download, Element::filter(filter.with_features(None).to_string()));
            pipeline.insert_after(download, Element::new("videoconvertscale"));
        }
        _ if filter.get("width").or(filter.get("height")).is_some() => say(&format!(
            "g2g does not scale on the GPU, so this runs at the decoded size, not as {filter} asks"
        )),
        _ => {}
    }
}
