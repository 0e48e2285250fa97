//! A filter with several inputs runs the class on each round of their frames.

use std::sync::Arc;

use pyml_media::Timing;

use super::imp::Transform;
use crate::caps::stream::StreamCaps;
use crate::elements::fan_in::{FanIn, FanInElement, Flow, Item, TimeSegment};
use crate::memory::input::{self, InputBuffer};
use crate::memory::output;

impl FanInElement for Transform {
    fn fan_in(&self) -> &FanIn {
        &self.fan_in
    }

    fn src(&self) -> &gst::Pad {
        &self.downstream.src
    }

    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError> {
        Self::admit(self, caps)
    }

    fn send(&self, event: gst::Event) -> bool {
        Self::send(self, event)
    }

    fn drain(&self) {
        Self::drain(self);
    }

    fn flush(&self) {
        Self::flush(self);
    }

    fn work(&self, mut items: Vec<(usize, Item)>, segment: &TimeSegment) -> Flow {
        if let [(_, Item { buffer, stream, .. })] = &mut items[..]
            && let Some(carrier) = buffer.take_if(|_| stream.is_batch)
        {
            return self.process_batch(carrier, stream);
        }
        let (_, first) = &items[0];
        let pts =
            |item: &Item| segment.position_from_running_time(output::clock_time(item.timing.pts));
        if items.iter().all(|(_, item)| item.buffer.is_none()) {
            self.configure(&first.stream)?;
            output::gap_event(Timing { pts: pts(first).map(u64::from), ..first.timing })
                .map(|gap| self.send(gap));
            return Ok(gst::FlowSuccess::Ok);
        }

        let goes_on =
            items.iter().find(|(_, item)| item.buffer.is_some()).is_some_and(|(index, item)| {
                self.fan_in.state.lock().succession.admits(*index, item.timing)
            });
        let mut frames = Vec::new();
        for (index, item) in &mut items {
            let Some(mut buffer) = item.buffer.take() else { continue };
            if buffer.pts() != pts(item) {
                buffer.make_mut().set_pts(pts(item));
                buffer.make_mut().set_dts(None);
            }
            frames.push((*index, InputBuffer::new(buffer, &item.stream, frames.is_empty())));
        }
        if self.hosted().turns.is_running() {
            return self.submit(frames, goes_on);
        }
        let (_, lead) = &frames[0];
        self.deliver(lead, self.output_for(&lead.stream, goes_on)?, goes_on, |host, outlet| {
            let mut lents: Vec<_> = frames.iter().map(|(index, lent)| (*index, lent)).collect();
            let mut frames: Vec<_> =
                lents.iter_mut().map(|(index, lent)| input::frame(lent, *index)).collect();
            Ok((host.process(&mut frames, outlet)?, frames[0].analytics.take()))
        })
    }
}
