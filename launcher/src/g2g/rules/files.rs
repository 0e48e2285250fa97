//! What a `filesrc` holds. GStreamer's gives bytes and leaves their meaning to the
//! next element; g2g's must know it, and guesses only containers and codecs.

use std::path::Path;

use pyml_host::Setting;
use pyml_media::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};

use super::links::{Direction, is_passthrough};
use crate::failure::Failure;
use crate::g2g::pipeline::{Element, Pipeline, Position};

const CONTENT: &str = "bytestream-format";
const TEXT: &str = "text/x-raw";

const TAKE_BYTES: [&str; 8] = [
    "rawvideoparse",
    "rawaudioparse",
    "videoparse",
    "audioparse",
    "unalignedvideoparse",
    "unalignedaudioparse",
    "fakesink",
    "filesink",
];

/// Extensions from which g2g gives caps that a class may ask for. Other files reach it as bytes.
const TYPED_FOR_CLASSES: [&str; 8] = ["txt", "text", "srt", "vtt", "jpg", "jpeg", "png", "webp"];

const VIDEO_FIELDS: [&str; 4] = ["format", "width", "height", "framerate"];
const AUDIO_FIELDS: [&str; 3] = ["format", "rate", "channels"];
const AUDIO_PROPERTIES: [&str; 3] = ["pcm-format", "sample-rate", "num-channels"];

pub(crate) fn declare_content(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in pipeline.places().into_iter().rev() {
        if pipeline[place].factory == "filesrc" && pipeline[place].get(CONTENT).is_none() {
            declare(pipeline, place);
        }
    }
    Ok(())
}

fn declare(pipeline: &mut Pipeline, source: Position) {
    let mut consumers = pipeline.reach(source, Direction::Downstream, is_passthrough);
    consumers.retain(|consumer| !is_passthrough(&pipeline[*consumer]));
    let wanted = consumers.iter().find_map(|consumer| wanted(&pipeline[*consumer]));

    let location = Path::new(pipeline[source].get("location").unwrap_or_default());
    let extension = location.extension().unwrap_or_default().to_ascii_lowercase();
    let is_typed = TYPED_FOR_CLASSES.iter().any(|typed| extension == *typed);
    let takes_bytes = |consumer: &Element| {
        TAKE_BYTES.contains(&&*consumer.factory) || (consumer.role().is_some() && !is_typed)
    };

    if wanted.as_ref().is_some_and(|wanted| wanted.name == TEXT) {
        if extension != "txt" {
            pipeline[source].set(CONTENT, "text");
        }
    } else if let Some(parser) = wanted.and_then(|wanted| parser(&wanted)) {
        pipeline[source].set(CONTENT, "raw");
        pipeline.insert_after(source, parser);
    } else if consumers.iter().all(|consumer| takes_bytes(&pipeline[*consumer])) {
        pipeline[source].set(CONTENT, "raw");
    }
}

/// What an element says that its input is.
fn wanted(element: &Element) -> Option<Structure> {
    let input = match element.setting(Setting::InputCaps) {
        Some(text) => caps::parse(text).ok(),
        None => element.contract().map(|contract| contract.input),
    };
    // Only a filter gives the size or rate that it takes to cut frames.
    let text = input.into_iter().flatten().find(|structure| structure.name == TEXT);
    element.filtered().or(text)
}

/// What cuts bytes into the frames that a caps filter says they are.
fn parser(caps: &Structure) -> Option<Element> {
    // The caps fields, and the property that takes the value of each.
    let (factory, fields, properties): (_, &[_], &[_]) = match &*caps.name {
        RAW_VIDEO => ("rawvideoparse", &VIDEO_FIELDS, &VIDEO_FIELDS),
        RAW_AUDIO => ("rawaudioparse", &AUDIO_FIELDS, &AUDIO_PROPERTIES),
        _ => return None,
    };
    let given = fields.iter().zip(properties);
    let given = given.filter_map(|(field, name)| Some(((*name).into(), caps.get(field)?.into())));
    Some(Element { properties: given.collect(), ..Element::new(factory) })
}
