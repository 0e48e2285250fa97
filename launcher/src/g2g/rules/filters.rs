//! Caps text, of which g2g reads one alternative with no casts, spaces or features.

use g2g_core::CapsSet;
use pyml_media::caps::{self, RAW_AUDIO, Structure};

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::Pipeline;

const SYSTEM_MEMORY: &str = "memory:SystemMemory";

/// The audio fields for which g2g takes a list but no range, and the values to list.
const AUDIO_VALUES: [(&str, &[u32]); 2] = [
    ("channels", &[1, 2, 3, 4, 5, 6, 7, 8]),
    (
        "rate",
        &[8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192_000],
    ),
];

pub(crate) fn simplify(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut().filter(|element| element.role().is_none()) {
        if let Some(text) = element.get("caps") {
            element.set("caps", simplified(text)?.to_string());
        }
    }
    Ok(())
}

/// As much of `text` as g2g can carry.
pub(crate) fn simplified(text: &str) -> Result<Structure, Failure> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        caps::parse(text)?.iter().map(plain).partition(is_known);
    let mut known = known.into_iter();
    let Some(first) = known.next() else {
        let fault = fault(&unknown[0]);
        refuse!("g2g cannot carry {text}: {fault}. Ask for other caps, or use --backend gst");
    };
    match known.try_fold(first, merge) {
        Some(merged) => Ok(merged),
        None => refuse!(
            "g2g takes no \";\" in caps, and the alternatives of {text} do not fit in one; \
             keep the one that you want"
        ),
    }
}

pub(crate) fn is_known(structure: &Structure) -> bool {
    CapsSet::from_gst_string(&structure.to_string()).is_some()
}

/// Whether g2g has this one value for a field.
pub(crate) fn is_known_value(media: &str, field: &str, value: &str) -> bool {
    CapsSet::from_gst_string(&format!("{media},{field}={value}")).is_some()
}

fn plain(structure: &Structure) -> Structure {
    let features = structure.features.as_deref();
    let mut plain =
        structure.with_features(features.filter(|f| ![SYSTEM_MEMORY, "ANY"].contains(f)));
    for (field, _) in &structure.fields {
        let values = structure.alternatives(field).unwrap_or_default();
        let values: Vec<_> = values.iter().flat_map(|v| spread(structure, field, v)).collect();
        let mut values: Vec<_> = values.iter().map(String::as_str).collect();
        // One entry that g2g does not know would fail the whole list.
        let is_usable = |value: &&str| is_known_value(&structure.name, field, value);
        if values.iter().any(is_usable) {
            values.retain(is_usable);
        }
        plain.set_alternatives(field, &values);
    }
    plain
}

/// A value with no casts or spaces in it. An audio range gives its usual values.
fn spread(structure: &Structure, field: &str, value: &str) -> Vec<String> {
    let Some(range) = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return vec![value.into()];
    };
    let bounds: Vec<_> =
        range.split(',').map(|bound| bound.rsplit(')').next().unwrap_or(bound).trim()).collect();
    let usual = AUDIO_VALUES.iter().find(|row| structure.name == RAW_AUDIO && row.0 == field);
    if let (Some((_, usual)), [low, high]) = (usual, &bounds[..])
        && let (Ok(low), Ok(high)) = (low.parse(), high.parse())
    {
        let within = usual.iter().filter(|value| (low..=high).contains(*value));
        let values: Vec<_> = within.map(u32::to_string).collect();
        return if values.is_empty() { vec![u32::to_string(&low)] } else { values };
    }
    vec![format!("[{}]", bounds.join(","))]
}

/// Two alternatives as one, if they differ in no more than one field's value.
fn merge(mut merged: Structure, other: Structure) -> Option<Structure> {
    if merged.name != other.name || merged.fields.len() != other.fields.len() {
        return None;
    }
    let first = merged.clone();
    let mut differing =
        first.fields.iter().filter(|(field, _)| first.get(field) != other.get(field));
    if let Some((field, _)) = differing.next() {
        let both = [first.alternatives(field)?, other.alternatives(field)?].concat();
        merged.set_alternatives(field, &both);
    }
    (differing.next().is_none() && is_known(&merged)).then_some(merged)
}

fn fault(structure: &Structure) -> String {
    let Structure { name, features, fields } = structure;
    if let Some(features) = features {
        return format!("its caps have no features, such as {features}");
    }
    let is_typed = is_known(&Structure { fields: Vec::new(), ..structure.clone() });
    match fields.iter().find(|(field, value)| !is_known_value(name, field, value)) {
        Some((field, value)) if is_typed => format!("it has no {field}={value}"),
        _ => format!("it has no {name}"),
    }
}
