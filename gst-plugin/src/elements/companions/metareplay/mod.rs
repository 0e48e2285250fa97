//! `metareplay`: gives frames the analytics that were recorded at their times.

mod imp;

pub(super) use self::imp::Element;
