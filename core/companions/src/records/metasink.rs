//! `metasink`: each buffer's analytics or text as a line of JSON, and as a message.

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::text;
use pyml_media::{Access, Analytics, Frame, Result};

use super::format::{Times, of_analytics, of_text};
use super::writer::Writer;
use crate::companion::{Companion, Context, Definition, Properties, io_error, property, with_text};

pub(crate) const DEFINITION: Definition = Definition {
    stem: "metasink",
    class: "MetaSink",
    doc: "Saves what was found in each buffer, or its text, as a line of JSON",
    role: Role::Sink,
    properties: || {
        vec![property(
            "location",
            text(Some("")),
            "File to append to, or empty for standard output",
        )]
    },
    input: |_| ("ANY".into(), Access::None),
    start,
};

struct MetaSink {
    context: Context,
    writer: Writer,
    has_warned_of_backlog: bool,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let location = properties.text("location");
    log!(context.bus, Debug, "starting, with location {location:?}");
    let writer = match location {
        Some(path) => Writer::append(path.as_ref(), |it| context.warn(it)).map_err(io_error)?,
        None => Writer::stdout(),
    };
    Ok(Box::new(MetaSink { context, writer, has_warned_of_backlog: false }))
}

impl Companion for MetaSink {
    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let times = Times { pts: frame.timing.pts, media: frame.media_times() };
        let mut record = match frame.analytics.as_deref() {
            _ if frame.format.caps.starts_with("text/") => {
                with_text(frame, |it| of_text(times, it))?
            }
            Some(found) => found.boxes().map(|_| of_analytics(times, muxed, found))?,
            None => of_analytics(times, muxed, &Analytics::default()),
        };
        log!(self.context.bus, Frame, "{record}");
        self.writer.write(&mut record).map_err(io_error)?;
        let message = self.context.message("metadata", ("json", record), muxed);
        if !self.context.bus.post_record(message)
            && !std::mem::replace(&mut self.has_warned_of_backlog, true)
        {
            self.context.warn(
                "too many records wait unread on the bus. More are written, but not posted until it is read",
            );
        }
        Ok(Disposition::Consumed)
    }
}
