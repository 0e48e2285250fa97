//! Chooses caps from a class's contract and a test's data, as neighbours in a pipeline would.

use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::{Contract, TEXT_CAPS, Target};
use pyml_media::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};
use pyml_media::{Data, Format, PIXEL_FORMATS, Pad, Result, Size, error};
use pyo3::prelude::*;

use crate::class::observer::plain;
use crate::hooks::output;

/// What a test's data can be for a class that takes `ANY`.
const ANY_MEDIA: [&str; 3] = [RAW_VIDEO, TEXT_CAPS, "application/octet-stream"];

/// Those of `declared` that are for system memory and agree with `given`, with its fields.
fn narrowed(declared: &[Structure], given: Option<&Structure>) -> Vec<Structure> {
    let mut choices = Vec::new();
    for structure in declared.iter().filter(|structure| structure.features.is_none()) {
        match (&*structure.name, given) {
            ("ANY", Some(given)) => choices.push(given.clone()),
            ("ANY", None) => choices.extend(ANY_MEDIA.into_iter().flat_map(caps::parse).flatten()),
            _ => choices.push(structure.clone()),
        }
    }
    choices.retain_mut(|choice| {
        given.is_none_or(|given| {
            let agrees = |(field, _): &(String, _)| {
                given.get(field).is_some_and(|value| choice.prefer(field, value))
            };
            given.features.is_none() && given.fields.iter().all(agrees) && given.name == choice.name
        })
    });
    choices
}

/// The same stream, for frames of this size.
pub(super) fn sized(format: &Arc<Format>, size: Option<Size>) -> Result<Arc<Format>> {
    let Some(Size { width, height }) = size else { return Ok(format.clone()) };
    let mut structure = caps::first(&format.caps)?;
    structure.set("width", width.to_string());
    structure.set("height", height.to_string());
    Format::parse(&structure.to_string()).map(Arc::new)
}

/// The choices for a stream in `format`, of which there is one if the class takes it.
fn matching(declared: &[Structure], format: &Format) -> Result<Vec<Structure>> {
    Ok(narrowed(declared, caps::parse(&format.caps)?.first()))
}

pub(super) fn admit(contract: &Contract, format: &Format) -> Result<()> {
    matching(&contract.input, format)?
        .first()
        .map(drop)
        .ok_or_else(|| contract.refusal(&format.caps))
}

/// The first format that the class takes and `object` can be, and the object's bytes.
pub(super) fn input(
    contract: &Contract,
    given: Option<&Structure>,
    object: &Bound<PyAny>,
) -> PyResult<(Arc<Format>, Data)> {
    let channels = object.getattr("shape").and_then(|shape| shape.get_item(1)?.extract());
    let channels = channels.unwrap_or(1_u32).max(1);
    // The test stands for a source that chooses the size of each frame.
    let source = Contract { resizes: true, ..contract.clone() };
    let mut first_mismatch = None;
    for choice in narrowed(&contract.input, given) {
        let any = || match &*choice.name {
            RAW_VIDEO => PIXEL_FORMATS.iter().map(|pixel| Some(pixel.name)).collect(),
            _ => vec![None],
        };
        let named =
            choice.alternatives("format").map(|names| names.into_iter().map(Some).collect());
        for name in named.unwrap_or_else(any) {
            let mut choice = choice.clone();
            name.into_iter().for_each(|name| choice.set("format", name));
            if choice.name == RAW_AUDIO {
                choice.prefer("channels", &channels.to_string());
            }
            let mut choice =
                source.choose_output(vec![choice], None, false).expect("one was given");
            choice.fixate();
            let format = Arc::new(Format::parse(&choice.to_string()).map_err(plain)?);
            let target = Target { format: Some(format.clone()), has_text_src: false };
            match output::emission(&target, object.clone(), Pad::Src) {
                Ok(emission) => {
                    let format = sized(&format, emission.size).map_err(plain)?;
                    admit(contract, &format).map_err(plain)?;
                    if let Some(given) = given
                        && matching(std::slice::from_ref(given), &format).map_err(plain)?.is_empty()
                    {
                        let found = &format.caps;
                        return Err(plain(error!(Caps, "expected {given}, but got {found}")));
                    }
                    return Ok((format, emission.data));
                }
                Err(mismatch) => _ = first_mismatch.get_or_insert(mismatch),
            }
        }
    }
    let refusal = || contract.refusal(&given.map_or("system memory".into(), Structure::to_string));
    Err(first_mismatch.unwrap_or_else(|| plain(refusal())))
}

/// The format of `src`. What is `given` concerns only that of a source.
pub(super) fn output(
    contract: &Contract,
    role: Role,
    given: Option<&Structure>,
    input: Option<Arc<Format>>,
) -> Result<Option<Arc<Format>>> {
    let declared = contract.output.as_ref().filter(|declared| declared[0].name != "ANY");
    let Some(declared) = declared else { return Ok(input.filter(|_| role != Role::Sink)) };
    let wanted = given.filter(|_| role == Role::Source);
    let input = input.map(|input| caps::first(&input.caps)).transpose()?;
    let chosen = contract.choose_output(narrowed(declared, wanted), input.as_ref(), false);
    // With no downstream to ask, all that is still open gets its default, as for a source.
    let chosen = contract.choose_output(Vec::from_iter(chosen), None, false);
    let mut chosen = chosen.ok_or_else(|| {
        let wanted = wanted.map_or("system memory".into(), Structure::to_string);
        error!(Caps, "{} gives {}, and not {wanted}", contract.class, caps::join(declared))
    })?;
    chosen.fixate();
    Ok(Some(Format::parse(&chosen.to_string())?.into()))
}
