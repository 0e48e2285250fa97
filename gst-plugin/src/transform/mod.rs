//! The base of `pyelement` and `pyaggregator`, and of every named filter.
//!
//! With one input the class runs on upstream's thread. With several, a task on
//! the `src` pad gathers their frames and runs it.

use gst::glib;

mod downstream;
mod fan_in;
mod imp;
mod lanes;
mod qos;
mod queued;
mod text_pad;

type Flow = Result<gst::FlowSuccess, gst::FlowError>;
type TimeSegment = gst::FormattedSegment<gst::ClockTime>;

glib::wrapper! {
    pub(crate) struct Transform(ObjectSubclass<imp::Transform>)
        @extends gst::Element, gst::Object, @implements gst::ChildProxy;
}

fn without_end(segment: &TimeSegment) -> TimeSegment {
    let mut segment = segment.clone();
    segment.set_stop(gst::ClockTime::NONE);
    segment.set_duration(gst::ClockTime::NONE);
    segment
}
