//! The pixel formats that a pipeline's filters and classes agree on.

use pyml_catalogue::Role;
use pyml_host::Setting;
use pyml_media::caps::{self, RAW_VIDEO, Structure};

use crate::g2g::pipeline::{Element, Pipeline, Position};
use crate::g2g::rules::filters::is_known_value;
use crate::g2g::rules::links::{Direction, is_passthrough};

const KEEP_FORMAT: [&str; 10] = [
    "capsfilter",
    "videoscale",
    "videorate",
    "videoflip",
    "videocrop",
    "imagefreeze",
    "metareplay",
    "alertrecorder",
    "streammux",
    "streamdemux",
];

/// The raw-video filters that name no format.
pub(crate) fn open_filters(pipeline: &Pipeline) -> Vec<Position> {
    let is_open = |filter: Structure| filter.get("format").is_none();
    let mut places = pipeline.places();
    places.retain(|place| pipeline[*place].filtered_video().is_some_and(is_open));
    places
}

pub(crate) fn set(element: &mut Element, formats: &[&str]) {
    if let Some(mut filter) = element.filtered() {
        filter.set_alternatives("format", formats);
        element.set("caps", filter.to_string());
    }
}

/// The formats that g2g has and that suit everything around `place`. `None` if nothing there says.
pub(crate) fn agreed(pipeline: &Pipeline, place: Position) -> Option<Vec<String>> {
    let own = stated(&pipeline[place], Direction::Downstream);
    let others = format_peers(pipeline, place)
        .into_iter()
        .filter_map(|(at, side)| stated(&pipeline[at], side));
    let mut formats = others.chain(own).reduce(|mut common, others| {
        common.retain(|format| others.contains(format));
        common
    })?;
    formats.retain(|format| is_known_value(RAW_VIDEO, "format", format));
    Some(formats)
}

/// The elements that have the same format as `place`, and the side that each is on.
fn format_peers(pipeline: &Pipeline, place: Position) -> Vec<(Position, Direction)> {
    let sides = [Direction::Upstream, Direction::Downstream].into_iter();
    sides
        .flat_map(|side| {
            pipeline.reach(place, side, keeps_format).into_iter().map(move |at| (at, side))
        })
        .collect()
}

pub(crate) fn keeps_format(element: &Element) -> bool {
    let edits_in_place = matches!(element.role(), Some(Role::Transform | Role::Aggregator))
        && element.setting(Setting::OutputCaps).is_none()
        && element.contract().is_none_or(|contract| contract.output.is_none());
    edits_in_place
        || is_passthrough(element)
        || KEEP_FORMAT.iter().any(|name| crate::g2g::rules::companions::is(element, name))
}

/// The formats of an element's pad that faces a link, given the `side` of the link that it is on.
fn stated(element: &Element, side: Direction) -> Option<Vec<String>> {
    let gives_its_own = side == Direction::Upstream && !keeps_format(element);
    let format = match element.role() {
        Some(role) if gives_its_own && role != Role::Source => None,
        Some(_) => element.setting(Setting::Format),
        None => element.get("format").filter(|_| gives_its_own),
    };
    if let Some(format) = format {
        return Some(vec![format.to_uppercase()]);
    }
    let setting = if gives_its_own { Setting::OutputCaps } else { Setting::InputCaps };
    let structures = match (element.setting(setting), element.contract()) {
        (Some(text), _) => caps::parse(text).ok()?,
        (None, Some(contract)) if gives_its_own => contract.output?,
        (None, Some(contract)) => contract.input,
        (None, None) => vec![element.filtered()?],
    };
    let video = structures.iter().filter(|structure| structure.name == RAW_VIDEO);
    let formats = video.map(|video| video.alternatives("format")).collect::<Option<Vec<_>>>()?;
    Some(formats.concat().into_iter().map(String::from).collect())
}
