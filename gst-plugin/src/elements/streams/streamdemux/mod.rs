//! `streamdemux`: puts each frame of a [batch](crate::elements::batch) back on its own stream.

use gst::glib;

mod branch;
mod imp;

glib::wrapper! {
    pub(crate) struct StreamDemux(ObjectSubclass<imp::StreamDemux>)
        @extends gst::Bin, gst::Element, gst::Object;
}
