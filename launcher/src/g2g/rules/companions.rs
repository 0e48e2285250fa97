//! ModelPipe's raw GStreamer elements, for which g2g has elements of its own.

use pyml_catalogue::MODELPIPE_PREFIXES;
use pyml_companions::alerts::Rules;
use pyml_media::suggestion;

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::Pipeline;
use crate::g2g::spell;

/// What follows `mp_` or `pyml_`, the name on g2g, and the properties that both have besides `name`.
const COMPANIONS: [(&str, &str, &[&str]); 9] = [
    ("overlay", "analyticsoverlay", &["tracking"]),
    ("metasink", "metasink", &["location"]),
    ("metareplay", "metareplay", &["location"]),
    ("alert", "analyticsalert", &["rules", "cooldown", "draw-alert", "webhook-url"]),
    ("alertrecorder", "alertrecorder", &["location", "encoder", "seconds-before", "seconds-after"]),
    ("digest", "textdigest", &["window-seconds"]),
    ("embeddingsink", "embeddingsink", &["location", "source-id", "model-name"]),
    ("streammux", "streammux", &[]),
    ("streamdemux", "streamdemux", &[]),
];

/// The boolean properties and their names on g2g, which knows fewer words for true and false.
const SWITCHES: [(&str, &str); 2] = [("tracking", "show-track"), ("draw-alert", "draw-alert")];

/// Every name that a companion has in a gst-launch pipeline.
pub(crate) fn names() -> impl Iterator<Item = String> {
    stems().flat_map(|stem| MODELPIPE_PREFIXES.map(|prefix| format!("{prefix}{stem}")))
}

/// What follows the prefix in those names.
pub(crate) fn stems() -> impl Iterator<Item = &'static str> {
    COMPANIONS.iter().map(|(stem, ..)| *stem)
}

pub(crate) fn replace(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.entry.is_none()) {
        let factory = &element.factory;
        let stem = MODELPIPE_PREFIXES.iter().find_map(|prefix| factory.strip_prefix(prefix));
        let Some(&(_, on_g2g, shared)) = COMPANIONS.iter().find(|row| Some(row.0) == stem) else {
            continue;
        };
        let known = [&["name"], shared].concat();
        for (property, value) in &mut element.properties {
            if !known.contains(&property.as_str()) {
                refuse!(
                    "{factory} is {on_g2g} on g2g, which has no property {property:?}{}. These work: {}",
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
