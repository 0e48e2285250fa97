//! The base of `pysink`, and of every named sink.

use gst::glib;

mod imp;

glib::wrapper! {
    pub(crate) struct Sink(ObjectSubclass<imp::Sink>)
        @extends gst_base::BaseSink, gst::Element, gst::Object, @implements gst::ChildProxy;
}
