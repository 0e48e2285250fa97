use std::sync::atomic::{AtomicBool, Ordering};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;

use super::embedding::{BLOB, Embedding};
use super::index::{Index, Row};
use crate::elements::companions::base;
use crate::{meta, report};

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct EmbeddingSink {
    #[property(get, set, default = "", blurb = "SQLite file to add to")]
    location: std::sync::Mutex<Option<String>>,
    #[property(get, set, default = "", blurb = "What a search result calls this stream")]
    source_id: std::sync::Mutex<Option<String>>,
    #[property(
        get,
        set,
        default = "",
        blurb = "The model, for embeddings that do not name theirs"
    )]
    model_name: std::sync::Mutex<Option<String>>,
    /// Closed at the end of a stream, and opened again if a seek brings more.
    index: Mutex<Option<Index>>,
    warned_of_times: AtomicBool,
}

impl EmbeddingSink {
    fn open(&self) -> Result<Index, gst::ErrorMessage> {
        let location = base::required(self.obj().location(), "the index's file")?;
        gst::debug!(CAT, imp = self, "opening {location}");
        Index::open(location).map_err(|cause| report::error(gst::ResourceError::OpenWrite, cause))
    }

    fn close(&self) -> Result<(), String> {
        let index = self.index.lock().take();
        gst::debug!(CAT, imp = self, "closing the index");
        index.map_or(Ok(()), Index::close)
    }

    fn add(&self, row: Row) -> Result<(), String> {
        gst::log!(CAT, imp = self, "adding the embedding at {} s", row.seconds);
        let index = self.index.lock().take();
        let index = index.map_or_else(|| self.open(), Ok).map_err(|cause| cause.to_string())?;
        if !index.add(row) {
            return index.close();
        }
        *self.index.lock() = Some(index);
        Ok(())
    }

    fn fail(&self, cause: String) -> gst::FlowError {
        report::fail(&*self.obj(), gst::ResourceError::Write, cause)
    }
}

base::companion! {
    type: EmbeddingSink extends gst_base::BaseSink,
    category: "pymlembeddingsink",
    name: "Embedding index",
    class: "Sink/Analyzer",
    description: "Adds each buffer's embedding to an SQLite file, for later searches",
    pads: base::sink_pads(),
    constructed: base::never_wait,
}

impl BaseSinkImpl for EmbeddingSink {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        *self.index.lock() = Some(self.open()?);
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        base::refuse_batches(&*self.obj(), caps)
    }

    /// A failure does not fail the state change, which would leave the rest of the pipeline running.
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        if let Err(cause) = self.close() {
            self.post_error_message(report::error(gst::ResourceError::Write, cause));
        }
        Ok(())
    }

    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let analytics = meta::read(element.sink_pad(), buffer, None);
        match (analytics.and_then(|analytics| analytics.blobs.get(BLOB).cloned()), buffer.pts()) {
            (Some(blob), Some(pts)) => {
                let (source, seconds) =
                    (element.source_id().unwrap_or_default(), pts.seconds_f64());
                Embedding::new(blob, element.model_name())
                    .and_then(|embedding| self.add(Row { source, seconds, embedding }))
                    .map_err(|cause| self.fail(cause))?;
            }
            (Some(_), None) if !self.warned_of_times.swap(true, Ordering::Relaxed) => {
                let cause = "leaving out embeddings whose buffers have no time";
                report::warn(&*element, gst::StreamError::Format, cause);
            }
            _ => {}
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Eos
            && let Err(cause) = self.close()
        {
            let _ = self.fail(cause);
        }
        self.parent_event(event)
    }
}
