//! The streams of an element that has several: behind `streammux`, or on pads of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_host::{Flow, Input, Outlet, Slot};
use pyml_media::Segment;

use super::Hosted;
use super::backend::{Event, Gst, Route};
use super::inlet::{Admission, Inlet};
use super::segments::Segments;
use crate::elements::batch::{Batch, Content, StreamInfo};
use crate::meta;

#[derive(Default)]
pub(crate) struct MuxedInputs(Mutex<BTreeMap<usize, Stream>>);

#[derive(Default)]
struct Stream {
    inlet: Inlet,
    segments: Segments,
    /// Its latest sticky events as they came, and as they go on.
    events: [Arc<[gst::Event]>; 2],
}

fn stream_start(events: &[gst::Event]) -> Option<gst::Seqnum> {
    events.iter().find(|event| event.type_() == gst::EventType::StreamStart).map(|it| it.seqnum())
}

impl MuxedInputs {
    /// Brings `info` into line with what leaves the element. `examine` says whether it is live.
    pub(crate) fn admit(
        &self,
        hosted: &Hosted,
        info: &mut StreamInfo,
        examine: impl FnOnce() -> bool,
    ) -> Result<Admission, gst::FlowError> {
        let mut streams = self.0.lock();
        let Stream { inlet, events, .. } = streams.entry(info.index).or_default();
        if !Arc::ptr_eq(&events[0], &info.sticky_events) {
            let contract = hosted.contract().ok_or(gst::FlowError::Flushing)?;
            let is_same = stream_start(&events[0]) == stream_start(&info.sticky_events);
            let is_live = inlet.is_live.filter(|_| is_same);
            let sent =
                info.sticky_events.iter().map(|event| inlet.follow(&contract, event.clone()));
            *events = [info.sticky_events.clone(), sent.collect()];
            inlet.is_live = is_live;
        }
        let admission = inlet.admit(hosted, &info.caps, examine)?;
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

    /// Whether a stream's source is live. `None` until it has had a frame.
    pub(crate) fn is_live(&self, index: usize) -> Option<bool> {
        self.0.lock().get(&index)?.inlet.is_live
    }

    /// The streams that have ended or left by this batch, or that a new one has followed on their pad.
    fn take_ended(&self, batch: &Batch) -> Vec<usize> {
        let mut ended = Vec::new();
        self.0.lock().retain(|index, known| {
            let slot = batch.slots.iter().find(|(info, _)| info.index == *index);
            let is_present = slot.is_some() || batch.inputs.contains(&(*index, false));
            let is_new = slot.is_some_and(|(info, _)| {
                stream_start(&info.sticky_events) != stream_start(&known.events[0])
            });
            ended.extend((is_new || !is_present).then_some(*index));
            is_present
        });
        ended
    }

    /// Gives the driver a batch that has come in on `pad`. A frame's results take its own stream.
    pub(crate) fn push(
        &self,
        hosted: &Hosted,
        pad: &gst::Pad,
        carrier: gst::Buffer,
        outlet: &mut impl Outlet<Gst>,
    ) -> Flow<Gst> {
        let (driver, mut batch) = (hosted.driver()?, hosted.check(Batch::unpack(carrier))?);
        for index in self.take_ended(&batch) {
            driver.end_stream(index, outlet)?;
        }
        let is_sink = hosted.host.role() == pyml_catalogue::Role::Sink;
        let mut slots = Vec::new();
        for (mut info, content) in std::mem::take(&mut batch.slots) {
            let stream = info.index;
            let admission =
                self.admit(hosted, &mut info, || hosted.examine_source(pad, Some(stream)))?;
            slots.push(match content {
                Content::Gap(timing) => Slot::Event(Event::MuxedGap(info.into(), timing)),
                Content::Frame(buffer) => {
                    let segment = self.segment(hosted, &info, &buffer);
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
        slots.push(Slot::End(Event::EndOfBatch(Some(batch))));
        driver.push_muxed(slots, outlet)
    }

    pub(crate) fn clear(&self) {
        self.0.lock().clear();
    }
}
