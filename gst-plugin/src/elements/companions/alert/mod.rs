//! `alert`: marks the frames whose detections match a rule, and tells a webhook or a broker.

use gst::glib;

mod delivery;
mod imp;

glib::wrapper! {
    pub(crate) struct Alert(ObjectSubclass<imp::Alert>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
