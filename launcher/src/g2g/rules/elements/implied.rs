//! Properties that g2g lacks because it always acts as one of their values says.

use pyml_catalogue::{LIVE_PACER, Role, parse_bool};

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::{Element, Node, Pipeline};

struct Implied {
    applies_to: fn(&Element) -> bool,
    property: &'static str,
    value: bool,
    other_value: Otherwise,
}

enum Otherwise {
    /// It changes nothing that a run gives.
    Ignored,
    /// A `clocksync` does the same, this many places after the element's own.
    Paced(usize),
    /// It is refused, with this cure.
    Refused(&'static str),
}

const IMPLIED: [Implied; 5] = [
    Implied {
        applies_to: is_sink,
        property: "sync",
        value: false,
        other_value: Otherwise::Paced(0),
    },
    Implied {
        applies_to: is_sink,
        property: "async",
        value: false,
        other_value: Otherwise::Ignored,
    },
    Implied {
        applies_to: |element| element.factory == "textoverlay",
        property: "wait-text",
        value: false,
        other_value: Otherwise::Refused(
            "the video never waits for text there. Leave it out, or use --backend gst",
        ),
    },
    Implied {
        applies_to: |element| element.factory == "pipewiresrc",
        property: "do-timestamp",
        value: true,
        other_value: Otherwise::Refused(
            "every buffer gets its time of capture there. Leave it out, or use --backend gst",
        ),
    },
    Implied {
        applies_to: |element| ["videotestsrc", "audiotestsrc"].contains(&&*element.factory),
        property: "is-live",
        value: false,
        other_value: Otherwise::Paced(1),
    },
];

fn is_sink(element: &Element) -> bool {
    element.role().map_or(element.factory.ends_with("sink"), |role| role == Role::Sink)
}

pub(crate) fn drop_properties(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place @ (chain, index) in pipeline.places().into_iter().rev() {
        let Some(offset) = drop_from(&mut pipeline[place])? else { continue };
        let (nodes, at) = (&mut pipeline.chains[chain], index + offset);
        if at == 0 || at == nodes.len() {
            refuse!(
                "g2g plays in real time only through a clocksync. Put one on the link to {}, \
                 in place of its sync or is-live",
                pipeline[place].factory
            );
        }
        let mut pacer = Element::new("clocksync");
        if offset > 0 {
            pacer.set("name", format!("{LIVE_PACER}-{chain}"));
        }
        nodes.insert(at, Node::Element(pacer));
    }
    Ok(())
}

/// Returns where the element needs a `clocksync`, counted from its own place.
fn drop_from(element: &mut Element) -> Result<Option<usize>, Failure> {
    let mut pacing = None;
    for Implied { applies_to, property, value, other_value } in &IMPLIED {
        let is_the_classes = element.declared().iter().any(|spec| spec.is_called(property));
        let Some(text) =
            (applies_to(element) && !is_the_classes).then(|| element.take(property)).flatten()
        else {
            continue;
        };
        let factory = &element.factory;
        match (parse_bool(&text), other_value) {
            (None, _) => {
                refuse!("{factory}: property \"{property}\" takes true or false, not {text:?}")
            }
            (Some(given), _) if given == *value => {}
            (_, Otherwise::Ignored) => {}
            (_, Otherwise::Paced(offset)) => pacing = Some(*offset),
            (_, Otherwise::Refused(cure)) => {
                refuse!("{factory} {property}={text} cannot be had on g2g: {cure}")
            }
        }
    }
    Ok(pacing)
}
