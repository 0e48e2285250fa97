//! The companions. `pyml-g2g` has them under their own names, and a stock runner has g2g's own.

use pyml_catalogue::MODELPIPE_PREFIXES;
use pyml_companions::alerts::Rules;
use pyml_companions::{STREAM_DEMUX, STREAM_MUX};
use pyml_media::suggestion;

use super::implied;
use super::links::Direction;
use crate::failure::{Failure, refuse, say};
use crate::g2g::pipeline::{Element, Node, Pipeline};
use crate::g2g::spell;

/// What follows `mp_` or `pyml_`, g2g's own element, and the properties that both have besides `name`.
const STOCK: [(&str, &str, &[&str]); 9] = [
    ("overlay", "analyticsoverlay", &["tracking"]),
    ("metasink", "metasink", &["location"]),
    ("metareplay", "metareplay", &["location"]),
    ("alert", "analyticsalert", &["rules", "cooldown", "draw-alert", "webhook-url"]),
    ("alertrecorder", "alertrecorder", &["location", "encoder", "seconds-before", "seconds-after"]),
    ("digest", "textdigest", &["window-seconds"]),
    ("embeddingsink", "embeddingsink", &["location", "source-id", "model-name"]),
    (STREAM_MUX, "streammux", &[]),
    (STREAM_DEMUX, "streamdemux", &[]),
];

/// The boolean properties and their names on g2g, which knows fewer words for true and false.
const SWITCHES: [(&str, &str); 2] = [("tracking", "show-track"), ("draw-alert", "draw-alert")];

/// What follows the prefix in the name of an element that is no class.
fn stem(element: &Element) -> Option<&str> {
    let stem = MODELPIPE_PREFIXES.iter().find_map(|prefix| element.factory.strip_prefix(prefix));
    stem.filter(|_| element.entry.is_none())
}

/// Whether `element` is this muxer or demuxer, ours or g2g's own.
pub(crate) fn is(element: &Element, name: &str) -> bool {
    stem(element).unwrap_or(&element.factory) == name
}

/// Lets the other rules know a companion's caps and properties, as they do a named class's.
pub(crate) fn describe(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        element.entry = pyml_companions::entry(&element.factory);
    }
    Ok(())
}

/// g2g wants a branch of a demuxer for every input of its muxer.
pub(crate) fn drop_unwanted_streams(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in pipeline
        .places()
        .into_iter()
        .filter(|at| is(&pipeline[*at], STREAM_DEMUX))
        .collect::<Vec<_>>()
    {
        let neighbours = |of, side| pipeline.reach(of, side, |_| false).len();
        let mut upstream = pipeline.reach(place, Direction::Upstream, |_| true).into_iter();
        let muxer = upstream.find(|at| is(&pipeline[*at], STREAM_MUX));
        let Some((muxer, name)) = muxer.zip(pipeline[place].get("name").map(String::from)) else {
            continue;
        };
        let number = |chain: &Vec<Node>| match chain.first()? {
            Node::Reference { name: of, pad } if *of == name => {
                pad.strip_prefix("src_")?.parse().ok()
            }
            _ => None,
        };
        let wanted: Vec<usize> = pipeline.chains.iter().filter_map(number).collect();
        if wanted.len() != neighbours(place, Direction::Downstream) {
            continue;
        }
        for index in (0..neighbours(muxer, Direction::Upstream)).filter(|it| !wanted.contains(it)) {
            say(&format!("dropping stream {index}, since there is no src_{index}"));
            let branch = Node::Reference { name: name.clone(), pad: format!("src_{index}") };
            pipeline.chains.push(vec![branch, Node::Element(Element::new("fakesink"))]);
        }
    }
    Ok(())
}

/// Comes before the rules.
pub(crate) fn rename_for_stock_runner(pipeline: &mut Pipeline) -> Result<(), Failure> {
    implied::drop_properties(pipeline)?;
    for element in pipeline.elements_mut() {
        let Some(&(_, on_g2g, shared)) = STOCK.iter().find(|row| Some(row.0) == stem(element))
        else {
            continue;
        };
        let (factory, known) = (&element.factory, [&["name"], shared].concat());
        for (property, value) in &mut element.properties {
            if !known.contains(&property.as_str()) {
                refuse!(
                    "{factory} is {on_g2g} on this runner, which has no property {property:?}{}. These work: {}",
                    suggestion(property, &known),
                    known.join(", ")
                );
            }
            // g2g ignores what it does not understand in a rule, which then matches too much.
            if property == "rules" {
                value.parse::<Rules>().map_err(|cause| format!("{factory}: {cause}"))?;
            }
            if let Some((_, renamed)) = SWITCHES.iter().find(|(name, _)| name == property) {
                *property = (*renamed).into();
                spell::respell_bool(value);
            }
        }
        element.factory = on_g2g.into();
    }
    Ok(())
}
