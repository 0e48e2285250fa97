//! `digest`: joins the texts of each window of time into one.

mod imp;

pub(super) use self::imp::Element;
