//! `overlay`: draws on each frame what has been found in it.

use gst::glib;

mod annotations;
mod imp;
mod render;
mod scene;
mod trails;

glib::wrapper! {
    pub(crate) struct Overlay(ObjectSubclass<imp::Overlay>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}
