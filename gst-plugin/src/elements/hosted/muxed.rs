//! The streams of an element that has several: behind `streammux`, or on pads of its own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_host::{Input, Slot};
use pyml_media::Segment;

use super::Hosted;
use super::backend::{Event, Gst, Route};
use super::inlet::{Admission, Inlet};
use super::segments::Segments;
use crate::elements::batch::{Batch, Content, StreamInfo};
use crate::meta;

#[derive(Default)]
pub(crate) struct MuxedInputs(Mutex<HashMap<usize, Stream>>);

#[derive(Default)]
struct Stream {
    inlet: Inlet,
    segments: Segments,
    /// Its latest sticky events as they came, and as they go on.
    events: [Arc<[gst::Event]>; 2],
}

impl MuxedInputs {
    /// Brings `info` into line with what leaves the element.
    pub(crate) fn admit(
        &self,
        hosted: &Hosted,
        info: &mut StreamInfo,
    ) -> Result<Admission, gst::FlowError> {
        let mut streams = self.0.lock();
        let Stream { inlet, events, .. } = streams.entry(info.index).or_default();
        if !Arc::ptr_eq(&events[0], &info.sticky_events) {
            let contract = hosted.contract().ok_or(gst::FlowError::Flushing)?;
            let sent =
                info.sticky_events.iter().map(|event| inlet.follow(&contract, event.clone()));
            *events = [info.sticky_events.clone(), sent.collect()];
        }
        let admission = inlet.admit(hosted, &info.caps)?;
        (info.sticky_events, info.caps) = (events[1].clone(), admission.caps(hosted).clone());
        Ok(admission)
    }

    /// What the timestamps of a stream's next frame mean.
    pub(crate) fn segment(
        &self,
        hosted: &Hosted,
        info: &StreamInfo,
        buffer: &gst::BufferRef,
    ) -> Segment {
        self.0.lock().entry(info.index).or_default().segments.of_muxed(hosted, info, buffer)
    }

    /// A frame's results take its own stream, unless the element `is_sink`.
    pub(crate) fn unpack(
        &self,
        hosted: &Hosted,
        carrier: gst::Buffer,
        is_sink: bool,
    ) -> Result<Vec<Slot<Gst>>, gst::FlowError> {
        let mut batch = hosted.check(Batch::unpack(carrier))?;
        let mut slots = Vec::new();
        for (mut info, content) in std::mem::take(&mut batch.slots) {
            let admission = self.admit(hosted, &mut info)?;
            slots.push(match content {
                Content::Gap(timing) => Slot::Event(Event::MuxedGap(info.into(), timing)),
                Content::Frame(buffer) => {
                    let (stream, segment) = (info.index, self.segment(hosted, &info, &buffer));
                    let route = match is_sink {
                        true => Route::default(),
                        false => Route { caps: Some(info.caps.clone()), muxed: Some(info.into()) },
                    };
                    let analytics = meta::get(&buffer);
                    let input = admission.input(hosted, buffer, analytics, route)?;
                    Slot::Frame(Input { stream, segment, ..input })
                }
            });
        }
        slots.push(Slot::Event(Event::EndOfBatch(Some(batch))));
        Ok(slots)
    }

    pub(crate) fn clear(&self) {
        self.0.lock().clear();
    }
}
