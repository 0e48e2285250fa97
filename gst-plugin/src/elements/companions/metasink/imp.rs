use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_companions::records::{self, Writer};

use super::backlog::{self, Backlog};
use crate::caps::stream::StreamCaps;
use crate::elements::companions::base;
use crate::elements::utf8::Utf8Joiner;
use crate::{meta, report};

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct MetaSink {
    #[property(get, set, default = "", blurb = "File to append to, or empty for standard output")]
    location: std::sync::Mutex<Option<String>>,
    writer: Mutex<Option<Writer>>,
    stream: Mutex<Option<Arc<StreamCaps>>>,
    utf8: Utf8Joiner,
    backlog: Backlog,
    warned_of_backlog: AtomicBool,
}

impl MetaSink {
    fn record(&self, buffer: &gst::Buffer) -> Result<Option<String>, gst::FlowError> {
        let pts = buffer.pts().map(gst::ClockTime::nseconds);
        let stream = self.stream.lock().clone();
        if let Some(stream) = &stream
            && stream.kind().is_some_and(|kind| kind.starts_with("text/"))
        {
            let Some(whole) = self.utf8.complete(stream, buffer.clone()) else {
                return Ok(None);
            };
            let bytes = whole
                .map_readable()
                .map_err(|cause| report::fail(&*self.obj(), gst::ResourceError::Read, cause))?;
            return Ok(Some(records::of_text(pts, &String::from_utf8_lossy(&bytes))));
        }
        let geometry = stream.and_then(|stream| stream.format.geometry());
        let analytics = meta::read(self.obj().sink_pad(), buffer, geometry).unwrap_or_default();
        Ok(Some(records::of_analytics(pts, &analytics)))
    }

    fn post(&self, record: &str) {
        let element = self.obj();
        if self.backlog.is_full() {
            if !self.warned_of_backlog.swap(true, Ordering::Relaxed) {
                let cause = format!(
                    "{} MiB of records wait unread on the bus. More are written, but not posted until it is read",
                    backlog::LIMIT_MIB
                );
                report::warn(&*element, gst::ResourceError::NoSpaceLeft, cause);
            }
            return;
        }
        let name = format!("{}-metadata", base::prefix(&*element));
        let fields = gst::Structure::builder(name).field("json", record).build();
        let message = gst::message::Application::builder(fields).src(&*element).build();
        self.backlog.add(&message, record.len());
        report::post(element.upcast_ref(), message);
    }
}

base::companion! {
    type: MetaSink extends gst_base::BaseSink,
    category: "pymlmetasink",
    name: "Record sink",
    class: "Sink/Analyzer",
    description: "Saves what was found in each buffer, or its text, as a line of JSON",
    pads: base::sink_pads(),
    constructed: base::never_wait,
}

impl BaseSinkImpl for MetaSink {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        gst::debug!(CAT, imp = self, "starting, with location {:?}", self.obj().location());
        let warn = |cause| report::warn(&*self.obj(), gst::ResourceError::Write, cause);
        let writer = match self.obj().location().filter(|location| !location.is_empty()) {
            Some(location) => Writer::append(location.as_ref(), warn)
                .map_err(|cause| report::error(gst::ResourceError::OpenWrite, cause))?,
            None => Writer::stdout(),
        };
        *self.writer.lock() = Some(writer);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        gst::debug!(CAT, imp = self, "stopping");
        *self.writer.lock() = None;
        *self.stream.lock() = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        base::refuse_batches(&*self.obj(), caps)?;
        // A format that no class could be shown still has records.
        *self.stream.lock() = StreamCaps::new(caps.clone()).ok();
        Ok(())
    }

    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        // Saves a decoder from copying frames whose pixels are never read.
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        if let Some(mut record) = self.record(buffer)? {
            gst::log!(CAT, imp = self, "{record}");
            let written =
                self.writer.lock().as_mut().ok_or(gst::FlowError::Flushing)?.write(&mut record);
            written
                .map_err(|cause| report::fail(&*self.obj(), gst::ResourceError::Write, cause))?;
            self.post(&record);
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::Segment(segment) => self.utf8.begin(segment.segment()),
            // This posts any error, ahead of the end of the stream.
            gst::EventView::Eos(_) => _ = self.utf8.end().map(|rest| self.render(&rest)),
            _ => {}
        }
        self.parent_event(event)
    }
}
