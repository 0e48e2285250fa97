//! `streammux`: makes [batches](crate::elements::batch) of several streams' frames.

use gst::glib;

mod imp;

glib::wrapper! {
    pub(crate) struct StreamMux(ObjectSubclass<imp::StreamMux>) @extends gst::Element, gst::Object;
}
