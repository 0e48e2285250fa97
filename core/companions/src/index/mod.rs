//! `embeddingsink`: keeps the embeddings of buffers and of boxes in an index that ModelPipe searches.

mod embedding;
mod file;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::text;
use pyml_media::{Access, Frame, Result};

use self::embedding::{BLOB, Embedding};
use self::file::{Index, Row};
use crate::companion::{Companion, Context, Definition, Properties, io_error, property};

pub(crate) const DEFINITION: Definition = Definition {
    stem: "embeddingsink",
    class: "EmbeddingSink",
    doc: "Adds the embeddings of buffers and of boxes to an SQLite file, for later searches",
    role: Role::Sink,
    properties: || {
        vec![
            property("location", text(Some("")), "SQLite file to add to"),
            property("source_id", text(Some("")), "What a search result calls this stream"),
            property(
                "model_name",
                text(Some("")),
                "The model, for embeddings that do not name theirs",
            ),
            property("attribute", text(Some(BLOB)), "The attribute that holds a box's embedding"),
        ]
    },
    input: |_| ("ANY".into(), Access::None),
    start,
};

struct EmbeddingSink {
    context: Context,
    location: String,
    source: String,
    model: Option<String>,
    attribute: String,
    /// Closed at the end of a stream, and opened again if a seek brings more.
    index: Option<Index>,
    has_had_blob: bool,
    has_warned_of_times: bool,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let location = properties.location("the index's file")?.to_owned();
    log!(context.bus, Debug, "opening {location}");
    let index = Some(Index::open(location.clone()).map_err(io_error)?);
    let (source, model, attribute, has_had_blob, has_warned_of_times) = Default::default();
    Ok(Box::new(EmbeddingSink {
        context,
        location,
        source,
        model,
        attribute,
        index,
        has_had_blob,
        has_warned_of_times,
    }))
}

impl EmbeddingSink {
    fn add(&mut self, row: Row) -> Result<(), String> {
        log!(self.context.bus, Frame, "adding the embedding at {} s", row.seconds);
        let index = self.index.take().map_or_else(|| Index::open(self.location.clone()), Ok)?;
        if !index.add(row) {
            return index.close();
        }
        self.index = Some(index);
        Ok(())
    }
}

impl Companion for EmbeddingSink {
    fn configure(&mut self, properties: &Properties) {
        self.source = properties.text("source_id").unwrap_or_default().into();
        self.model = properties.text("model_name").map(String::from);
        self.attribute = properties.text("attribute").unwrap_or_default().into();
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let Some(analytics) = frame.analytics.as_deref() else { return Ok(Disposition::Consumed) };
        let mut embeddings = Vec::new();
        if let Some(blob) = analytics.blobs.get(BLOB) {
            embeddings.push((Embedding::new(blob.clone(), self.model.clone()), None));
        }
        // Lost boxes do not trouble an index of whole frames.
        let reads_boxes = embeddings.is_empty() && !self.has_had_blob;
        self.has_had_blob = !reads_boxes;
        for found in if reads_boxes { analytics.boxes()? } else { &analytics.detections } {
            if let Some(value) = found.attributes.get(&self.attribute) {
                let embedding = Embedding::of_attribute(&self.attribute, value, self.model.clone());
                let object = (found.label.clone(), found.track_id, found.rect.rounded());
                embeddings.push((embedding, Some(object)));
            }
        }
        for (embedding, object) in embeddings {
            let Some(time) = frame.stream_time() else {
                if !std::mem::replace(&mut self.has_warned_of_times, true) {
                    self.context.warn("leaving out embeddings whose buffers have no time");
                }
                break;
            };
            let source = match muxed {
                Some(stream) => format!("{}#{stream}", self.source),
                None => self.source.clone(),
            };
            let (seconds, embedding) = (time as f64 / 1e9, embedding.map_err(io_error)?);
            self.add(Row { source, seconds, embedding, object }).map_err(io_error)?;
        }
        Ok(Disposition::Consumed)
    }

    fn finish(&mut self) -> Result<()> {
        log!(self.context.bus, Debug, "closing the index");
        self.index.take().map_or(Ok(()), Index::close).map_err(io_error)
    }
}
