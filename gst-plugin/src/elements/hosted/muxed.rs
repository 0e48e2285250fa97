//! An element behind `streammux`: unpacks each batch for the driver.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_host::{Input, Slot};

use super::Hosted;
use super::backend::{self, Event, Gst, Route};
use crate::caps::stream::StreamCaps;
use crate::elements::batch::{Batch, Content, StreamInfo};

/// For each stream, the caps that the class was last found to take.
#[derive(Default)]
pub(crate) struct MuxedInputs(Mutex<HashMap<usize, Arc<StreamCaps>>>);

impl MuxedInputs {
    /// A frame's results take its own stream, unless the element `is_sink`.
    pub(crate) fn unpack(
        &self,
        hosted: &Hosted,
        carrier: gst::Buffer,
        is_sink: bool,
    ) -> Result<Vec<Slot<Gst>>, gst::FlowError> {
        let mut batch = hosted.check(Batch::unpack(carrier))?;
        let mut slots = Vec::new();
        for (info, content) in std::mem::take(&mut batch.slots) {
            slots.push(match content {
                Content::Gap(timing) => Slot::Event(Event::MuxedGap(info.into(), timing)),
                Content::Frame(buffer) => {
                    self.admit(hosted, &info)?;
                    let (stream, caps) = (info.index, info.caps.clone());
                    let segment = backend::segment(Some(&info.segment));
                    let route = match is_sink {
                        true => Route::default(),
                        false => Route { caps: Some(caps.clone()), muxed: Some(info.into()) },
                    };
                    Slot::Frame(Input { stream, segment, ..backend::input(buffer, caps, route) })
                }
            });
        }
        slots.push(Slot::Event(Event::EndOfBatch(Some(batch))));
        Ok(slots)
    }

    fn admit(&self, hosted: &Hosted, info: &StreamInfo) -> Result<(), gst::FlowError> {
        let StreamInfo { index, caps, .. } = info;
        if !self.0.lock().get(index).is_some_and(|known| Arc::ptr_eq(known, caps)) {
            hosted.admit(Some(&caps.caps))?;
            self.0.lock().insert(*index, caps.clone());
        }
        Ok(())
    }

    pub(crate) fn clear(&self) {
        self.0.lock().clear();
    }
}
