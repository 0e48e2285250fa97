//! `video/x-raw` with no format, which on g2g means only a few formats, and not RGB.

use g2g_core::{Caps, CapsSet};
use pyml_catalogue::Role;
use pyml_host::Setting;
use pyml_media::caps::{self, RAW_VIDEO, Structure};

use super::filters::is_known_value;
use super::line::{Element, Line, Place};
use super::links::{Direction, is_plumbing};
use crate::failure::Failure;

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

/// Names a format where the elements around a filter agree on none that it would let through.
pub(super) fn pin(line: &mut Line) -> Result<(), Failure> {
    let implied = implied();
    for place in open_filters(line) {
        if let Some(formats) = agreed(line, place)
            && !formats.iter().any(|format| implied.contains(&format.as_str()))
            && let Some(format) = formats.first()
        {
            set(&mut line[place], &[format]);
        }
    }
    Ok(())
}

/// Lets RGB through as well beside a generic host, whose class only an import would reveal.
pub(super) fn widen(line: &mut Line) -> Result<(), Failure> {
    let is_unknown = |element: &Element| element.role().is_some() && element.entry.is_none();
    for place in open_filters(line) {
        let mut around = sharers(line, place).into_iter();
        if agreed(line, place).is_none_or(|formats| formats.iter().any(|format| format == "RGB"))
            && around.any(|(at, side)| is_unknown(&line[at]) && stated(&line[at], side).is_none())
        {
            set(&mut line[place], &[implied(), vec!["RGB"]].concat());
        }
    }
    Ok(())
}

/// The raw-video filters that name no format.
pub(super) fn open_filters(line: &Line) -> Vec<Place> {
    let is_open = |filter: Structure| filter.get("format").is_none();
    let mut places = line.places();
    places.retain(|place| line[*place].filtered_video().is_some_and(is_open));
    places
}

pub(super) fn set(element: &mut Element, formats: &[&str]) {
    if let Some(mut filter) = element.filtered() {
        filter.set_alternatives("format", formats);
        element.set("caps", filter.to_string());
    }
}

/// The formats that g2g has and that suit everything around `place`. `None` if nothing there says.
pub(super) fn agreed(line: &Line, place: Place) -> Option<Vec<String>> {
    let own = stated(&line[place], Direction::Downstream);
    let others = sharers(line, place).into_iter().filter_map(|(at, side)| stated(&line[at], side));
    let mut formats = others.chain(own).reduce(|mut common, others| {
        common.retain(|format| others.contains(format));
        common
    })?;
    formats.retain(|format| is_known_value(RAW_VIDEO, "format", format));
    Some(formats)
}

/// The elements that have the same format as `place`, and the side that each is on.
fn sharers(line: &Line, place: Place) -> Vec<(Place, Direction)> {
    let sides = [Direction::Upstream, Direction::Downstream].into_iter();
    sides
        .flat_map(|side| {
            line.reach(place, side, keeps_format).into_iter().map(move |at| (at, side))
        })
        .collect()
}

pub(super) fn keeps_format(element: &Element) -> bool {
    let edits_in_place = matches!(element.role(), Some(Role::Transform | Role::Aggregator))
        && element.setting(Setting::OutputCaps).is_none()
        && element.contract().is_none_or(|contract| contract.output.is_none());
    edits_in_place || is_plumbing(element) || KEEP_FORMAT.contains(&&*element.factory)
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

/// The formats that g2g lets through a filter that names none.
fn implied() -> Vec<&'static str> {
    let set = CapsSet::from_gst_string(RAW_VIDEO).expect("g2g has raw video");
    let formats = set.alternatives().iter().filter_map(|caps| match caps {
        Caps::RawVideo { format, .. } => Some(format.gst_name()),
        _ => None,
    });
    formats.collect()
}
