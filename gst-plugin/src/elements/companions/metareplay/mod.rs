//! `metareplay`: gives frames the analytics that were recorded at their times.

use gst::glib;

mod imp;

glib::wrapper! {
    pub(crate) struct MetaReplay(ObjectSubclass<imp::MetaReplay>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
