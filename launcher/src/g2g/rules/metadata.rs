//! Boxes and blobs, which most of g2g's filters leave behind when they make a new frame.

use super::companions;
use super::links::{Direction, is_passthrough};
use crate::failure::{Failure, say};
use crate::g2g::pipeline::{Element, Pipeline};

/// Besides passthrough elements, and the elements that use them.
const KEEPERS: [&str; 6] =
    ["capsfilter", "videoconvert", "videoscale", "videoconvertscale", "videocrop", "colorspace"];

fn uses_metadata(element: &Element) -> bool {
    let only_carries = ["streammux", "streamdemux"].contains(&&*element.factory);
    element.role().is_some() || (companions::is_on_g2g(&element.factory) && !only_carries)
}

fn keeps_metadata(element: &Element) -> bool {
    element.role().is_some()
        || companions::is_on_g2g(&element.factory)
        || is_passthrough(element)
        || KEEPERS.contains(&&*element.factory)
}

/// Names each element that is not known to keep metadata, and stands between two that use it.
pub(crate) fn warn_of_losses(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in pipeline.places().into_iter().filter(|place| !keeps_metadata(&pipeline[*place])) {
        let user = |side| {
            let reached = pipeline.reach(place, side, |_| true);
            reached.into_iter().map(|at| &pipeline[at]).find(|element| uses_metadata(element))
        };
        if let (Some(from), Some(to)) = (user(Direction::Upstream), user(Direction::Downstream)) {
            say(&format!(
                "on g2g, {} may erase any boxes and blobs that {} gives {}. To keep them, move it out from between the two",
                pipeline[place].factory, from.factory, to.factory
            ));
        }
    }
    Ok(())
}
