//! The base of `pyelement` and `pyaggregator`, and of every named filter.
//!
//! With one input the class runs on upstream's thread. With several, a task on
//! the `src` pad gathers their frames and runs it.

use gst::glib;

mod downstream;
mod fan_in;
mod imp;
mod outlet;
mod queries;
mod text_pad;

glib::wrapper! {
    pub(crate) struct Transform(ObjectSubclass<imp::Transform>)
        @extends gst::Element, gst::Object, @implements gst::ChildProxy;
}
