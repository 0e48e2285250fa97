//! `camera`: a live source around the core's [`Camera`](pyml_companions::camera::Camera).

#![allow(unreachable_pub, reason = "glib::Properties derives public accessors")]

use gst::glib;

mod connection;
mod imp;
mod preroll;

glib::wrapper! {
    pub(crate) struct Camera(ObjectSubclass<imp::Camera>)
        @extends gst_base::PushSrc, gst_base::BaseSrc, gst::Element, gst::Object;
}
