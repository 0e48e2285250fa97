//! The companions, and the names of their elements.

use std::sync::Arc;

use pyml_catalogue::{Catalogue, Description, Entry, MODELPIPE_PREFIXES, Role};
use pyml_host::{Bus, Host};

use crate::class::BuiltinClass;
use crate::companion::{ClipEncoder, Context, Definition};
use crate::{alerts, digest, index, motion, overlay, recorder, records, track, zones};

static DEFINITIONS: &[Definition] = &[
    overlay::DEFINITION,
    records::SINK_DEFINITION,
    records::REPLAY_DEFINITION,
    alerts::DEFINITION,
    recorder::DEFINITION,
    digest::DEFINITION,
    index::DEFINITION,
    motion::DEFINITION,
    track::DEFINITION,
    zones::DEFINITION,
];

/// These two are only pads around the host's rounds, so each backend makes their elements.
pub const STREAM_MUX: &str = "streammux";
pub const STREAM_DEMUX: &str = "streamdemux";
/// A source, which each backend makes around [`Camera`](crate::camera::Camera).
pub const CAMERA: &str = "camera";

/// What follows the prefix in the name of each companion.
pub fn stems() -> impl Iterator<Item = &'static str> {
    DEFINITIONS.iter().map(|definition| definition.stem).chain([STREAM_MUX, STREAM_DEMUX, CAMERA])
}

/// The names of one companion. A class in the catalogue that has such a name keeps it.
pub fn names_of(stem: &str, catalogue: &Catalogue) -> Vec<String> {
    let names = MODELPIPE_PREFIXES.iter().map(|prefix| format!("{prefix}{stem}"));
    names.filter(|name| catalogue.get(name).is_none()).collect()
}

/// The prefix, without its underscore, and the companion that `name` stands for.
fn find(name: &str) -> Option<(&'static str, &'static Definition)> {
    let prefix = MODELPIPE_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix))?;
    let definition = DEFINITIONS.iter().find(|one| one.stem == &name[prefix.len()..])?;
    Some((prefix.trim_end_matches('_'), definition))
}

/// The companion that is a class and has this name.
pub fn entry(name: &str) -> Option<Arc<Entry>> {
    let (_, definition) = find(name)?;
    let description =
        Description { class: definition.spec(&[]), properties: (definition.properties)() };
    let (module, file) = Default::default();
    Some(Arc::new(Entry { name: name.into(), module, file, description }))
}

/// The companions that are classes, under every name that `catalogue` leaves them.
pub fn entries(catalogue: &Catalogue) -> impl Iterator<Item = Arc<Entry>> {
    stems().flat_map(|stem| names_of(stem, catalogue)).filter_map(|name| entry(&name))
}

/// [`Host::new`], for an entry that may be a companion's.
pub fn new_host(
    role: Role,
    entry: Option<Arc<Entry>>,
    bus: Arc<dyn Bus>,
    encoder: Arc<dyn ClipEncoder>,
) -> Arc<Host> {
    let found = entry.as_ref().filter(|it| it.is_builtin()).and_then(|it| find(&it.name));
    let host = Host::new(role, entry, bus.clone());
    if let Some((prefix, definition)) = found {
        let context = Context { prefix, bus, encoder, copies: Arc::default() };
        host.adopt(Arc::new(BuiltinClass::new(definition, context)));
    }
    host
}
