//! What is particular to live inputs: their latency, the clock, and jumps in their time.

use gst::prelude::*;
use pyml_host::rounds::Arrival;

use super::state::{FanIn, State};
use crate::elements::pads::TimeSegment;
use crate::log::CAT;

/// The latency ahead of `pad`, if its stream is live.
pub(super) fn ask_latency(pad: &gst::Pad) -> Option<gst::ClockTime> {
    let mut query = gst::query::Latency::new();
    let (is_live, min, _) = pad.peer_query(&mut query).then(|| query.result())?;
    is_live.then_some(min)
}

/// `None` while the clock is not running.
pub(super) fn running_time(element: &gst::Element) -> Option<u64> {
    let now = element.current_running_time().map(u64::from);
    now.filter(|_| element.current_state() == gst::State::Playing)
}

impl FanIn {
    /// [`ask_latency`], which is remembered until the latency changes.
    pub(super) fn latency_of(&self, pad: &gst::Pad) -> Option<gst::ClockTime> {
        let known = self.state.lock().input(pad).ok()?.state.latency;
        known.unwrap_or_else(|| {
            let latency = ask_latency(pad);
            gst::debug!(CAT, obj = pad, "the input's latency, if it is live, is {latency:?}");
            self.state.lock().input(pad).ok()?.state.latency = Some(latency);
            latency
        })
    }
}

impl State {
    /// The segment for a frame with these `times`. That of a live frame, which came at
    /// `arrival`, makes up for jumps, so that nothing here or downstream waits them out.
    pub(super) fn shifted_segment(
        &mut self,
        pad: &gst::Pad,
        times: Option<(gst::ClockTime, gst::ClockTime)>,
        arrival: Option<u64>,
    ) -> Result<TimeSegment, gst::FlowError> {
        let input = self.input(pad)?;
        let (index, old, mut segment) = (input.index, input.shift(), input.state.segment.clone());
        let latency = input.state.latency.flatten().unwrap_or_default().nseconds() as i64;
        let running = |time| i64::try_from(segment.to_running_time_full(time)?).ok();
        if let Some(((start, end), now)) = times.zip(arrival).filter(|_| segment.rate() > 0.0)
            && let Some((start, end)) = running(start).zip(running(end))
        {
            self.rounds.follow_clock(index, Arrival { start, end, now: now as i64, latency });
        }
        let shift = self.input(pad)?.shift();
        if shift != old {
            gst::info!(CAT, obj = pad, "the time has jumped; shifting it by {shift} ns");
        }
        if shift != 0 && segment.offset_running_time(shift).is_err() {
            gst::warning!(CAT, obj = pad, "{segment:?} cannot be shifted");
        }
        Ok(segment)
    }
}
