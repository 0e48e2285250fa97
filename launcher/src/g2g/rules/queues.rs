//! The properties of a queue, which on g2g is a link that ignores any that it does not know.

use super::unknown_property;
use crate::failure::Failure;
use crate::g2g::pipeline::Pipeline;

/// Those that can be set on GStreamer's `queue`.
const PROPERTIES: [&str; 11] = [
    "name",
    "leaky",
    "max-size-buffers",
    "max-size-bytes",
    "max-size-time",
    "min-threshold-buffers",
    "min-threshold-bytes",
    "min-threshold-time",
    "flush-on-eos",
    "notify-levels",
    "silent",
];

pub(crate) fn check_properties(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for queue in pipeline.elements_mut().filter(|element| element.factory == "queue") {
        let mut names = queue.properties.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names.find(|name| !PROPERTIES.contains(name)) {
            return Err(unknown_property("queue", name, &PROPERTIES));
        }
    }
    Ok(())
}
