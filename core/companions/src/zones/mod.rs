//! `zones`: counts the tracks that cross lines, and those that are in polygons.

mod counter;
mod geometry;
mod parse;
mod stream;

use std::collections::BTreeMap;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::text;
use pyml_media::{Access, Frame, Result};

use self::parse::{EXAMPLE, Zone};
use self::stream::Stream;
pub(crate) use self::stream::{is_in_zone, names_on};
use crate::companion::{
    ANY_VIDEO, Companion, Context, Definition, Properties, property, property_error,
};

pub(crate) const DEFINITION: Definition = Definition {
    stem: "zones",
    class: "Zones",
    doc: "Counts the tracks that cross lines, and those that are in polygons",
    role: Role::Transform,
    properties: || {
        let blurb = r#"JSON or a file of it, such as [{"name": "door", "line": [320, 0, 320, 480]}, {"name": "bay", "polygon": [[0, 0], [90, 0], [0, 90]], "class": "car"}]"#;
        vec![property("zones", text(Some("")), blurb)]
    },
    input: |_| (ANY_VIDEO.into(), Access::None),
    start,
};

struct Zones {
    context: Context,
    /// The property, as it was last read.
    given: String,
    zones: Vec<Zone>,
    streams: BTreeMap<usize, Stream>,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let unset =
        || property_error(format!("set zones to JSON such as {EXAMPLE}, or to a file of it"));
    let given = properties.text("zones").ok_or_else(unset)?;
    let zones = parse::read(given).map_err(property_error)?;
    log!(context.bus, Debug, "starting with {zones:?}");
    Ok(Box::new(Zones { context, given: given.into(), zones, streams: BTreeMap::new() }))
}

impl Companion for Zones {
    fn configure(&mut self, properties: &Properties) {
        let given = properties.text("zones").unwrap_or_default();
        if given == self.given {
            return;
        }
        self.given = given.into();
        match parse::read(given) {
            Ok(zones) => {
                log!(self.context.bus, Debug, "new zones: {zones:?}");
                self.streams
                    .iter_mut()
                    .for_each(|(index, it)| it.set_zones(&self.context, &zones, *index));
                self.zones = zones;
            }
            Err(cause) => self.context.warn(format!("the earlier zones stay, because {cause}")),
        }
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let Self { context, zones, streams, .. } = self;
        let stream = streams.entry(frame.stream).or_insert_with(|| {
            let mut stream = Stream::new(muxed);
            stream.set_zones(context, zones, frame.stream);
            stream
        });
        stream.process(context, frame).map(|()| Disposition::Forward)
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream).into_iter().for_each(|mut it| it.end_tracks(&self.context));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.finish()
    }

    fn finish(&mut self) -> Result<()> {
        self.streams.values_mut().for_each(|stream| stream.end_tracks(&self.context));
        Ok(())
    }
}
