//! Turns what the driver delivers into buffers and events, or into the slots of a batch.

use std::sync::Arc;

use gst::prelude::*;
use pyml_host::{Backend, Flow, Late, Outlet, Output};
use pyml_media::{Analytics, Pad, Timing};

use super::downstream::{Downstream, Muxed};
use crate::elements::batch::{Batch, Content, StreamInfo};
use crate::elements::hosted::backend::{Event, Gst, Route};
use crate::elements::pads::without_end;
use crate::memory::input::InputBuffer;
use crate::memory::output;
use crate::{meta, report};

impl Downstream {
    fn add_slot(&self, info: StreamInfo, content: Content) -> Flow<Gst> {
        self.muxed.lock().slots.push((info, content));
        Ok(())
    }

    fn push_batch(&self, mut batch: Option<Batch>) -> Flow<Gst> {
        let Muxed { slots, last, mut open } = std::mem::take(&mut *self.muxed.lock());
        if let Some(Batch { inputs, .. }) = &mut batch {
            open.retain(|index| !inputs.contains(&(*index, false)));
            inputs.retain(|(index, _)| !open.contains(index));
            inputs.extend(open.iter().map(|index| (*index, false)));
        }
        self.muxed.lock().open = open;
        if let Some(cause) = self.hosted.host.failure() {
            return Err(Gst::flow_error(&cause));
        }
        let after_last = || {
            let last = last.filter(|_| !slots.is_empty())?;
            Some(Batch { timing: Timing { pts: last.timing.end(), duration: None }, ..last })
        };
        let Some((batch, caps)) = batch.or_else(after_last).zip(self.output()) else {
            return Ok(());
        };
        self.muxed.lock().last = Some(batch.clone());
        Downstream::push(self, Batch { slots, ..batch }.pack(), &caps).map(drop)
    }
}

impl Outlet<Gst> for &Downstream {
    fn has_text_src(&self) -> bool {
        self.text.is_linked()
    }

    fn push(&mut self, route: &Route, input: Option<&InputBuffer>, output: Output) -> Flow<Gst> {
        // A sink would cut off a result that lies past the segment.
        let input_timing = input.and_then(|input| input.inspect(output::timing));
        let is_past = input_timing.is_none_or(|input| output.timing.end() > input.end());
        if is_past && (route.muxed.is_none() || output.pad == Pad::TextSrc) {
            self.extend_segment(output.timing);
        }
        if output.pad == Pad::TextSrc {
            return match self.text.push(&self.hosted, output) {
                // The main stream continues when the text's reader has had enough.
                Ok(_) | Err(gst::FlowError::NotLinked | gst::FlowError::Eos) => Ok(()),
                Err(cause) => Err(cause),
            };
        }
        let usual = route.caps.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
        let caps = self.hosted.check(usual.sized(output.size))?;
        let mut buffer =
            self.hosted.check(output::from_output(&self.hosted.bus.element, output, &caps))?;
        if let Some(input) = input {
            let is_alike = caps.kind() == input.caps.kind();
            input.inspect(|original| output::inherit(original, buffer.make_mut(), is_alike));
        }
        let Some(info) = route.muxed.as_deref() else {
            return Downstream::push(self, buffer, &caps).map(drop);
        };
        // A frame that the class kept may be from before a new stream or segment.
        let info = input.and_then(|input| input.stream.as_ref()?.downcast_ref()).unwrap_or(info);
        let segment = if is_past { without_end(&info.segment) } else { info.segment.clone() };
        self.add_slot(StreamInfo { caps, segment, ..info.clone() }, Content::Frame(buffer))
    }

    fn forward(
        &mut self,
        route: &Route,
        input: &InputBuffer,
        analytics: Option<Arc<Analytics>>,
        discont: bool,
    ) -> Flow<Gst> {
        let mut buffer = self.hosted.check(input.take_buffer())?;
        meta::update(&mut buffer, analytics);
        if discont && !buffer.flags().contains(gst::BufferFlags::DISCONT) {
            meta::make_writable(&mut buffer).set_flags(gst::BufferFlags::DISCONT);
        }
        match route.muxed.as_deref() {
            Some(info) => self.add_slot(info.clone(), Content::Frame(buffer)),
            None => Downstream::forward(self, buffer, &input.caps).map(drop),
        }
    }

    fn gap(&mut self, route: &Route, pad: Pad, timing: Timing) -> Flow<Gst> {
        match (pad, route.muxed.as_deref(), output::gap_event(timing)) {
            (Pad::Src, Some(info), _) => self.add_slot(info.clone(), Content::Gap(timing))?,
            (Pad::Src, None, Some(gap)) => _ = self.src_event(gap),
            (Pad::TextSrc, _, Some(gap)) => self.text.mirror(&gap),
            (.., None) => {}
        }
        Ok(())
    }

    fn event(&mut self, event: Event) -> Flow<Gst> {
        match event {
            Event::Plain(event) => _ = Downstream::event(self, event),
            Event::MuxedGap(info, timing) => self.add_slot(*info, Content::Gap(timing))?,
            Event::EndOfBatch(batch) => self.push_batch(batch)?,
        }
        Ok(())
    }

    fn keep_open(&mut self, stream: usize) {
        self.muxed.lock().open.push(stream);
    }

    fn late(&mut self, Late { timing, running_time, processed, dropped }: Late) {
        let Some(element) = self.hosted.bus.element.upgrade() else { return };
        let pts = output::clock_time(timing.pts);
        let message = gst::message::Qos::builder(false)
            .running_time(output::clock_time(Some(running_time)))
            .stream_time(self.segment().and_then(|segment| segment.to_stream_time(pts)))
            .timestamp(pts)
            .duration(output::clock_time(timing.duration))
            .stats(processed.buffers(), dropped.buffers());
        report::post(&element, message.src(&element).build());
    }
}
