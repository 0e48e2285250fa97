//! ModelPipe's raw GStreamer elements, for which g2g has elements of its own.

use pyml_catalogue::MODELPIPE_PREFIXES;
use pyml_companions::alerts::Rules;
use pyml_media::suggestion;

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::{Element, Pipeline};
use crate::g2g::spell;

struct Companion {
    /// What follows `mp_` or `pyml_`.
    name: &'static str,
    on_g2g: &'static str,
    /// The properties that both have, besides `name`.
    properties: &'static [&'static str],
}

const fn row(
    name: &'static str,
    on_g2g: &'static str,
    properties: &'static [&'static str],
) -> Companion {
    Companion { name, on_g2g, properties }
}

const COMPANIONS: [Companion; 9] = [
    row("overlay", "analyticsoverlay", &["tracking"]),
    row("metasink", "metasink", &["location"]),
    row("metareplay", "metareplay", &["location"]),
    row("alert", "analyticsalert", &["rules", "cooldown", "draw-alert", "webhook-url"]),
    row(
        "alertrecorder",
        "alertrecorder",
        &["location", "encoder", "seconds-before", "seconds-after"],
    ),
    row("digest", "textdigest", &["window-seconds"]),
    row("embeddingsink", "embeddingsink", &["location", "source-id", "model-name"]),
    row("streammux", "streammux", &[]),
    row("streamdemux", "streamdemux", &[]),
];

/// The boolean properties and their names on g2g, which knows fewer words for true and false.
const SWITCHES: [(&str, &str); 2] = [("tracking", "show-track"), ("draw-alert", "draw-alert")];

/// Every name that a companion has in a gst-launch pipeline.
pub(crate) fn names() -> impl Iterator<Item = String> {
    spellings().map(|(name, _)| name)
}

/// What follows the prefix in those names.
pub(crate) fn stems() -> impl Iterator<Item = &'static str> {
    COMPANIONS.iter().map(|companion| companion.name)
}

/// Whether `factory` is a companion's name on g2g.
pub(crate) fn is_on_g2g(factory: &str) -> bool {
    COMPANIONS.iter().any(|companion| companion.on_g2g == factory)
}

fn spellings() -> impl Iterator<Item = (String, &'static Companion)> {
    let companions: &[Companion] = &COMPANIONS;
    companions.iter().flat_map(|companion| {
        MODELPIPE_PREFIXES.map(|prefix| (format!("{prefix}{}", companion.name), companion))
    })
}

pub(crate) fn replace(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        if let Some((_, companion)) = spellings().find(|(name, _)| *name == element.factory) {
            companion.take_over(element)?;
        }
    }
    Ok(())
}

impl Companion {
    fn take_over(&self, element: &mut Element) -> Result<(), Failure> {
        let known = [&["name"], self.properties].concat();
        for (property, value) in &mut element.properties {
            if !known.contains(&property.as_str()) {
                refuse!(
                    "{} is {} on g2g, which has no property {property:?}{}. These work: {}",
                    element.factory,
                    self.on_g2g,
                    suggestion(property, &known),
                    known.join(", ")
                );
            }
            // g2g ignores what it does not understand in a rule, which then matches too much.
            if property == "rules"
                && let Err(cause) = value.parse::<Rules>()
            {
                refuse!("{}: {cause}", element.factory);
            }
            if let Some((_, on_g2g)) = SWITCHES.iter().find(|(name, _)| name == property) {
                *property = (*on_g2g).into();
                spell::mend_bool(value);
            }
        }
        element.factory = self.on_g2g.into();
        Ok(())
    }
}
