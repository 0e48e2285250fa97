//! A filter between `streammux` and `streamdemux`: unpacks each batch for the driver.

use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_host::{Input, Slot};

use super::imp::Transform;
use crate::caps::batch;
use crate::caps::stream::StreamCaps;
use crate::elements::batch::{Batch, Content, StreamInfo};
use crate::elements::hosted::backend::{self, Event, Route};
use crate::elements::pads::Flow;

impl Transform {
    /// Whether `caps` are those of batches, and the element takes them.
    pub(super) fn takes_batches(&self, caps: &gst::CapsRef) -> bool {
        batch::is_named_by(caps)
            && self.obj().num_sink_pads() <= 1
            && self.hosted.caps().is_some_and(|ours| ours.suits_batches())
    }

    pub(super) fn process_batch(&self, carrier: gst::Buffer, link: &Arc<StreamCaps>) -> Flow {
        let driver = self.hosted.driver()?;
        self.configure(link)?;
        let mut batch = self.hosted.check(Batch::unpack(carrier))?;
        let mut slots = Vec::new();
        for (info, content) in std::mem::take(&mut batch.slots) {
            slots.push(match content {
                Content::Gap(timing) => Slot::Event(Event::MuxedGap(info.into(), timing)),
                Content::Frame(buffer) => {
                    self.admit_muxed(&info)?;
                    let (stream, caps) = (info.index, info.caps.clone());
                    let route = Route { caps: Some(caps.clone()), muxed: Some(info.into()) };
                    Slot::Frame(Input { stream, ..backend::input(buffer, caps, route) })
                }
            });
        }
        slots.push(Slot::Event(Event::EndOfBatch(Some(batch))));
        driver.push_muxed(slots, &mut self.outlet()).map(|()| gst::FlowSuccess::Ok)
    }

    fn admit_muxed(
        &self,
        StreamInfo { index, caps, .. }: &StreamInfo,
    ) -> Result<(), gst::FlowError> {
        if !self.input.lock().muxed.get(index).is_some_and(|known| Arc::ptr_eq(known, caps)) {
            self.hosted.admit(Some(&caps.caps))?;
            self.input.lock().muxed.insert(*index, caps.clone());
        }
        Ok(())
    }
}
