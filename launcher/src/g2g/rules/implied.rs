//! Properties that g2g lacks because it always acts as one of their values says.

use pyml_catalogue::{Role, parse_bool};

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::{Element, Pipeline};

struct Implied {
    applies_to: fn(&Element) -> bool,
    property: &'static str,
    value: bool,
    /// What to do in place of giving the other value.
    instead: &'static str,
}

const IMPLIED: [Implied; 5] = [
    Implied {
        applies_to: is_sink,
        property: "sync",
        value: false,
        instead: "its sinks never wait for the clock. To play in real time, put clocksync ahead of the sink",
    },
    Implied {
        applies_to: is_sink,
        property: "async",
        value: false,
        instead: "its sinks do not preroll. Leave it out; to play in real time, put clocksync ahead of the sink",
    },
    Implied {
        applies_to: |element| element.factory == "textoverlay",
        property: "wait-text",
        value: false,
        instead: "the video never waits for text there. Leave it out, or use --backend gst",
    },
    Implied {
        applies_to: |element| element.factory == "pipewiresrc",
        property: "do-timestamp",
        value: true,
        instead: "every buffer gets its time of capture there. Leave it out, or use --backend gst",
    },
    Implied {
        applies_to: |element| ["videotestsrc", "audiotestsrc"].contains(&&*element.factory),
        property: "is-live",
        value: false,
        instead: "its test sources never wait for the clock. To play in real time, put clocksync after the source",
    },
];

fn is_sink(element: &Element) -> bool {
    element.role().map_or(element.factory.ends_with("sink"), |role| role == Role::Sink)
}

pub(crate) fn drop_properties(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for element in pipeline.elements_mut() {
        for Implied { applies_to, property, value, instead } in &IMPLIED {
            let is_the_classes = element.declared().iter().any(|spec| spec.is_called(property));
            let Some(text) =
                element.get(property).filter(|_| applies_to(element) && !is_the_classes)
            else {
                continue;
            };
            let factory = &element.factory;
            match parse_bool(text) {
                None => {
                    refuse!("{factory}: property \"{property}\" takes true or false, not {text:?}")
                }
                Some(given) if given != *value => {
                    refuse!("{factory} {property}={text} cannot be had on g2g: {instead}")
                }
                Some(_) => element.properties.retain(|(name, _)| name != property),
            }
        }
    }
    Ok(())
}
