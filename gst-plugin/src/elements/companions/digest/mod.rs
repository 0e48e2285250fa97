//! `digest`: joins the texts of each window of time into one.

use gst::glib;

mod imp;

glib::wrapper! {
    pub(crate) struct Digest(ObjectSubclass<imp::Digest>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
