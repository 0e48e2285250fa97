//! `metasink`: each buffer's analytics or text as a line of JSON, and as a bus message.

use gst::glib;

mod backlog;
mod imp;

glib::wrapper! {
    pub(crate) struct MetaSink(ObjectSubclass<imp::MetaSink>)
        @extends gst_base::BaseSink, gst::Element, gst::Object;
}
