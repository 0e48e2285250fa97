//! A filter with several inputs gives the driver each round of their frames.

use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_host::rounds::{Queued, Round};
use pyml_host::{Driver, Input};

use super::downstream::Muxed;
use super::imp::Transform;
use crate::caps::stream::StreamCaps;
use crate::elements::batch::StreamInfo;
use crate::elements::fan_in::{FanIn, FanInElement, Item, within};
use crate::elements::hosted::backend::{Event, Gst, Route};
use crate::elements::hosted::inlet::Admission;
use crate::elements::pads::{self, Flow, TimeSegment};
use crate::memory::output;
use crate::meta;

impl Transform {
    fn admit_input(&self, info: &mut StreamInfo) -> Result<Admission, gst::FlowError> {
        let index = info.index;
        self.muxed.admit(&self.hosted, info, || {
            let pad = self.obj().sink_pads().into_iter().find(|pad| pads::pad_index(pad) == index);
            pad.is_some_and(|pad| self.examine_source(&pad))
        })
    }
}

impl FanInElement for Transform {
    fn fan_in(&self) -> &FanIn {
        &self.fan_in
    }

    fn src(&self) -> &gst::Pad {
        &self.downstream.src
    }

    fn driver(&self) -> Option<Arc<Driver<Gst>>> {
        self.hosted.driver().ok()
    }

    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError> {
        match caps.filter(|caps| self.takes_batches(caps)) {
            Some(caps) => self.hosted.check(StreamCaps::new(caps.to_owned())),
            None => self.hosted.admit(caps),
        }
    }

    fn send(&self, event: gst::Event) -> bool {
        use gst::EventType::{
            CustomBoth, CustomDownstream, Eos, FlushStart, Gap, SegmentDone, Tag,
        };
        match event.type_() {
            // These leave on the thread that pushes the frames. All but the last can come
            // with every frame, so the workers must not wait for them.
            kind @ (Gap | Tag | CustomDownstream | CustomBoth | Eos)
                if self.hosted.driver().is_ok_and(|it| it.keeps_order()) =>
            {
                let queued = self
                    .hosted
                    .driver()
                    .and_then(|it| it.event(Event::Plain(event), &mut self.outlet()));
                if kind == Eos {
                    self.settle();
                }
                return queued.is_ok();
            }
            SegmentDone => {
                self.end_segment();
                self.settle();
            }
            FlushStart => self.hosted.flush_start(),
            _ if event.is_serialized() => self.settle(),
            _ => {}
        }
        self.downstream.event(event)
    }

    fn drain(&self) {
        // An empty stream may have brought neither caps nor a segment.
        let output = self.downstream.output().or_else(|| {
            let ours = self.hosted.caps().filter(|_| self.hosted.host.failure().is_none())?;
            let assumed = ours.assume().ok();
            (assumed.is_some() || ours.output.is_some())
                .then(|| self.downstream.configure(assumed.as_ref()).ok())?
        });
        let is_muxed = output.as_ref().is_some_and(|output| output.is_batch);
        let flow = self.hosted.driver().and_then(|driver| {
            driver.drain(Route::to(output), &mut self.outlet())?;
            if is_muxed {
                driver.event(Event::EndOfBatch(None), &mut self.outlet())
            } else {
                Ok(())
            }
        });
        // No upstream element is left to report this.
        if let Some(cause) = flow.err().filter(|_| self.hosted.host.failure().is_none()) {
            pads::report_flow(self.obj().upcast_ref(), cause);
        }
    }

    fn flush(&self) {
        self.hosted.flush_stop();
        let Muxed { slots, open, .. } = &mut *self.downstream.muxed.lock();
        slots.clear();
        open.clear();
    }

    fn process_round(&self, mut round: Round<Item>, segment: &TimeSegment) -> Flow {
        if let [Queued { item: (info, buffer), .. }] = &mut round.items[..]
            && let Some(carrier) = buffer.take_if(|_| info.caps.is_batch)
        {
            return self.process_batch(carrier, &info.caps);
        }
        let mut frames = Vec::new();
        let Queued { item: (info, _), timing, .. } = &round.items[0];
        let (mut gap_info, gap_timing) = (info.clone(), *timing);
        for Queued { item: (mut info, buffer), timing, .. } in round.items {
            let Some(mut buffer) = buffer else { continue };
            let pts = output::clock_time(within(segment, timing).pts);
            let own = self.muxed.segment(&self.hosted, &info, &buffer);
            let stream_time = buffer.pts().and_then(|pts| own.stream_time(pts.into()));
            let segment = own.with_stream_time(pts.map(u64::from), stream_time);
            if buffer.pts() != pts {
                buffer.make_mut().set_pts(pts);
                buffer.make_mut().set_dts(None);
            }
            frames.push((self.admit_input(&mut info)?, info, buffer, segment));
        }
        let Some((_, StreamInfo { caps, .. }, ..)) = frames.first() else {
            if !gap_info.caps.is_batch {
                self.admit_input(&mut gap_info)?;
            }
            self.configure(&gap_info.caps)?;
            output::gap_event(within(segment, gap_timing)).map(|gap| self.send(gap));
            return Ok(gst::FlowSuccess::Ok);
        };
        // A frame that is only for the class to see does not change the output's size.
        let unchanged = self
            .downstream
            .output()
            .filter(|it| !round.may_forward && it.format.name == caps.format.name);
        let mut output = Some(unchanged.map_or_else(|| self.configure(caps), Ok)?);
        let mut inputs = frames.into_iter().map(|(admission, info, buffer, segment)| {
            let analytics = meta::get(&buffer);
            let input =
                admission.input(&self.hosted, buffer, analytics, Route::to(output.take()))?;
            Ok(Input { stream: info.index, segment, ..input })
        });
        let (first, driver) = (inputs.next().expect("found above")?, self.hosted.driver()?);
        let others = inputs.collect::<Result<_, _>>()?;
        driver.push_round(first, others, round.may_forward, &mut self.outlet())?;
        Ok(gst::FlowSuccess::Ok)
    }
}
