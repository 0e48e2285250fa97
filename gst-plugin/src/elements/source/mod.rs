//! The base of `pysrc`, and of every named source.

use gst::glib;

mod imp;

glib::wrapper! {
    pub(crate) struct Source(ObjectSubclass<imp::Source>)
        @extends gst_base::PushSrc, gst_base::BaseSrc, gst::Element, gst::Object, @implements gst::ChildProxy;
}
