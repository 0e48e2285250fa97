//! `embeddingsink`: keeps each buffer's embedding in an index that ModelPipe searches.

use gst::glib;

mod embedding;
mod imp;
mod index;

glib::wrapper! {
    pub(crate) struct EmbeddingSink(ObjectSubclass<imp::EmbeddingSink>)
        @extends gst_base::BaseSink, gst::Element, gst::Object;
}
