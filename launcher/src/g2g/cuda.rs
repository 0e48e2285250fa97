//! NVDEC's frames, which g2g cannot scale or convert while they are on the GPU.

use pyml_host::Setting;
use pyml_media::caps::Structure;

use super::line::{Element, Line, Place};
use super::links::{Direction, is_plumbing};
use crate::failure::{Failure, say};

const DECODERS: [&str; 2] = ["nvdec", "nvh264dec"];
const CONVERTERS: [&str; 3] = ["cudaconvert", "cudascale", "cudaconvertscale"];
const DOWNLOADER: &str = "cudadownload";
pub(super) const DECODED_FORMAT: &str = "NV12";

/// Gives the decoder's frames, as they are, to the classes behind it that take device frames.
pub(super) fn keep_decoded_frames(line: &mut Line) -> Result<(), Failure> {
    for place in on_device(line) {
        let element = &mut line[place];
        if element.entry.as_ref().is_some_and(|entry| entry.description.class.device_frames) {
            element.set_setting_unless_given(Setting::CudaFrames, "true");
            element.set_setting_unless_given(Setting::Format, DECODED_FORMAT);
        }
    }
    while let Some(place) = on_device(line).into_iter().rfind(|at| converts(&line[*at])) {
        if let Some(filter) = line[place].filtered() {
            apply_after_download(line, place, &filter);
        }
        remove(line, place);
    }
    Ok(())
}

/// The elements that are given a decoder's frames in CUDA memory.
pub(super) fn on_device(line: &Line) -> Vec<Place> {
    let decoders = line.places().into_iter().filter(|at| DECODERS.contains(&&*line[*at].factory));
    let mut reached: Vec<_> =
        decoders.flat_map(|at| line.reach(at, Direction::Downstream, stays_on_device)).collect();
    reached.sort_unstable();
    reached.dedup();
    reached
}

fn stays_on_device(element: &Element) -> bool {
    let keeps_them = element.contract().is_some_and(|own| own.takes_cuda() && own.output.is_none());
    converts(element) || is_plumbing(element) || keeps_them
}

fn converts(element: &Element) -> bool {
    CONVERTERS.contains(&&*element.factory)
        || element.filtered().is_some_and(|filter| filter.in_cuda_memory())
}

/// Honours a filter in system memory if the frames go straight there, or else says that it cannot.
fn apply_after_download(line: &mut Line, place: Place, filter: &Structure) {
    let passes = |element: &Element| converts(element) || is_plumbing(element);
    let mut takers = line.reach(place, Direction::Downstream, passes);
    takers.retain(|taker| !passes(&line[*taker]));
    match takers[..] {
        [download] if line[download].factory == DOWNLOADER && download > place => {
            line.insert_after(download, Element::filter(filter.with_features(None).to_string()));
            line.insert_after(download, Element::new("videoconvertscale"));
        }
        _ if filter.get("width").or(filter.get("height")).is_some() => say(&format!(
            "g2g does not scale on the GPU, so this runs at the decoded size, not as {filter} asks"
        )),
        _ => {}
    }
}

/// Takes an element out. One with a name, which others may refer to, becomes an `identity`.
fn remove(line: &mut Line, place: Place) {
    match line[place].get("name").map(String::from) {
        Some(name) => {
            line[place] = Element::new("identity");
            line[place].set("name", name);
        }
        None => drop(line.chains[place.0].remove(place.1)),
    }
}
